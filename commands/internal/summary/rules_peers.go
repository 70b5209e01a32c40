package summary

import (
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// The rules in this file compare a card with the others of its job.

// peerFacts is what a group of cards that look like one job did.
type peerFacts struct {
	utilization float64 // the median
	lastWork    float64 // when the last of them stopped
	// usualEnd is when the work of most of them had ended.
	usualEnd float64
}

// peerRules knows the peers of each card that has any.
type peerRules struct {
	*Run
	peersOf    map[*GPU]*peerFacts
	longestLog float64
	allSpun    bool
}

func (r *Run) comparePeers() peerRules {
	rules := peerRules{Run: r, peersOf: map[*GPU]*peerFacts{}, allSpun: r.onlySpun()}
	for _, g := range r.Cards {
		rules.longestLog = max(rules.longestLog, g.facts.length)
	}
	for _, peers := range r.peers {
		if len(peers) < 2 || !looksLikeOneJob(peers) {
			continue
		}
		var means, ends []float64
		for _, g := range peers {
			means = append(means, g.facts.work.utilization())
			ends = append(ends, g.Offset+g.facts.work.end)
		}
		slices.Sort(means)
		slices.Sort(ends)
		// For a card in the lower half, the upper median is the median of the others.
		middle := len(peers) / 2
		facts := &peerFacts{utilization: means[middle], usualEnd: ends[middle], lastWork: ends[len(ends)-1]}
		for _, g := range peers {
			rules.peersOf[g] = facts
		}
	}
	// A rank that never got as far as working is one of the job all the same.
	if len(r.peers) > 0 && r.peers[0][0].Rank.Known {
		r.addIdleRanks(rules.peersOf)
	}
	return rules
}

func (r *Run) addIdleRanks(peersOf map[*GPU]*peerFacts) {
	ranks := &peerFacts{}
	for _, g := range r.peers[0] {
		ranks.lastWork = max(ranks.lastWork, g.Offset+g.facts.work.end)
	}
	for _, g := range r.Cards {
		if g.Rank.Known && g.facts.work == nil {
			peersOf[g] = ranks
		}
	}
}

// earlyMargin is how much sooner than its peers a card may stop, as ranks do when a job winds down.
func (r *Run) earlyMargin() float64 {
	const briefly, atMost = 60, 600 // seconds
	return max(r.slack(), 2.5*r.interval, min(r.length/4, briefly), min(r.length/20, atMost))
}

func (p peerRules) stoppedEarly(g *GPU) *claim {
	peers := p.peersOf[g]
	if peers == nil || p.isTooShort() {
		return nil
	}
	if c := p.logEndedEarly(g, peers); c != nil {
		return c
	}
	if g.facts.work == nil || p.hang != nil || p.Outcome == Succeeded || p.readingsLost(g) != nil {
		return nil
	}
	end := g.Offset + g.facts.work.end
	if peers.usualEnd-end <= max(p.earlyMargin(), idleTailSeconds) {
		return nil
	}
	return &claim{
		severity: Error,
		at:       end,
		weight:   -end,
		brief:    "stopped early",
		detail:   fmt.Sprintf("stopped working %s, while the job's other cards went on for %s", p.when(end), p.timeText(peers.usualEnd-end)),
		advice:   "See whether its process failed, or had less to do.",
	}
}

func (p peerRules) logEndedEarly(g *GPU, peers *peerFacts) *claim {
	end := g.end()
	if g.log.timed && g.log.isOfMachine() || g.log.recorded {
		end = p.since(g.log.end) // a card that leaves a log which goes on has lost its readings
	}
	goesOn := peers.lastWork
	if p.hang != nil {
		goesOn = p.length
	}
	// A log that lasts as long as the others only seems to end early, since the hosts' clocks differ.
	shorter := p.longestLog - (end - g.Offset)
	if g.hasLeft() || g.log.finishedByItself() || min(goesOn-end, shorter) <= p.earlyMargin() {
		return nil
	}
	c := &claim{
		severity: Error,
		at:       end,
		weight:   -end,
		brief:    "stopped early",
		detail:   fmt.Sprintf("stopped early: its log ends after %s of %s", p.timeText(end), p.timeText(p.length)),
		advice:   "Nothing is known of it after that. See whether its process or its node failed.",
	}
	if g.log.Exit.Known && g.log.Exit.Value == 0 {
		c.advice = "Its process exited with status 0, so see whether it had less to do than the others."
	}
	return c
}

func (p peerRules) neverWorked(g *GPU) *claim {
	if g.facts.work != nil || !g.Overall.MaxUtilization.Known || p.stoppedEarly(g) != nil {
		return nil
	}
	if p.isStillLoading(g) {
		return &claim{
			severity: Note,
			at:       g.end(),
			brief:    "had not begun to work",
			detail:   "had not begun to work when the log ended " + p.when(p.length) + ", just after taking memory",
		}
	}
	c := &claim{severity: Warning, at: g.begin(), brief: "never worked", advice: "Check that the job uses the card, or ask for fewer."}
	c.detail = "never worked in " + p.timeText(g.facts.observed)
	if peak := g.Overall.MaxUsed.Value; peak >= emptyCard*mebibyte {
		c.weight = float64(peak)
		c.brief = "held memory but never worked"
		c.detail = c.brief + ": " + words.Gibibytes(peak) + " for " + p.timeText(g.facts.observed)
	}
	if p.allSpun {
		c.advice = "The other cards may be waiting for it, so look at the output of what runs there."
	}
	if high := g.Overall.MaxUtilization.Value; high >= noiseUtilization {
		c.detail += fmt.Sprintf(", with no more than a brief %.0f%% of utilisation", high)
	}
	return c
}

func (p peerRules) straggler(g *GPU) *claim {
	peers := p.peersOf[g]
	w := g.facts.work
	if peers == nil || w == nil || w.samples < leastSamples {
		return nil
	}
	if peers.utilization-w.utilization() < max(stragglerGap, stragglerNoise*w.noise) {
		return nil
	}
	at := g.Offset + w.start
	return &claim{
		severity: Warning,
		at:       at,
		weight:   -w.utilization(),
		brief:    "lagged behind the job's other cards",
		detail: fmt.Sprintf("lagged behind the job's other cards: %.0f%% utilised against %.0f%%, %s",
			w.utilization(), peers.utilization, p.from(at)),
		advice: "The others probably wait for such a straggler: check its input, its CPU binding and its share of the work.",
	}
}

// gaveMemoryBack also holds on a card that is never empty or quite at rest, such as a desktop's.
func (g *GPU) gaveMemoryBack() bool {
	first := float64(g.Timeline[0].UsedLow)
	last := float64(g.Timeline[len(g.Timeline)-1].UsedLow)
	return g.facts.stall.Released || last < first+noticeableMemory && last < g.facts.work.peak.Value/2
}

func (p peerRules) idleTail(g *GPU) *claim {
	w := g.facts.work
	if w == nil || p.hang != nil && p.hang.cards[g] || p.stoppedEarly(g) != nil {
		return nil
	}
	tail := g.facts.observed - w.startUp - w.observed - w.vacant
	if tail < max(idleTailSeconds, 2*g.facts.interval) || tail < min(idleTailShare*p.length, idleTailAlways) {
		return nil
	}
	at := g.Offset + w.end
	c := &claim{
		severity: Warning,
		at:       at,
		weight:   tail,
		brief:    "sat idle at the end",
		detail:   fmt.Sprintf("sat idle for %s %s, %.0f%% of the run", p.timeText(tail), p.from(at), 100*tail/p.length),
		advice:   "Release the card when the work ends, or move what follows to a job without one.",
	}
	switch {
	case g.gaveMemoryBack() && !g.log.FollowsJob && !g.Rank.Known:
		c.severity = Note
		c.advice = "The memory had been given back, so the log probably just outlasted the job."
	case p.Outcome == Failed:
		c.advice = "The job may have been stuck: look at its own output from that time."
	}
	return c
}
