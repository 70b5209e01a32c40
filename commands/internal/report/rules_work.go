package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// The rules in this file look at how busy a card was. Their limits are set so that a healthy run
// gets no finding.
const (
	minute = 60
	// Less work than this many seconds, in a job that had its cards for twice as long, may be a warm-up.
	briefWork    = 30
	stragglerGap = 10 // points below the job's usual card
	// Loading and compiling the largest models takes less than this, and an idle end of this length
	// matters however long the run.
	halfAnHour = 1800
)

// stoppedEarly is for the ranks of one job, and for cards that look like them and kept their memory.
func (r *Run) stoppedEarly(c *Card) *claim {
	if len(r.Cards) < 2 || r.Outcome == Succeeded || r.isTooShort() || r.readingsLost(c) != nil {
		return nil
	}
	model := r.Model
	margin := max(model.Slack(), 2.5*model.Interval, min(model.Seconds()/4, minute)) // ranks wind down one by one
	goesOn := max(model.Phase(phases.Work).To, model.Phase(phases.Hung).To)
	// A log that lasts as long as the others only seems to end early, since the hosts' clocks differ.
	early := min(goesOn-c.Log.Span.To, r.longestLog-c.Log.Span.Seconds())
	if model.Declared && early > margin && c.Log.Exit != smi.Some(0) {
		return &claim{
			id:       StoppedEarly,
			severity: Error,
			at:       c.Log.Span.To,
			weight:   early,
			brief:    "stopped early",
			figures:  fmt.Sprintf(": its log ends after %s of %s", r.timeText(c.Log.Span.To-model.From), r.timeText(model.Seconds())),
			advice:   "What ran there, or its node, may have failed.",
		}
	}
	if c.Work == nil || !r.hasPeers || c.utilization() < r.limits.SM {
		return nil
	}
	early = model.Phase(phases.Work).To - c.Work.To
	if early <= max(margin, minute) || !r.mostWorkOnAfter(c.Work.To) || !model.Declared && c.Held.To-c.Work.To < early/2 {
		return nil
	}
	return &claim{
		id:       StoppedEarly,
		severity: Error,
		at:       c.Work.To,
		weight:   early,
		brief:    "stopped early",
		figures:  fmt.Sprintf(", %s, while other cards of the job went on for %s", r.when(c.Work.To), r.timeText(early)),
		advice:   "What ran there may have failed, or had less to do.",
	}
}

// mostWorkOnAfter reports whether half of the cards or more have several samples of work from a time on.
// If fewer do, those have a last task of their own, as rank 0 has when it evaluates.
func (r *Run) mostWorkOnAfter(at float64) bool {
	workers := r.Model.Workers()
	going := 0
	for _, m := range workers {
		if m.Track.Sum(track.Window{From: at, To: r.Model.To}.Within(m.Work.Window)).Samples >= leastSamples {
			going++
		}
	}
	return 2*going >= len(workers)
}

// isStillLoading reports a job that took more memory so shortly before its log ends that it may have
// been about to work.
func (r *Run) isStillLoading() bool {
	end := track.Window{From: r.Model.To - briefWork - r.Model.Interval, To: r.Model.To}
	return !r.ExitStatus.Known && slices.ContainsFunc(r.Cards, func(c *Card) bool {
		last := c.Track.Sum(end.Within(c.Whole.Window))
		grew := last.High(smi.MemoryUsed).Value-last.Low(smi.MemoryUsed).Value >= phases.Noticeable
		return grew && c.Held.To >= c.Whole.To
	})
}

// heldSeconds is how long the job had a card, without the times between its stays.
func (r *Run) heldSeconds() (longest float64) {
	for _, c := range r.Cards {
		longest = max(longest, c.HeldFor)
	}
	return longest
}

