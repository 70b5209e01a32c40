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

	Live *Live `json:"-"` // set under --watch
}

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
	if status.Standstill != nil {
		return s.standstill(status.Standstill)
	}
	color := verdictColor(status.Verdict)
	if slices.Contains(status.Flags, verdict.HardwareSlowdown) || status.Trouble != "" {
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
func boundAnswer(status *cardstatus.Status) []string {
	if status.NotUsedByJob {
		return nil
	}
	var sentences []string
	if status.Sentence != "" {
		sentences = append(sentences, status.Sentence)
	}
	if status.Verdict != verdict.Idle || status.Cause != "" || status.Trouble != "" {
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
		remarks = append(remarks, "no job of the log used this card")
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

// timeText says how a working card's time divides, and what there is to gain if that is anything.
func timeText(status *cardstatus.Status) string {
	const worthGaining = 1.1
	if status.Verdict == verdict.Idle {
		return ""
	}
	var parts []string
	add := func(share smi.Optional[float64], what string) {
		if share.Known {
			parts = append(parts, fmt.Sprintf("%.0f%% %s", share.Value, what))
		}
	}
	active := "SMs active"
	if units := status.Time.ActiveOn; len(units) > 0 {
		active += " (" + strings.Join(units, ", ") + ")"
	}
	add(status.Time.NoKernel, "no kernel")
	add(status.Time.EmptySMs, "a kernel but empty SMs")
	add(status.Time.ActiveSMs, active)
	line := strings.Join(parts, ", ")
	switch {
	case status.Sentence == "" && status.MaxSpeedup.Value >= worthGaining && status.Verdict != verdict.Unknown:
		return line + "; " + verdict.Gain(status.MaxSpeedup, 1)
	case !status.Time.ActiveSMs.Known:
		return "" // it would only repeat the utilisation
	}
	return line
}
