package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const capacity = 80000 // MiB

// reading is one row of a made-up log. A negative number is unknown.
type reading struct {
	used, util, reasons int
	late                time.Duration
}

func cell(v int, unit string) string {
	if v < 0 {
		return "[N/A]"
	}
	return fmt.Sprint(v, " ", unit)
}

func stamp(since time.Duration) string {
	return time.Unix(1.7e9, 0).UTC().Add(since).Format("2006/01/02 15:04:05.000")
}

// plainLog is nvidia-smi's log of one card, with a row every five seconds.
func plainLog(rows int, row func(i int) reading) string {
	var text strings.Builder
	text.WriteString("timestamp, memory.used [MiB], memory.free [MiB], utilization.gpu [%], clocks_event_reasons.active\n")
	for i := range rows {
		r := row(i)
		free := capacity - r.used
		if r.used < 0 {
			free = -1
		}
		at := stamp(time.Duration(i)*5*time.Second + r.late)
		fmt.Fprintf(&text, "%s, %s, %s, %s, 0x%016X\n", at, cell(r.used, "MiB"), cell(free, "MiB"), cell(r.util, "%"), r.reasons)
	}
	return text.String()
}

// stage is some seconds of steady readings on a 400 W card.
type stage struct{ seconds, used, util, memory, power float64 }

func loading(seconds float64) stage  { return stage{seconds, 20000, 0, 0, 70} }
func working(seconds float64) stage  { return stage{seconds, 40000, 93, 40, 365} }
func spinning(seconds float64) stage { return stage{seconds, 40000, 100, 0, 85} }
func resting(seconds float64) stage  { return stage{seconds, 40000, 0, 0, 70} }
func empty(seconds float64) stage    { return stage{seconds, 0, 0, 0, 60} }

func stageAt(stages []stage, second int) (stage, bool) {
	left := float64(second)
	for _, s := range stages {
		left -= s.seconds
		if left < 0 {
			return s, true
		}
	}
	return stage{}, false
}

// job is a made-up log of gpu record, with a row a second for each card.
type job struct {
	id, host, program string
	rank, exit        smi.Optional[int]
	start             time.Duration
	cards             [][]stage
	cutOff            bool
	events            []smilog.Event // written at the end, with times relative to it
	edit              func(second int, s *smi.Sample)
}

func (j job) log(t *testing.T) string {
	t.Helper()
	recording := smilog.Recording{Host: j.host, Job: j.id, Program: j.program, Rank: j.rank, FollowsJob: true}
	for index := range j.cards {
		recording.Cards = append(recording.Cards, smi.Identity{Index: smi.Some(index), UUID: fmt.Sprint("GPU-", index)})
	}
	var text strings.Builder
	w := smilog.NewWriter(&text, recording)
	var last time.Time
	for second := 0; ; second++ {
		samples := j.samplesAt(second, recording.Cards)
		if len(samples) == 0 {
			break
		}
		last = samples[0].Time
		must(t, w.Write(samples))
	}
	for _, event := range j.events {
		event.Time = last.Add(event.Time.Sub(time.Time{}))
		must(t, w.Note(event))
	}
	if !j.cutOff {
		must(t, w.End(j.exit))
	}
	return text.String()
}

func (j job) samplesAt(second int, cards []smi.Identity) (samples []smi.Sample) {
	for index, stages := range j.cards {
		now, ok := stageAt(stages, second)
		if !ok {
			continue
		}
		s := smi.Sample{Identity: cards[index], Time: time.Unix(1.7e9+int64(second), 0).Add(j.start)}
		s.Set(smi.MemoryUsed, now.used)
		s.Set(smi.MemoryFree, capacity-now.used)
		s.Set(smi.JobMemory, now.used)
		s.Set(smi.Utilization, now.util)
		s.Set(smi.MemoryUtilization, now.memory)
		s.Set(smi.Power, now.power)
		s.Set(smi.PowerLimit, 400)
		if j.edit != nil {
			j.edit(second, &s)
		}
		samples = append(samples, s)
	}
	return samples
}

func event(kind smilog.EventKind, after time.Duration) smilog.Event {
	return smilog.Event{Kind: kind, Time: time.Time{}.Add(after)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, sources ...logs.Source) (Report, []string) {
	t.Helper()
	loaded := logs.Load(sources, smilog.Options{}, phases.Read)
	if len(loaded.Errors) > 0 {
		t.Fatal(loaded.Errors)
	}
	found := phases.Find(slices.Concat(loaded.Results...), func(smi.Identity) bool { return true })
	report := Build(found, new(verdict.Defaults()))
	for _, run := range report.Runs {
		checkTimeSplit(t, run)
	}
	return report, append(loaded.Warnings, found.Remarks...)
}

// checkTimeSplit holds every report of every test to the promise that the parts make up the whole.
func checkTimeSplit(t *testing.T, run *Run) {
	t.Helper()
	if s := run.Time; s != nil {
		parts := []float64{s.StartUp, s.Working, s.Waiting, s.Hung, s.Tail, s.Unobserved}
		sum := s.StartUp + s.Working + s.Waiting + s.Hung + s.Tail + s.Unobserved
		if !near(sum, run.Duration.Value, 0.01) || slices.Min(parts) < 0 {
			t.Errorf("%s: %+v does not make up %v s", run.Headline, *s, run.Duration.Value)
		}
	}
}

// ofRanks reports on a log for each rank.
func ofRanks(t *testing.T, texts ...string) Report {
	t.Helper()
	var sources []logs.Source
	for rank, text := range texts {
		sources = append(sources, logs.FromText(fmt.Sprintf("gpu_%d_rank_%[1]d.log", rank), text))
	}
	report, _ := load(t, sources...)
	return report
}

func ofText(t *testing.T, text string) Report {
	t.Helper()
	report, _ := load(t, logs.FromText("run.log", text))
	return report
}

func ofJobs(t *testing.T, jobs ...job) Report {
	t.Helper()
	var sources []logs.Source
	for i, j := range jobs {
		sources = append(sources, logs.FromText(fmt.Sprint(i, ".log"), j.log(t)))
	}
	report, _ := load(t, sources...)
	return report
}

func ofFiles(t *testing.T, args ...string) Report {
	t.Helper()
	report, _ := load(t, logs.Find(args, nil)...)
	return report
}

// ids lists the kinds of finding of a severity or worse, worst first.
func ids(r Report, least Severity) string {
	var ids []string
	for _, f := range r.Findings {
		if f.Severity.rank() <= least.rank() && !slices.Contains(ids, string(f.ID)) {
			ids = append(ids, string(f.ID))
		}
	}
	return strings.Join(ids, " ")
}

// prose is all that a report says in words.
func prose(r Report) string {
	var lines []string
	for _, run := range r.Runs {
		lines = append(lines, run.Headline.String())
	}
	for _, f := range r.Folded {
		lines = append(lines, f.Message)
	}
	return strings.Join(lines, "\n")
}

func near(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance }
