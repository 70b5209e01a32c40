package view

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// Analysis is the report of `gpu analyze` and `gpu record`.
type Analysis struct {
	Document
	summary.Report
	*summary.Comparison // nil without a baseline

	BaselineReport *summary.Report `json:"-"`
	FirstSample    bool            `json:"-"` // show the phases of the first-sample rule in place of the work
}

// Table says how each run ended, where its time went and what to do, and then gives the figures.
func (r Analysis) Table(s Style) string {
	s.Width = min(s.Width, 120)
	sections := []string{r.opening(s) + r.findingLines(s)}
	if r.Comparison != nil {
		sections = append(sections, s.gridOf(comparisonRows(r.Comparison)).String())
	}
	if r.FirstSample {
		sections = append(sections, r.phaseTables(s)...)
	} else {
		sections = append(sections, r.cardTable(s))
	}
	return strings.Join(sections, "\n")
}

// prose wraps a sentence of the report, in characters that the terminal has.
func (s Style) prose(label, sentence string) string {
	return s.paragraph(label, s.symbols(sentence))
}

func (s Style) symbols(str string) string {
	if s.Unicode {
		return str
	}
	return strings.NewReplacer("×", "x", " ·", ",", "°", "").Replace(str)
}

func (r Analysis) opening(s Style) string {
	var out strings.Builder
	for _, line := range s.headlineLines(r.Headline()) {
		out.WriteString(s.paint(strong, line) + "\n")
	}
	if len(r.Runs) == 1 {
		out.WriteString(s.partsLines(timeParts(r.Runs[0])))
	}
	if r.Comparison != nil {
		out.WriteString(s.prose("", r.Sentence))
	}
	if len(r.Runs) > 1 {
		table := s.gridOf(runRows(r.Runs))
		out.WriteString(table.squeeze(1).String() + "\n")
	}
	return out.String()
}

// headlineLines breaks a long headline between what ran and how it ended.
func (s Style) headlineLines(headline string) []string {
	headline = s.symbols(headline)
	subject, ending, found := strings.Cut(headline, ": ")
	if !found || width(headline) <= s.Width {
		return wrap(headline, s.Width)
	}
	return append(wrap(subject+":", s.Width), wrap(ending, s.Width)...)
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
		return s.prose("", r.allClear())
	}
	var out strings.Builder
	shown, more := firstFew(r.Folded, mostFindings)
	for _, f := range shown {
		label := s.paint(severityColor(f.Severity), string(f.Severity)+":")
		out.WriteString(s.prose(pad(label, len("warning: ")), r.findingText(f)))
	}
	if more > 0 {
		out.WriteString(s.prose("", fmt.Sprintf("and %d more, none of them worse. --json has them all.", more)))
	}
	return out.String()
}

// allClear claims no more than the logs could have shown.
func (r Analysis) allClear() string {
	for _, run := range r.Runs {
		if !run.AvgUtilization.Known {
			return "No findings, but the log gives little to judge by."
		}
	}
	return "No findings."
}

// findingText says which run a finding is about, if there are several.
func (r Analysis) findingText(f summary.Folded) string {
	if len(r.Runs) > 1 {
		return fmt.Sprintf("Run %d: %s", f.Run+1, f.Message)
	}
	return f.Message
}

func severityColor(severity summary.Severity) text.Color {
	switch severity {
	case summary.Error:
		return bad
	case summary.Warning:
		return caution
	}
	return faint
}

// Headline is the first line of the report.
func (r Analysis) Headline() string {
	if len(r.Runs) == 1 {
		return r.Runs[0].Headline
	}
	counts := map[string]int{}
	var outcomes []string
	for _, run := range r.Runs {
		outcome := outcomeText(run)
		if counts[outcome] == 0 {
			outcomes = append(outcomes, outcome)
		}
		counts[outcome]++
	}
	if len(outcomes) == 1 && r.Runs[0].Outcome == summary.Unknown {
		return words.Count(len(r.Runs), "run") + ": " + utilizationRange(r.Runs)
	}
	parts := make([]string, len(outcomes))
	for i, outcome := range outcomes {
		parts[i] = strconv.Itoa(counts[outcome]) + " " + outcome
	}
	return words.Count(len(r.Runs), "run") + ": " + strings.Join(parts, ", ")
}

// utilizationRange is what can be said of runs whose logs do not tell how they ended.
func utilizationRange(runs []*summary.Run) string {
	var means []float64
	for _, run := range runs {
		if !run.AvgUtilization.Known {
			return "none has an exit status"
		}
		means = append(means, math.Round(run.AvgUtilization.Value))
	}
	low, high := slices.Min(means), slices.Max(means)
	if low == high {
		return fmt.Sprintf("%.0f%% utilised while working", low)
	}
	return fmt.Sprintf("from %.0f%% to %.0f%% utilised while working", low, high)
}

// Progress says how far reading has come. A pipe has no total.
func Progress(s Style, read, total int64) string {
	if read > total || total == 0 {
		return "reading: " + words.Size(read)
	}
	return fmt.Sprintf("reading %s %s of %s", s.bar(accent, float64(read)/float64(total), 24), words.Size(read), words.Size(total))
}