func (r *Run) neverWorked(c *Card) *claim {
	if c.Work != nil || !c.All.Mean(track.Busy).Known || r.stoppedEarly(c) != nil {
		return nil
	}
	if len(r.Model.Workers()) == 0 && r.isStillLoading() {
		return &claim{id: NeverWorked, severity: Note, at: r.Model.To, brief: "had not begun to work", figures: " when the log ended, just after taking memory"}
	}
	held := &c.InUse
	found := &claim{id: NeverWorked, severity: Warning, at: c.Held.From, brief: "did no sustained work", figures: " in " + r.timeText(c.HeldFor)}
	if peak := held.High(smi.MemoryUsed).Value; peak >= phases.Noticeable {
		found.weight = peak
		found.brief = "held memory but never worked"
		found.figures = ": up to " + gibibytes(peak) + " for " + r.timeText(c.HeldFor)
	}
	if held.High(track.Busy).Value >= track.Noise {
		found.figures += ", apart from brief activity"
	}
	if !held.High(smi.MemoryUsed).Known && !r.Model.Declared {
		found.severity = Note // there may have been no job
	}
	if r.AvgUtilization.Value > 0 && r.MaxSpeedup.Value < 2 {
		found.advice = "Check that the job uses the card, or ask for fewer."
	}
	return found
}

// waiting gives each card's waiting its one name. Cards that wait alike must not get different ones, so
// it is stalls only if that describes most of them.
func (r *Run) waiting(cards []*Card) (claims []*claim) {
	if r.isStillLoading() && r.Model.Phase(phases.Work).Seconds() < briefWork {
		return nil // a real log ended 5 s into its job
	}
	usual := map[track.Window][]float64{}
	var stalled, low []*claim
	stallsAhead := 0
	for _, c := range cards {
		if c.Work == nil || c.Work.Samples < leastSamples-1 || c.LongestSpell().Seconds() < min(briefWork, c.Held.Seconds()/2) {
			continue
		}
		if lag := r.straggler(c, usual); lag != nil {
			claims = append(claims, c.withCause(lag))
			continue
		}
		stalls, waits := r.stalls(c), r.lowUtilization(c)
		if stalls != nil {
			stalled = append(stalled, c.withCause(stalls))
			stallsAhead++
		} else if waits != nil {
			stallsAhead--
		}
		if waits != nil {
			low = append(low, c.withCause(waits))
		}
	}
	if stallsAhead > 0 {
		return append(claims, stalled...)
	}
	return append(claims, low...)
}

// withCause makes a claim the card's, with what the host did meanwhile if the log has that.
func (c *Card) withCause(found *claim) *claim {
	found.card = c
	switch e := c.host.Evidence; {
	case e == nil:
	case found.id == LowUtilization: // which has said how much the card waited
		found.advice = words.Sentences(e.Text, c.run.ceiling(), cmp.Or(c.run.busyPeer(), c.host.Advice))
	default:
		found.advice = words.Sentences(hostcause.Waits(e.Waiting), e.Text, c.host.Advice)
	}
	return found
}

// straggler asks that a card be behind in each third of its work, which neither chance nor one
// pause brings about. Usual remembers what the job's middle card did in the thirds of each window.
func (r *Run) straggler(c *Card, usual map[track.Window][]float64) *claim {
	const thirds = 3
	const manySamples = 10 // with fewer, each of them must be behind
	w := c.LongestSpell().Window
	if !r.hasPeers {
		return nil
	}
	if usual[w] == nil {
		for part := range thirds {
			usual[w] = append(usual[w], r.middleCard(w.Part(part, thirds)))
		}
	}
	for part, others := range usual[w] {
		own := c.Track.Sum(w.Part(part, thirds))
		busy := own.Mean(track.Busy)
		if own.Samples < manySamples {
			busy = own.High(track.Busy)
		}
		if others-busy.Value < stragglerGap {
			return nil
		}
	}
	return &claim{
		id:       Straggler,
		severity: Warning,
		at:       w.From,
		weight:   -c.utilization(),
		brief:    "lagged behind the job's other cards",
		figures:  fmt.Sprintf(": %.0f%% utilised against %.0f%%, %s", c.utilization(), sum(usual[w])/thirds, r.from(w.From)),
		advice:   "If they work in step, it holds them up.",
	}
}

