package report

import (
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// The rules in this file look at the job's host memory, which every card of a log has alike.

// HostCards returns a card of each recorder that logged the job's host memory.
func (r *Run) HostCards() (cards []*Card) {
	type recorder struct {
		host string
		rank smi.Optional[int]
	}
	met := map[recorder]bool{}
	for _, c := range slices.Concat(r.Cards, r.Others) {
		if key := (recorder{c.Host, c.Log.OfRank()}); c.Whole.High(smi.JobHostMemory).Known && !met[key] {
			met[key] = true
			cards = append(cards, c)
		}
	}
	return cards
}

// measureHostMemory adds up the peaks of the ranks of one host, where each has its own recorder.
func (r *Run) measureHostMemory() {
	onHost := map[string]float64{}
	most := 0.0
	for _, c := range r.HostCards() {
		onHost[c.Host] += c.Whole.High(smi.JobHostMemory).Value
		if onHost[c.Host] >= most {
			most = onHost[c.Host]
			r.HostPeak = track.InBytes(smi.Some(most))
			r.HostLimit = track.InBytes(c.Whole.Low(smi.HostMemoryLimit))
		}
	}
}

// Threatens reports a growth that has taken a tenth as much as is left, or would take the rest within an hour.
func (g Growth) Threatens(limit float64) bool {
	return limit > 0 && limit-g.Reached <= g.PerSecond*max(10*g.Seconds(), 3600)
}

// hostMemoryBefore says what the job held until the kernel killed a part of it.
func (r *Run) hostMemoryBefore(at float64) string {
	cards := r.HostCards()
	if len(cards) != 1 {
		return ""
	}
	before := cards[0].Track.Sum(track.Window{From: at - briefWork - r.Model.Interval, To: at})
	held, limit := track.InBytes(before.High(smi.JobHostMemory)), track.InBytes(before.Low(smi.HostMemoryLimit))
	if !held.Known || !limit.Known {
		return ""
	}
	text := "The job was last seen with " + words.GibibytesOf(held.Value, limit.Value)
	for _, spell := range cards[0].Spells {
		untilThen := spell.Within(track.Window{From: r.Model.From, To: at})
		if g, found := FindGrowth(cards[0].Track, smi.JobHostMemory, untilThen); found && at-spell.To < briefWork {
			return text + ", and had grown steadily, by " + g.Describe(0) + "."
		}
	}
	return text + "."
}

// hostMemoryGrowth looks at the work, since loading takes memory steadily too.
func (r *Run) hostMemoryGrowth() (worst *claim) {
	isOOM := func(d phases.Death) bool { return d.Cause == phases.HostOutOfMemory }
	if d := r.Model.Death; d != nil && isOOM(*d) || slices.ContainsFunc(r.Model.Restarts, isOOM) {
		return nil // that finding tells of it
	}
	for _, c := range r.HostCards() {
		if c.Work == nil {
			continue
		}
		g, found := FindGrowth(c.Track, smi.JobHostMemory, c.LongestSpell().Window)
		if !found || worst != nil && worst.weight > g.PerSecond {
			continue
		}
		limit := c.Whole.Low(smi.HostMemoryLimit).Value
		worst = &claim{id: HostMemoryGrowth, severity: Note, at: g.From, weight: g.PerSecond, wholeRun: true}
		worst.brief = "the job took steadily more host memory"
		worst.figures = " " + r.from(g.From) + ", " + g.Describe(limit)
		if g.Threatens(limit) {
			worst.severity = Warning
		}
	}
	return worst
}
