package report

import (
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// Headline says in one line what ran and for how long, and how it ended.
type Headline struct{ Subject, Ending string }

func (h Headline) String() string { return h.Subject + ": " + h.Ending }

// MarshalText implements [encoding.TextMarshaler].
func (h Headline) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

func (r *Run) headline() Headline {
	subject := r.hardware()
	switch {
	case r.Program.Known:
		subject = r.Program.Value + " on " + subject
	case r.Job.Known:
		subject = "job " + r.Job.Value + " on " + subject
	}
	if r.Duration.Value > 0 {
		subject += ", " + words.Duration(r.Duration.Value)
	}
	return Headline{subject, r.ending()}
}

// Shown is the run's own cards, or what its logs have if it has none.
func (r *Run) Shown() []*Card {
	if len(r.Cards) == 0 {
		return r.Others
	}
	return r.Cards
}

// hardware counts the run's cards by model: 4 × A100.
func (r *Run) hardware() string {
	cards := r.Shown()
	model := card.Model(cards[0].Name, 0)
	if model == "" || slices.ContainsFunc(cards, func(c *Card) bool { return card.Model(c.Name, 0) != model }) {
		return words.Count(len(cards), "GPU")
	}
	return fmt.Sprintf("%d × %s", len(cards), model)
}

func (r *Run) ending() string {
	fault := ""
	if len(r.Folded) > 0 && r.Folded[0].Severity == Error {
		fault = r.Folded[0].brief
	}
	switch {
	case r.Outcome == Hung:
		return r.hangEnding()
	case r.Outcome == Failed && r.Death.Known:
		return fmt.Sprintf("%s, exit %d", causeText(r.Death.Value), r.ExitStatus.Value)
	case r.Outcome == Failed && r.ExitSignal != "":
		return fmt.Sprintf("ended by %s, exit %d", r.ExitSignal, r.ExitStatus.Value)
	case r.Outcome == Failed:
		return fmt.Sprintf("failed, exit %d", r.ExitStatus.Value)
	case r.Outcome == Succeeded && fault != "":
		return "finished with exit 0, but " + fault
	case r.Outcome == Succeeded && r.Restarts.Value > 0:
		return fmt.Sprintf("succeeded after %s, exit 0; %s", words.Count(r.Restarts.Value, "restart"), r.activity())
	case r.Outcome == Succeeded:
		return "succeeded, exit 0; " + r.activity()
	case fault != "":
		return fault
	case r.cutOff() != nil:
		return "the log is cut off, with no exit status; " + r.activity()
	}
	return r.activity()
}

func (r *Run) hangEnding() string {
	text := r.HungText() + " after " + r.timeText(r.Model.Hang.From-r.Model.From)
	if r.hungBeforeTheLog() {
		text = r.HungText() + " from the start"
	}
	if awaited := r.awaited(); awaited != "" {
		text += " (" + awaited + ")"
	}
	if r.wasTimedOut() {
		return text + ", ended by --hang-timeout"
	}
	if r.diedOf(phases.CollectiveTimeout) || r.diedOf(phases.TimeLimit) {
		text += ", until it " + causeText(r.Death.Value)
	}
	if r.ExitStatus.Known {
		text += fmt.Sprintf(", exit %d", r.ExitStatus.Value)
	}
	return text
}

// activity says how much the cards did, as far as the logs tell.
func (r *Run) activity() string {
	working := len(r.Model.Workers())
	switch {
	case r.Model.Interval > phases.Sparse:
		return "the samples are too far apart to follow a job"
	case r.isTooShort():
		return "too few samples to judge"
	case len(r.Cards) == 0:
		return "no sign of a job on any card"
	case !r.hasUtilization() && r.Peak.Known:
		return "memory was held for " + r.timeText(r.heldSeconds()) + "; the log has no utilisation to judge by"
	case !r.hasUtilization():
		return "the log has no utilisation to judge by"
	case r.mostlySpun() && len(r.Model.Standstills[0].Resting) > 0:
		return "for most of the time, some cards waited for others"
	case r.mostlySpun():
		return "about 100% utilised, but mostly with no sign of real work"
	case working == 0 && r.isStillLoading():
		return "the log ends during start-up"
	case working == 0:
		return "no sustained work"
	case working < len(r.Cards):
		return fmt.Sprintf("only %d of the %d cards worked", working, len(r.Cards))
	}
	text := fmt.Sprintf("%.0f%% utilised while working", r.AvgUtilization.Value)
	if r.has(IdleTail, Warning) {
		text += ", but idle at the end"
	}
	return text
}

// timeText writes a length in seconds, or else in samples.
func (r *Run) timeText(length float64) string {
	if !r.Model.Timed {
		return words.Count(int(length+0.5), "sample")
	}
	return words.Duration(rounded(length))
}

// when says at which point of the run something happened: "at 10m00s".
func (r *Run) when(at float64) string {
	at = max(at-r.Model.From, 0) // a card's fault can begin before its job came
	if !r.Model.Timed {
		return fmt.Sprintf("at sample %.0f", at+1)
	}
	return "at " + r.timeText(at)
}

// whenByTheClock adds the time to look for in the job's output or the system's log.
func (r *Run) whenByTheClock(at float64) string {
	if clock := r.clockAt(at); clock != "" {
		return r.when(at) + " (" + clock + ")"
	}
	return r.when(at)
}

// from says from which point on something held: "from 10m00s on".
func (r *Run) from(at float64) string {
	at -= r.Model.From
	switch {
	case at < 0.5:
		return "from the start"
	case !r.Model.Timed:
		return fmt.Sprintf("from sample %.0f on", at+1)
	}
	return "from " + r.timeText(at) + " on"
}

// percent does not round a share that is there down to nothing.
func percent(share float64) string {
	if share < 0.01 {
		return "under 1%"
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

func gibibytes(mebibytes float64) string { return words.Gibibytes(int64(mebibytes * mebibyte)) }