// middleCard is the upper median of how busy the working cards were. For a card in the lower half,
// that is the median of the others.
func (r *Run) middleCard(w track.Window) float64 {
	var means []float64
	for _, m := range r.Model.Workers() {
		sum := m.Track.Sum(w)
		means = append(means, sum.Mean(track.Busy).Value)
	}
	slices.Sort(means)
	return means[len(means)/2]
}

// stalls is for a card whose pauses are most of its waiting.
func (r *Run) stalls(c *Card) *claim {
	const leastStalls, longShare, longestInterval = 3, 0.2, 2 * minute
	const busyBetween = 65 // %
	work := c.LongestSpell()
	s := verdict.FindStalls(c.Track, work.Window, r.limits)
	if s.Between < busyBetween || 100*s.Share() < (100-c.utilization())/2 || r.Model.Interval > longestInterval {
		return nil
	}
	found := &claim{id: Stalls, severity: Warning, at: s.Longest.From, weight: s.Seconds, brief: "stalled during the work"}
	switch {
	case s.Count >= leastStalls && s.KeepComing(r.limits):
		found.figures = fmt.Sprintf(": %d times, for %s of it", s.Count, percent(s.Share()))
		if s.Longest.Seconds() > 0 {
			found.figures += fmt.Sprintf(", and longest %s, for %s", r.when(found.at), r.timeText(s.Longest.Seconds()))
		}
	case s.Longest.Seconds() >= max(briefWork, longShare*work.Seconds()):
		found.figures = fmt.Sprintf(": for %s %s, and then went on", r.timeText(s.Longest.Seconds()), r.when(found.at))
	default:
		return nil
	}
	found.at = max(found.at, work.From)
	found.advice = r.howToLearnWhy()
	return found
}

func (r *Run) lowUtilization(c *Card) *claim {
	busy := c.utilization()
	if r.hasPeers && r.Imbalance.Value < stragglerGap {
		busy = r.AvgUtilization.Value // cards that are alike get the same answer
	}
	if busy > r.limits.Fed {
		return nil
	}
	found := &claim{id: LowUtilization, severity: Warning, at: c.Work.From, weight: -c.utilization(), brief: "waited during the work"}
	found.figures = fmt.Sprintf(": %.0f%% of the time, %s", 100-c.utilization(), r.from(c.Work.From))
	first, last := c.Track.Sum(c.LongestSpell().Part(0, 3)), c.Track.Sum(c.LongestSpell().Part(2, 3))
	if before, after := first.Mean(track.Busy), last.Mean(track.Busy); after.Known && before.Value-after.Value >= 2*stragglerGap {
		found.figures += fmt.Sprintf(". Utilisation fell from %.0f%% in its first third to %.0f%% in its last", before.Value, after.Value)
	}
	found.advice = words.Sentences(r.ceiling(), cmp.Or(r.busyPeer(), r.howToLearnWhy()))
	return found
}

// busyPeer names the one card of a job that is kept busy while all the others wait, as under MPI
// with one rank's share too large.
func (r *Run) busyPeer() string {
	if !r.hasPeers || r.Imbalance.Value < 2*stragglerGap {
		return ""
	}
	busy := slices.DeleteFunc(slices.Clone(r.Cards), func(c *Card) bool { return c.Work == nil || c.utilization() <= r.limits.Fed })
	if len(busy) != 1 {
		return ""
	}
	return fmt.Sprintf("If they work in step, they wait for %s, which is %.0f%% utilised.", NameCards(busy[0]), busy[0].utilization())
}

