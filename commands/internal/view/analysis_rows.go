package view

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// This file has the report's lines and tables as plain text, for the terminal, Markdown and the
// page alike. A table's first row is its headings, and one that starts with ">" aligns right.

const partSeparator = " · "

// TimePart is a phrase of the report's second line. One that is a share of the time has a class, which
// colours it on the page.
type TimePart struct {
	Text, Class string
	Seconds     float64
}

// TimeParts says where a run's time went, and what it took.
func TimeParts(run *report.Run) (parts []TimePart) {
	add := func(class, name string, seconds float64) {
		// What would be written as nothing, or is a hair of the run, is left out.
		if seconds >= max(0.05, min(run.Duration.Value/100, 5)) {
			parts = append(parts, TimePart{name + " " + words.Duration(seconds), class, seconds})
		}
	}
	if t := run.Time; t != nil {
		add("startup", "start-up", t.StartUp)
		add("working", "working", t.Working)
		add("waiting", "waiting", t.Waiting)
		add("hung", "hung", t.Hung)
		tail := "idle"
		if t.TailHasBursts {
			tail = "after the work"
		}
		add("tail", tail, t.Tail)
		add("unobserved", "unobserved", t.Unobserved)
	}
	var taken []string // one part, so that a line never holds the energy alone
	switch {
	case run.Capacity.Known:
		taken = append(taken, "peak "+words.GibibytesOf(run.Peak.Value, run.Capacity.Value))
	case run.Peak.Known:
		taken = append(taken, "peak "+words.Gibibytes(run.Peak.Value))
	}
	if run.Energy.Known {
		taken = append(taken, energy(run.Energy.Value))
	}
	if len(taken) > 0 {
		parts = append(parts, TimePart{Text: strings.Join(taken, partSeparator)})
	}
	return parts
}

func timeTexts(run *report.Run) []string {
	return each(TimeParts(run), func(part TimePart) string { return part.Text })
}

func energy(joules float64) string {
	switch wattHours := joules / 3600; {
	case wattHours >= 1000:
		return fmt.Sprintf("%.1f kWh", wattHours/1000)
	case wattHours >= 10:
		return fmt.Sprintf("%.0f Wh", wattHours)
	default:
		return fmt.Sprintf("%.2f Wh", wattHours)
	}
}

// RunRows has a row for each run.
func RunRows(runs []*report.Run) [][]string {
	rows := [][]string{{">RUN", "JOB", ">GPUS", "OUTCOME", ">TIME", ">START-UP", ">UTIL", ">PEAK"}}
	for position, run := range runs {
		outcome := strings.TrimPrefix(outcomeText(run), "with ")
		if run.Outcome == report.Failed && run.ExitSignal == "" {
			outcome += fmt.Sprint(", exit ", run.ExitStatus.Value)
		}
		rows = append(rows, []string{
			strconv.Itoa(position + 1),
			words.Clean(runName(run)),
			strconv.Itoa(run.GPUCount),
			outcome,
			duration(run.Duration),
			duration(run.StartUp),
			number(run.AvgUtilization, "%.0f%%"),
			written(run.Peak, words.Gibibytes),
		})
	}
	return rows
}

func outcomeText(run *report.Run) string {
	switch {
	case run.Outcome == report.Hung:
		return run.HungText()
	case run.Outcome == report.Unknown:
		return "with no exit status"
	case run.ExitSignal != "":
		return "ended by " + run.ExitSignal
	}
	return string(run.Outcome)
}

// runName is the run's job id and program, and its first log.
func runName(run *report.Run) string {
	name := strings.Join(strings.Fields(run.Job.Value+" "+run.Program.Value+" "+filepath.Base(run.Files[0])), " ")
	if run.LogOffset.Known {
		return "at " + words.Duration(run.LogOffset.Value) + " in " + name
	}
	return name
}

// CardRows has a row for each card. Columns that no card has a figure for are left out.
func CardRows(cards []*report.Card) [][]string {
	rows := [][]string{{"CARD", ">START-UP", ">WORK", ">UTIL", ">PEAK", ">POWER"}}
	for _, c := range cards {
		w := cmp.Or(c.Figures, &report.Work{})
		busy := cmp.Or(c.Work, &c.All).Mean(track.Busy)
		rows = append(rows, []string{
			words.Clean(c.Label.String()),
			duration(w.Start),
			duration(w.Duration),
			number(busy, "%.0f%%"),
			written(c.Peak(), words.Gibibytes),
			number(c.All.Mean(smi.Power), "%.0f W"),
		})
	}
	return withoutUnknownColumns(rows)
}

func withoutUnknownColumns(rows [][]string) [][]string {
	for column := len(rows[0]) - 1; column > 0; column-- {
		if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != unknown }) {
			continue
		}
		for i := range rows {
			rows[i] = slices.Delete(rows[i], column, column+1)
		}
	}
	return rows
}

// Fact is a named line of a summary.
type Fact struct{ Name, Value string }

type Facts []Fact

// Add keeps a fact only if the log supports it.
func (f *Facts) Add(name string, known bool, value string) {
	if known {
		*f = append(*f, Fact{name, value})
	}
}

// beforeHang ends a statement on a run's work.
func beforeHang(run *report.Run) string {
	if run.Outcome == report.Hung {
		return " before the hang"
	}
	return ""
}

