package cardstatus

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const dmonHeader = "# gpu sm mem gract smutil mmaact dram\n# Idx % % GPM:% GPM:% GPM:% GPM:%\n"

func everyCard(smi.Identity) bool { return true }

func analyze(t *testing.T, sources ...logs.Source) *report.Report {
	t.Helper()
	loaded := logs.Load(sources, smilog.Options{}, phases.Read)
	if len(loaded.Errors) > 0 {
		t.Fatal(loaded.Errors)
	}
	return new(report.Build(phases.Find(slices.Concat(loaded.Results...), everyCard), new(verdict.Defaults())))
}

func review(t *testing.T, sources ...logs.Source) []Status {
	t.Helper()
	return Review(analyze(t, sources...), new(defaultOptions()))
}

func rows(n int, row string) string { return strings.Repeat(row+"\n", n) }

func TestReviewGivesSharesOnOneBasis(t *testing.T) {
	for want, text := range map[string]string{
		"counters [{tensor 100}]":            "0 99 9 0 0 0 0\n0 99 9 - - - -\n" + rows(9, "0 99 9 99 95 80 9"),
		"counters [{memory 100}]":            rows(2, "0 99 9 - - - -") + "0 99 9 99 95 0 90\n",
		"coarse [{memory 100}]":              rows(9, "0 99 90 - - - -"),
		"coarse [{busy 100}]":                rows(9, "0 99 45 0 0 0 0"),
		"counters [{tensor 50} {memory 50}]": "0 99 9 - - - -\n" + rows(9, "0 99 9 99 95 99 59") + rows(10, "0 99 9 99 95 0 99"),
	} {
		s := review(t, logs.FromText("a.log", dmonHeader+text))[0]
		if got := fmt.Sprint(s.Basis, " ", s.Shares); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestMaxSpeedupCoversTheWorkAndItsPauses(t *testing.T) {
	const idle, work = "0 0 0 - - - -", "0 100 90 - - - -"
	for name, c := range map[string]struct {
		text string
		want float64
	}{
		"start-up and tail": {rows(60, idle) + rows(1, "0 20 9 - - - -") + rows(40, work) + rows(30, idle), 1},
		"a pause":           {rows(20, work) + rows(40, idle) + rows(20, work), 2},
		"many pauses":       {rows(90, idle) + strings.Repeat(rows(10, work)+rows(10, idle), 200) + rows(900, idle), 2},
	} {
		if got := review(t, logs.FromText("a.log", dmonHeader+c.text))[0].MaxSpeedup; math.Abs(got.Value-c.want) > 0.03 {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestCardsOfTwoHostsAreToldApart(t *testing.T) {
	on := func(host string) logs.Source {
		return logs.FromText(host+".csv", "host, index, utilization.gpu [%]\n"+rows(3, host+", 0, 50 %"))
	}
	s := review(t, on("n1"), on("n2"))
	if s[0].Host != "n1" || s[1].Host != "n2" {
		t.Errorf("%q and %q", s[0].Label, s[1].Label)
	}
}

func TestActivityWhileMemoryClimbsIsStartUp(t *testing.T) {
	const header = "memory.used [MiB], utilization.gpu [%]\n"
	var text string
	for _, used := range []string{"0", "9000", "30000"} {
		text += rows(6, used+" MiB, 60 %") + rows(4, used+" MiB, 0 %")
	}
	s := review(t, logs.FromText("a.log", header+text+rows(10, "70000 MiB, 100 %")))[0]
	if got := fmt.Sprint(s.Shares, s.Flags, s.MaxSpeedup.Value); got != "[{idle 75} {unknown 25}] [] 1" {
		t.Errorf("got %s", got)
	}
}

func TestTheWorkIsThatOfAnalyze(t *testing.T) {
	const header = "memory.used [MiB], utilization.gpu [%], utilization.memory [%]\n"
	const idle, work = "9000 MiB, 0 %, 0 %", "9000 MiB, 90 %, 80 %"
	for name, text := range map[string]string{
		"a long start-up":         rows(300, idle) + rows(30, work),
		"a long tail with a blip": rows(40, work) + rows(300, idle) + rows(1, "9000 MiB, 8 %, 0 %") + rows(9, idle),
		"loading runs into work":  rows(20, "9000 MiB, 10 %, 1 %") + rows(100, work),
		"two jobs":                rows(100, work) + rows(300, "0 MiB, 0 %, 0 %") + rows(100, work),
		"a long pause":            rows(100, work) + rows(150, idle) + rows(100, work),
	} {
		source := logs.FromText("a.log", header+text)
		s := review(t, source)[0]
		want := analyze(t, source).Runs[0].MaxSpeedup.Value
		if s.Verdict != verdict.Memory || s.MaxSpeedup.Value != want {
			t.Errorf("%s: %s and %v times faster at most, want memory and %v", name, s.Verdict, s.MaxSpeedup.Value, want)
		}
	}
}

func TestLikeCardsAreFoldedAndDoNotDiffer(t *testing.T) {
	round := "0 99 9 99 95 52 35\n1 0 0 0 0 0 0\n2 99 9 99 95 51 35\n3 30 9 30 20 9 5\n" +
		"4 99 9 99 95 53 35\n5 99 9 99 95 49 35\n6 99 9 99 95 90 35\n"
	var got []string
	for _, group := range Fold(review(t, logs.FromText("a.log", dmonHeader+strings.Repeat(round, 12)))) {
		got = append(got, fmt.Sprint(group[0].Index, " x", len(group), " ", group[0].Differs))
	}
	want := []string{"3 x1 4 other cards are limited by the tensor cores", "0 x3 ", "5 x1 ", "6 x1 ", "1 x1 "}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestLogsThatAreMostlyIdle(t *testing.T) {
	for text, want := range map[string]verdict.Verdict{
		rows(20, "0 %") + rows(5, "12 %") + rows(300, "0 %"):  verdict.Idle,
		rows(20, "0 %") + rows(60, "30 %") + rows(900, "0 %"): verdict.Starved,
		strings.Repeat(rows(10, "90 %")+rows(20, "0 %"), 5):   verdict.Starved,
	} {
		if got := review(t, logs.FromText("a.log", "utilization.gpu [%]\n"+text))[0]; got.Verdict != want {
			t.Errorf("%v: %s, want %s", got.Shares, got.Verdict, want)
		}
	}
}

func TestTimeWithoutReadingsIsNotIdle(t *testing.T) {
	s := review(t, logs.FromText("a.log", dmonHeader+rows(30, "0 99 90 - - - -")+rows(70, "0 - - - - - -")))[0]
	if got, want := fmt.Sprint(s.Verdict, " ", s.Shares), "memory [{unknown 70} {memory 30}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNoCardOfAJobThatHungIsCalledHealthy(t *testing.T) {
	statuses := review(t, logs.Find([]string{"../../../testdata/cases/hang.log"}, nil)...)
	if len(statuses) != 3 {
		t.Fatalf("%d cards", len(statuses))
	}
	for _, s := range statuses {
		if s.Phrase() != "in a job that probably hung" || !strings.Contains(s.Advice, "GPU 2 did nothing") {
			t.Errorf("%s is %s: %s", s.Label, s.Phrase(), s.Advice)
		}
	}
}

func TestACardThatSpinsForHalfTheRunIsNotCalledHealthy(t *testing.T) {
	var text strings.Builder
	text.WriteString("timestamp, memory.used [MiB], utilization.gpu [%], utilization.memory [%], power.draw [W], power.limit [W]\n")
	for second := range 900 {
		readings := []string{"100, 48, 395", "100, 0, 85", "100, 48, 395"}[second/300]
		fmt.Fprintf(&text, "2026/03/02 10:%02d:%02d.000, 40000, %s, 400\n", second/60, second%60, readings)
	}
	if s := review(t, logs.FromText("eval.csv", text.String()))[0]; !strings.Contains(s.Advice, "stand still for 5m00s") {
		t.Error(s.Advice)
	}
}
