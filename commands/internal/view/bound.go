package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/gpu-toolbox/gpu/commands/internal/cardstatus"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// Bound is the report of `gpu bound`, or one second of it under --watch.
type Bound struct {
	Document
	Time time.Time           `json:"time,omitzero"`
	GPUs []cardstatus.Status `json:"gpus"`

	Brief bool `json:"-"` // a line a card
}

// widestVerdict fits every verdict with its basis.
const widestVerdict = len("communication (coarse)")

// glossary explains the words that an answer on some basis uses.
func glossary(basis verdict.Basis) string {
	if basis == verdict.Coarse {
		return "Coarse: judged from utilisation, power and traffic, without the card's counters."
	}
	return "SMs are the card's compute units, and a kernel is a piece of work sent to them."
}

func verdictColor(v verdict.Verdict) text.Color {
	switch v {
	case verdict.Tensor, verdict.Busy:
		return good
	case verdict.Memory, verdict.FP32, verdict.FP64, verdict.FP16:
		return accent
	case verdict.Starved, verdict.Underfilled, verdict.Latency:
		return bad
	case verdict.Communication:
		return special
	case verdict.Mixed:
		return caution
	default:
		return plain
	}
}

func (s Style) verdict(status *cardstatus.Status) string {
	if status.Stale {
		return s.paint(bad, "stale")
	}
	color := verdictColor(status.Verdict)
	if slices.Contains(status.Flags, verdict.HardwareSlowdown) {
		color = bad
	}
	name := s.paint(color, string(status.Verdict))
	if status.Basis == verdict.Coarse {
		name += " (coarse)"
	}
	return name
}

// boundMarks is what stands beside a verdict on a card's one line.
func boundMarks(status *cardstatus.Status) []string {
	var marks []string
	if status.Cause != "" {
		marks = append(marks, "host: "+string(status.Cause))
	}
	for _, flag := range status.Flags {
		marks = append(marks, string(flag))
	}
	if status.Differs != "" {
		marks = append(marks, "differs")
	}
	return marks
}

// boundAnswer is what the verdict means, in sentences: the wait and its cause, then what to try.
func (s Style) boundAnswer(status *cardstatus.Status) []string {
	if status.NotUsedByJob {
		return nil
	}
	var sentences []string
	if status.Sentence != "" {
		sentences = append(sentences, strings.ReplaceAll(status.Sentence, "×", s.glyph("×", "x")))
	}
	if status.Verdict != verdict.Idle || status.Cause != "" {
		sentences = append(sentences, status.Advice)
	}
	if hostAdvice := status.Finding.Advice; hostAdvice != "" && hostAdvice != status.Advice {
		sentences = append(sentences, hostAdvice)
	}
	return sentences
}

// boundRemarks spells the marks out, and says what was not measured.
func boundRemarks(status *cardstatus.Status) []string {
	var remarks []string
	if status.NotUsedByJob {
		remarks = append(remarks, "the recorded job did not use this card")
	}
	if status.Unsteady && !slices.Contains(status.Flags, verdict.Stalled) {
		remarks = append(remarks, "the load started or stopped during the sample: run again, or look for stalls with --duration 30s")
	}
	for _, flag := range status.Flags {
		remarks = append(remarks, string(flag)+": "+flag.Advice())
	}
	if status.Differs != "" {
		remarks = append(remarks, "differs: "+status.Differs)
	}
	// An unknown verdict names what is missing in its advice, and a coarse one by its mark.
	judgedWithout := status.Basis == verdict.Counters && status.Verdict != verdict.Unknown && status.Verdict != verdict.Idle
	if status.Stuck || judgedWithout && len(status.Missing) > 0 {
		remarks = append(remarks, "not measured: "+strings.Join(status.Missing, ", "))
	}
	return remarks
}

func sharePercent(share verdict.Share) string {
	if share.Percent < 1 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", share.Percent)
}