// RunFacts is what holds for a run's cards together.
func RunFacts(run *report.Run) (f Facts) {
	spread := "about the same on every card"
	if run.Imbalance.Value >= report.SignificantImbalance {
		spread = fmt.Sprintf("but the cards differ by up to %.0f points", run.Imbalance.Value)
	}
	when := beforeHang(run)
	average := number(run.AvgUtilization, "%.0f%% on average") + when
	f.Add("utilisation", run.AvgUtilization.Known && run.GPUCount > 1, average+", "+spread)
	f.Add("limited by", mainLimit(run) != unknown, limitsText(run.Verdicts)+when)
	f.Add("host", run.Evidence != nil && !run.Has(report.LowUtilization) && !run.Has(report.Stalls) && !run.Has(report.Straggler), run.Sentence)
	const leastWorthALine = 64 << 20 // less is a shell, or a client whose work is elsewhere
	f.Add("host memory", run.HostPeak.Value >= leastWorthALine, "peak "+hostMemoryText(run))
	if len(run.Cards) > 0 && len(run.Others) > 0 {
		f.Add("not used", true, othersText(run))
	}
	return f
}

func hostMemoryText(run *report.Run) string {
	if !run.HostLimit.Known {
		return words.Gibibytes(run.HostPeak.Value)
	}
	return words.GibibytesOf(run.HostPeak.Value, run.HostLimit.Value)
}

// othersText names the cards that the job did not use. A rank's name on them would say only who logged them.
func othersText(run *report.Run) string {
	if run.Others[0].Rank().Known {
		return words.Count(len(run.Others), "other card") + " in these logs"
	}
	return report.NameCards(run.Others...)
}

// limitsText lists the verdicts that took a real share of the work.
func limitsText(shares []verdict.Share) string {
	const leastShare = 5 // %
	if len(shares) == 1 || len(shares) > 1 && shares[1].Percent < leastShare {
		return LimitName(shares[0].Verdict)
	}
	var parts []string
	for _, share := range shares {
		if share.Percent >= leastShare {
			parts = append(parts, fmt.Sprintf("%s %.0f%%", LimitName(share.Verdict), share.Percent))
		}
	}
	return strings.Join(parts, ", ") + " of the time"
}

// mainLimit is the commonest verdict of the work.
func mainLimit(run *report.Run) string {
	if len(run.Verdicts) == 0 {
		return unknown
	}
	main := run.Verdicts[0].Verdict
	if main == verdict.Unknown || main == verdict.Idle {
		return unknown
	}
	return LimitName(main)
}

// LimitName puts a verdict in words that need no manual.
func LimitName(v verdict.Verdict) string {
	switch v {
	case verdict.Idle:
		return "pauses in the work"
	case verdict.Tensor:
		return "the tensor cores"
	case verdict.Memory:
		return "memory bandwidth"
	case verdict.Starved:
		return "waiting for work"
	case verdict.Communication:
		return "moving data in or out"
	case verdict.Underfilled:
		return "kernels too small to fill it"
	case verdict.FP16, verdict.FP32, verdict.FP64:
		return strings.ToUpper(string(v)) + " arithmetic"
	case verdict.Latency:
		return "waits inside its kernels"
	case verdict.Busy:
		return "the card itself"
	case verdict.Mixed:
		return "no single part of the card"
	}
	return "something the log cannot tell"
}

func causeName(run *report.Run) string {
	switch run.Cause {
	case hostcause.Workers:
		return "busy workers"
	case hostcause.MainThread:
		return "the main thread"
	case hostcause.CPUContention:
		return "too few CPUs"
	case hostcause.Storage:
		return "storage"
	case hostcause.Blocked:
		return "all are asleep"
	}
	return "none found"
}

// ComparisonRows sets each figure beside the baseline's.
func ComparisonRows(c *report.Comparison) [][]string {
	rows := [][]string{{"", ">BASELINE", ">THIS RUN", ">CHANGE"}}
	for _, change := range c.Changes {
		if !change.Baseline.Known && !change.Value.Known {
			continue
		}
		before := figureText(change.Figure, change.Baseline)
		after := figureText(change.Figure, change.Value)
		difference := number(change.Percent, "%+.1f%%")
		if change.Figure == report.FigureUtilization && change.Percent.Known {
			difference = fmt.Sprintf("%+.0f points", change.Value.Value-change.Baseline.Value)
		}
		// A few milliseconds can be a large share of a start-up.
		if before == after && (!change.IsCost() || math.Abs(change.Percent.Value) < 0.05) {
			difference = "same"
		}
		name := change.Name()
		if change.Figure == report.FigureDuration && c.OfCardsHeld {
			name += ", with the cards"
		}
		rows = append(rows, []string{name, before, after, difference})
	}
	if mainLimit(c.Baseline) != unknown || mainLimit(c.Run) != unknown {
		rows = append(rows, []string{"limited by", mainLimit(c.Baseline), mainLimit(c.Run), ""})
	}
	if c.Baseline.Cause != "" || c.Run.Cause != "" {
		rows = append(rows, []string{"host cause", causeName(c.Baseline), causeName(c.Run), ""})
	}
	return rows
}

func figureText(figure string, v report.Figure) string {
	switch {
	case !v.Known:
		return unknown
	case figure == report.FigureUtilization:
		return number(v, "%.0f%%")
	case figure == report.FigurePeak:
		return words.Gibibytes(int64(v.Value))
	case figure == report.FigureEnergy:
		return energy(v.Value)
	}
	return duration(v)
}

// gridOf takes rows whose first is the headings.
func (s Style) gridOf(rows [][]string) *grid {
	table := s.grid(rows[0]...)
	table.rows = rows[1:]
	return table
}
