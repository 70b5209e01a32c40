package summary

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// headline says in one line what ran, for how long, and how it ended.
func (r *Run) headline(findings []Folded) string {
	subject := r.hardware()
	switch {
	case r.Program.Known:
		subject = r.Program.Value + " on " + subject
	case r.Job.Known:
		subject = "job " + r.Job.Value + " on " + subject
	}
	if r.Duration.Known && r.length > 0 {
		subject += ", " + words.Duration(r.length)
	}
	return subject + ": " + r.ending(findings)
}

// hardware counts the run's cards by model: 4 × A100.
func (r *Run) hardware() string {
	cards := r.Cards
	if len(cards) == 0 {
		cards = r.Others
	}
	model := modelOf(cards[0].Name)
	if model == "" || slices.ContainsFunc(cards, func(g *GPU) bool { return modelOf(g.Name) != model }) {
		return words.Count(len(cards), "GPU")
	}
	return fmt.Sprintf("%d × %s", len(cards), model)
}

// modelOf shortens "NVIDIA A100-SXM4-80GB" to what people call it.
func modelOf(name string) string {
	for _, brand := range []string{"NVIDIA ", "GeForce ", "Tesla "} {
		name = strings.TrimPrefix(name, brand)
	}
	for _, variant := range []string{"-SXM", "-PCIE", " PCIe", " 80GB", " 40GB"} {
		name, _, _ = strings.Cut(name, variant)
	}
	return name
}

func (r *Run) ending(findings []Folded) string {
	switch r.Outcome {
	case Hung:
		return r.hangEnding()
	case Failed:
		if r.ExitSignal != "" {
			return fmt.Sprintf("ended by %s, exit %d", r.ExitSignal, r.ExitStatus.Value)
		}
		return fmt.Sprintf("failed, exit %d", r.ExitStatus.Value)
	}
	fault := ""
	if len(findings) > 0 && findings[0].Severity == Error {
		fault = findings[0].brief
	}
	switch {
	case r.Outcome == Succeeded && fault != "":
		return "finished with exit 0, but " + fault
	case r.Outcome == Succeeded:
		return "succeeded, exit 0; " + r.activity()
	case r.cutOff() != nil && fault == "":
		return "the log is cut off, with no exit status; " + r.activity()
	case fault != "":
		return fault
	}
	return r.activity()
}

func (r *Run) hangEnding() string {
	text := "probably hung after " + r.timeText(r.hang.since) + r.whereHung()
	if r.hang.unseen {
		text = "probably hung"
	}
	if len(r.hang.first) > 0 {
		text += " (" + r.firstToStop() + ")"
	}
	if r.wasTimedOut() {
		text += ", ended by --hang-timeout"
	}
	if r.ExitStatus.Known {
		text += fmt.Sprintf(", exit %d", r.ExitStatus.Value)
	}
	return text
}

// activity says how much the cards did, as far as the logs tell.
func (r *Run) activity() string {
	var working, measured int
	for _, g := range r.Cards {
		if g.Work != nil {
			working++
		}
		if g.Overall.AvgUtilization.Known {
			measured++
		}
	}
	switch {
	case r.interval > sparseInterval:
		return "the samples are too far apart to follow a job"
	case r.isTooShort():
		return "too few samples to judge"
	case len(r.Cards) == 0:
		return "no job held any memory"
	case measured == 0:
		return "the log has no utilisation to judge by"
	case working < measured && slices.ContainsFunc(r.Cards, r.isStillLoading):
		return "the log ends during start-up"
	case working == 0:
		return "no sustained work"
	case r.onlySpun() && (working < measured || r.Outcome != Succeeded):
		return "about 100% utilised, but with no sign of real work"
	case working < measured:
		return fmt.Sprintf("only %d of the %d cards worked", working, len(r.Cards))
	}
	text := fmt.Sprintf("%.0f%% utilised while working", r.AvgUtilization.Value)
	if r.Time != nil && r.Time.Tail >= max(idleTailSeconds, idleInHeadline*r.length) {
		text += ", but idle for " + words.Duration(r.Time.Tail)
	}
	return text
}

// timeText writes a time, or a length, in seconds or else in samples.
func (r *Run) timeText(t float64) string {
	if !r.Duration.Known {
		return words.Count(int(t+0.5), "sample")
	}
	return words.Duration(t)
}