// timeText says how a working card's time divides, and what there is to gain.
func (s Style) timeText(status *cardstatus.Status) string {
	if status.Verdict == verdict.Idle {
		return ""
	}
	var parts []string
	add := func(share smi.Optional[float64], what string) {
		if share.Known {
			parts = append(parts, fmt.Sprintf("%.0f%% %s", share.Value, what))
		}
	}
	add(status.Time.NoKernel, "no kernel")
	add(status.Time.EmptySMs, "a kernel but empty SMs")
	add(status.Time.ActiveSMs, "SMs active"+activeUnits(status.Metrics))
	line := strings.Join(parts, ", ")
	switch {
	case status.Sentence != "" && !status.Time.ActiveSMs.Known:
		return "" // the sentence has said it all
	case status.Sentence == "" && status.MaxSpeedup.Known:
		line += fmt.Sprintf("; at most %.2f%s faster if it never waited", status.MaxSpeedup.Value, s.glyph("×", "x"))
	}
	return line
}

// activeUnits names what the active SMs work on.
func activeUnits(metrics cardstatus.Metrics) string {
	const worthNaming = 5 // %
	var units []string
	for _, m := range metrics {
		isUnit := slices.Contains([]smi.Field{smi.Tensor, smi.FP64, smi.FP32, smi.FP16, smi.DRAM}, m.Field)
		if isUnit && m.Mean.Value >= worthNaming {
			units = append(units, fmt.Sprintf("%s %.0f%%", m.Label, m.Mean.Value))
		}
	}
	if len(units) == 0 {
		return ""
	}
	return " (" + strings.Join(units, ", ") + ")"
}

// Table gives each card's verdict, what to try, and the readings behind it.
func (r Bound) Table(s Style) string {
	if r.Brief {
		return r.briefTable(s)
	}
	var blocks []string
	for i := range r.GPUs {
		blocks = append(blocks, s.boundBlock(&r.GPUs[i]))
	}
	var legend string
	for _, basis := range []verdict.Basis{verdict.Counters, verdict.Coarse} {
		if slices.ContainsFunc(r.GPUs, func(g cardstatus.Status) bool { return g.Basis == basis && !g.Stale }) {
			legend += s.paragraph("", glossary(basis))
		}
	}
	if legend != "" {
		blocks = append(blocks, s.paint(faint, strings.TrimSuffix(legend, "\n"))+"\n")
	}
	return strings.Join(blocks, "\n")
}

func (s Style) boundBlock(g *cardstatus.Status) string {
	var out strings.Builder
	heading := s.paint(strong, s.fit(g.Label, s.Width-widestVerdict-2)) + "  " + s.verdict(g)
	origin := s.origin(g.Name, g.File, s.Width-width(heading)-2)
	out.WriteString(strings.TrimSpace(heading+"  "+origin) + "\n")
	for _, sentence := range s.boundAnswer(g) {
		out.WriteString(s.paragraph("  ", sentence))
	}
	out.WriteString(s.paragraph("  Readings: ", g.Evidence))
	if text := s.timeText(g); text != "" {
		out.WriteString(s.paragraph("  Time:     ", text))
	}
	for _, share := range g.Shares {
		bar := s.bar(verdictColor(share.Verdict), share.Percent/100, 30)
		fmt.Fprintf(&out, "  %-13s %s %4s\n", share.Verdict, bar, sharePercent(share))
	}
	for _, remark := range boundRemarks(g) {
		out.WriteString(s.paragraph("  ! ", remark))
	}
	return out.String()
}

func (r Bound) briefTable(s Style) string {
	var out strings.Builder
	for i := range r.GPUs {
		g := &r.GPUs[i]
		if !r.Time.IsZero() {
			out.WriteString(r.Time.Format(time.TimeOnly) + "  ")
		}
		facts := append([]string{g.Evidence}, boundMarks(g)...)
		fmt.Fprintf(&out, "%s  %s  %s\n", Clean(g.Label), pad(s.verdict(g), widestVerdict), strings.Join(facts, "; "))
	}
	return out.String()
}
