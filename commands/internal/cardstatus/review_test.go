package cardstatus

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const dmonHeader = "# gpu sm mem gract smutil mmaact dram\n# Idx % % GPM:% GPM:% GPM:% GPM:%\n"

func everyCard(smi.Identity) bool { return true }

func review(t *testing.T, sources ...logs.Source) []Status {
	t.Helper()
	loaded := logs.Load(sources, smilog.Options{}, func(log *logs.Reader) []Status { return Review(log, defaultOptions()) })
	if len(loaded.Errors) > 0 {
		t.Fatal(loaded.Errors)
	}
	return Choose(loaded, everyCard)
}

func rows(n int, row string) string { return strings.Repeat(row+"\n", n) }

func TestReviewGivesSharesOnOneBasis(t *testing.T) {
	for want, text := range map[string]string{
		"counters [{tensor 100}]":            "0 99 9 0 0 0 0\n0 99 9 - - - -\n" + rows(9, "0 99 9 99 95 80 9"),
		"coarse [{memory 100}]":              rows(9, "0 99 90 - - - -"),
		"coarse [{busy 100}]":                rows(9, "0 99 45 0 0 0 0"),
		"counters [{tensor 50} {memory 50}]": "0 99 9 - - - -\n" + rows(10, "0 99 9 99 95 99 59") + rows(11, "0 99 9 99 95 0 99"),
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
		"a pause":           {rows(21, work) + rows(40, idle) + rows(21, work), 2},
		"two jobs":          {rows(60, work) + rows(200, idle) + rows(60, work), 1},
	} {
		if got := review(t, logs.FromText("a.log", dmonHeader+c.text))[0].MaxSpeedup; got != smi.Some(c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestCardsOfTwoHostsAreToldApart(t *testing.T) {
	on := func(host string) logs.Source {
		return logs.FromText(host+".csv", "host, index, utilization.gpu [%]\n"+rows(3, host+", 0, 50 %"))
	}
	s := review(t, on("n1"), on("n2"))
	if s[0].Label != "GPU 0 on n1" || s[1].Label != "GPU 0 on n2" || s[1].Host != "n2" {
		t.Errorf("%q and %q", s[0].Label, s[1].Label)
	}
}

func TestActivityWhileMemoryClimbsIsStartUp(t *testing.T) {
	const header = "memory.used [MiB], utilization.gpu [%]\n"
	var text string
	for _, used := range []string{"2000", "9000", "30000"} {
		text += rows(6, used+" MiB, 60 %") + rows(4, used+" MiB, 0 %")
	}
	s := review(t, logs.FromText("a.log", header+text+rows(10, "70000 MiB, 100 %")))[0]
	if got := fmt.Sprint(s.Shares, s.Flags, s.MaxSpeedup.Value); got != "[{idle 75} {unknown 25}] [] 1" {
		t.Errorf("got %s", got)
	}
}
