package view

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// Analysis is the report of `gpu analyze` and `gpu record`.
type Analysis struct {
	Document
	report.Report
	*report.Comparison // nil without a baseline

	FirstSample bool `json:"-"` // show the phases of the first-sample rule in place of the work
}

// These keep a report readable however many logs there are. JSON and CSV have everything.
const (
	MostChartedRuns = 12
	MostFindings    = 50
)

// Table says how each run ended, where its time went and what to do, and then gives the figures.
func (r Analysis) Table(s Style) string {
	s.Width = min(s.Width, 120)
	sections := []string{r.opening(s) + r.findingLines(s)}
	if r.Comparison != nil {
		sections = append(sections, s.gridOf(ComparisonRows(r.Comparison)).String())
	}
	if r.FirstSample {
		sections = append(sections, r.phaseTables(s)...)
	} else {
		sections = append(sections, r.cardTable(s))
	}
	return strings.Join(sections, "\n")
}

func (r Analysis) opening(s Style) string {
	var out strings.Builder
	for _, line := range s.headlineLines(r.Headline()) {
		out.WriteString(s.paint(strong, line) + "\n")
	}
	if len(r.Runs) == 1 {
		out.WriteString(s.partsLines(timeTexts(r.Runs[0])))
	}
	if r.Comparison != nil {
		out.WriteString(s.paragraph("", r.Sentence))
	}
	if len(r.Runs) > 1 {
		table := s.gridOf(RunRows(r.Runs))
		out.WriteString(table.squeeze(1).String() + "\n")
	}
	return out.String()
}

// headlineLines breaks a long headline between what ran and how it ended.
func (s Style) headlineLines(h report.Headline) []string {
	if whole := s.symbols(h.String()); width(whole) <= s.Width {
		return wrap(whole, s.Width)
	}
	return append(wrap(s.symbols(h.Subject)+":", s.Width), wrap(s.symbols(h.Ending), s.Width)...)
}

// partsLines joins parts with dots, and breaks a line only between them.
func (s Style) partsLines(parts []string) string {
	var lines []string
	for _, part := range parts {
		last := len(lines) - 1
		if last >= 0 && width(lines[last])+width(s.symbols(partSeparator+part)) <= s.Width {
			lines[last] += s.symbols(partSeparator + part)
		} else {
			lines = append(lines, s.symbols(part))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}

func (r Analysis) findingLines(s Style) string {
	if len(r.Folded) == 0 {
		return s.paragraph("", r.AllClear())
	}
	var out strings.Builder
	shown, more := FirstFew(r.Folded, MostFindings)
	for _, f := range shown {
		label := s.paint(severityColor(f.Severity), string(f.Severity)+":")
		out.WriteString(s.paragraph(pad(label, len("warning: ")), r.FindingText(f)))
	}
	if more > 0 {
		out.WriteString(s.paragraph("", fmt.Sprintf("and %d more, none of them worse. --json has them all.", more)))
	}
	return out.String()
}

// AllClear claims no more than the logs could have shown.
func (r Analysis) AllClear() string {
	for _, run := range r.Runs {
		if !run.AvgUtilization.Known {
			return "No findings, but the log gives little to judge by."
		}
	}
	return "No findings."
}

// FindingText says which run a finding is about, if there are several.
func (r Analysis) FindingText(f report.Folded) string {
	if len(r.Runs) > 1 {
		return fmt.Sprintf("Run %d: %s", f.Run+1, f.Message)
	}
	return f.Message
}

func severityColor(severity report.Severity) text.Color {
	switch severity {
	case report.Error:
		return bad
	case report.Warning:
		return caution
	}
	return faint
}

// Headline is the first line of the report.
func (r Analysis) Headline() report.Headline {
	if len(r.Runs) == 1 {
		return r.Runs[0].Headline
	}
	subject := words.Count(len(r.Runs), "run")
	outcomes := groupBy(r.Runs, outcomeText)
	if len(outcomes) == 1 && r.Runs[0].Outcome == report.Unknown {
		return report.Headline{Subject: subject, Ending: utilizationRange(r.Runs)}
	}
	counts := each(outcomes, func(runs []*report.Run) string { return fmt.Sprint(len(runs), " ", outcomeText(runs[0])) })
	return report.Headline{Subject: subject, Ending: strings.Join(counts, ", ")}
}

// utilizationRange is what can be said of runs whose logs do not tell how they ended.
func utilizationRange(runs []*report.Run) string {
	var means []float64
	for _, run := range runs {
		if run.AvgUtilization.Known {
			means = append(means, math.Round(run.AvgUtilization.Value))
		}
	}
	if len(means) == 0 {
		return "none was seen to work"
	}
	text := fmt.Sprintf("%.0f%% utilised while working", slices.Max(means))
	if slices.Min(means) != slices.Max(means) {
		text = fmt.Sprintf("from %.0f%% to %s", slices.Min(means), text)
	}
	if idle := len(runs) - len(means); idle > 0 {
		return fmt.Sprintf("%s, apart from %d not seen to work", text, idle)
	}
	return text
}

// Progress says how far reading has come. A pipe has no total.
func Progress(s Style, read, total int64) string {
	if read > total || total == 0 {
		return "reading: " + words.Size(read)
	}
	return fmt.Sprintf("reading %s %s of %s", s.bar(accent, float64(read)/float64(total), 24), words.Size(read), words.Size(total))
}

// ChooseRuns returns the positions of at most so many runs, in order. It prefers the one that is
// compared with the baseline, then those with the worst findings, then the latest.
func (r Analysis) ChooseRuns(most int) []int {
	var chosen []int
	add := func(position int) {
		if len(chosen) < most && !slices.Contains(chosen, position) {
			chosen = append(chosen, position)
		}
	}
	if r.Comparison != nil {
		add(slices.Index(r.Runs, r.Run))
	}
	for _, f := range r.Folded {
		add(f.Run)
	}
	for position := range slices.Backward(r.Runs) {
		add(position)
	}
	slices.Sort(chosen)
	return chosen
}