// ceiling is the sentence on what the whole job has to gain, if that is much.
func (r *Run) ceiling() string {
	if r.MaxSpeedup.Value < 100/r.limits.Fed {
		return ""
	}
	return words.Sentence(verdict.Gain(r.MaxSpeedup, len(r.Cards)))
}

func (r *Run) howToLearnWhy() string {
	if r.Model.HasCommand() {
		return ""
	}
	return "To learn why, run the job under gpu record."
}

// slowStartUp needs to know when the job came, which a card that was in use from the start does not show.
func (r *Run) slowStartUp(c *Card) *claim {
	if c.Work == nil || !r.Model.Timed || !c.SeenTaken {
		return nil
	}
	before := c.Track.Sum(track.Window{From: c.Held.From, To: c.Work.From})
	if before.Observed() < max(halfAnHour, r.Model.Seconds()/4) {
		return nil
	}
	return &claim{
		id:       SlowStartUp,
		severity: Warning,
		at:       c.Held.From,
		weight:   before.Observed(),
		brief:    "waited long for the work to begin",
		figures:  fmt.Sprintf(": %s, %s", r.timeText(before.Observed()), r.from(c.Held.From)),
		advice:   "What comes first may not need a card.",
	}
}

// idleTail is about the job, and not about a logger that outlasts it.
func (r *Run) idleTail(c *Card) *claim {
	if c.Work == nil || r.stoppedEarly(c) != nil {
		return nil
	}
	end := c.Held.To
	if r.Model.HasCommand() {
		end = c.Whole.To
	}
	tail := c.Track.Sum(track.Window{From: c.Work.To, To: end})
	idle := tail.Observed()
	if idle < max(minute, 3*r.Model.Interval, min(r.Model.Seconds()/10, halfAnHour)) || tail.Resting() < 0.9*idle {
		return nil
	}
	found := &claim{id: IdleTail, severity: Warning, at: c.Work.To, weight: idle, brief: "sat idle at the end"}
	found.figures = fmt.Sprintf(": %s, %s", r.timeText(idle), r.from(c.Work.To))
	switch {
	case r.Model.HasCommand():
		found.advice = "The job ran on meanwhile."
	case tail.High(smi.MemoryUsed).Known:
		found.advice = "The memory was still held."
	default:
		found.severity = Note // the log may just have outlasted the job
	}
	return found
}

// neighbour is the MiB that other processes held while the recorded job worked, and whether they were
// working before it came.
func (c *Card) neighbour() (mebibytes float64, wasBusy bool) {
	const desktop, busy = 2048, 30 // MiB, %
	if c.Work == nil || !c.UsedByJob() || len(c.AlsoIn) > 0 {
		return 0, false
	}
	// The list of processes can lag behind the card's memory.
	arrival := max(c.Held.From-c.run.Model.Slack(), min(c.Whole.From+c.Track.Interval(), c.Held.From))
	before := c.Track.Sum(track.Window{From: c.Whole.From, To: arrival})
	// What was not there before the job came may be its own, as managed memory is.
	mebibytes = min(c.Work.High(smi.MemoryUsed).Value-c.Whole.High(smi.JobMemory).Value, before.High(smi.MemoryUsed).Value)
	if mebibytes < desktop || before.Seconds() == 0 {
		return 0, false
	}
	return mebibytes, before.Mean(track.Busy).Value >= busy
}

func (r *Run) sharedCard(c *Card) *claim {
	others, wasBusy := c.neighbour()
	if others == 0 {
		return nil
	}
	found := &claim{id: SharedCard, severity: Note, at: r.Model.From, weight: others, brief: "had other processes on it"}
	found.figures = fmt.Sprintf(", with %s beside the job's %s", gibibytes(others), gibibytes(c.Whole.High(smi.JobMemory).Value))
	found.advice = "The figures are the whole card's."
	if wasBusy {
		found.severity = Warning
		found.advice = "They were working before the job came, so the utilisation, like the other figures, may be theirs."
	}
	return found
}
