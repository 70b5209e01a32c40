package summary

import (
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/hang"
)

// A log of the whole machine can show one job after another on a card. This file follows each job's
// stay on the card, and divide.go makes runs of the stays.

// stay is what a card did from the arrival of one job until that of the next.
type stay struct {
	facts    facts
	timeline []Point
}

// occupancy follows whether any process is on a card.
type occupancy struct {
	empty bool
	// When the card was last taken, and last left.
	taken, left moment
	usedAsLeft  float64
	stallAsLeft hang.Status
}

// moment is a sample's position and time.
type moment struct {
	sample int
	at     float64
}

// followOccupancy is called before a sample that may show that a job has come or gone.
func (c *card) followOccupancy(used float64, afterGap bool) {
	if afterGap && c.startsAfresh(used) {
		c.changeOccupancy(0) // the job left unseen, and its logger was started again with the next
	}
	if (used < noticeableMemory) != c.occupancy.empty {
		c.changeOccupancy(used)
	}
}

// changeOccupancy is called before the sample in which the card became empty, or ceased to be.
func (c *card) changeOccupancy(used float64) {
	o := &c.occupancy
	o.empty = !o.empty
	now := moment{c.samples, c.at}
	if o.empty {
		o.left = now
		o.usedAsLeft = c.previous.used.Value
		o.stallAsLeft = c.activity.Final()
		return
	}
	if c.hadWholeJob() && !o.wasBadReading(now, used) {
		c.endStay()
	}
	o.taken = now
}

// startsAfresh reports a card that holds little more than a CUDA context, where it had held far more.
func (c *card) startsAfresh(used float64) bool {
	const context = 1024 // MiB
	if c.occupancy.empty || used > context {
		return false
	}
	return slices.ContainsFunc(c.timeline.spans, func(s span) bool { return used < vacantShare*s.used.high() })
}

// hadWholeJob reports whether what has left the card was a job of its own. Anything briefer is a
// probe or a step of start-up, and stays with what follows.
func (c *card) hadWholeJob() bool {
	o := &c.occupancy
	if !c.followsNoJob || !c.isTimed() || c.interval() > sparseInterval {
		return false
	}
	lasted := o.left.sample-o.taken.sample >= leastSamples && o.left.at-o.taken.at >= briefSeconds
	return lasted && o.stallAsLeft.HasWorked()
}

// wasBadReading reports one empty sample, after which the same memory is in use as before.
func (o *occupancy) wasBadReading(now moment, used float64) bool {
	return now.sample == o.left.sample+1 && math.Abs(used-o.usedAsLeft) < noticeableMemory
}

// endStay sums up the job that has left, and lets the next one be judged by itself.
func (c *card) endStay() {
	const usualCards = 8 // their number is not known until the log has ended
	finder := workFinder{holder: somebody, production: c.phases.firstProductionSample()}
	f := c.measure(finder, c.occupancy.stallAsLeft)
	if f.held != nil {
		f.held.left = true // its last span may not show that
	}
	points := pointsOf(c.timeline.spans, pointsFor(c.sources*usualCards*(len(c.stays)+1)))
	c.stays = append(c.stays, stay{f, points})

	c.timeline = timeline{small: c.timeline.small, firstSample: c.samples, spans: c.timeline.spans[:0]}
	c.activity = hang.Card{}
	c.pause = pause{}
	c.health = health{}
	c.gaps = gaps{}
	c.splitter = nil
}

// held is the part of a stay in which the job was on the card.
type held struct {
	from, to      float64
	before, after float64 // the time with readings outside it
	// The card had no other job from freeFrom until freeUntil.
	freeFrom, freeUntil float64
	// arrived and left are false if the job was there when the log began, or when it ended.
	arrived, left bool

	used, utilization stat
	power             weighted
	stall             hang.Status // as the job left
}

func (s *span) isEmpty() bool { return s.used.n > 0 && s.used.high() < noticeableMemory }

// findHeld returns nil if nothing was ever on the card. The work may be nil.
func findHeld(spans []span, w *work) *held {
	first, last := -1, -1
	emptied := false
	for i := range spans {
		s := &spans[i]
		isWork := w != nil && s.end() > w.start && s.at < w.end
		switch {
		case s.samples == 0:
		case s.isEmpty() && !isWork:
			emptied = true
		default:
			// What came and went before the work was not this job.
			if first < 0 || emptied && w != nil && s.at <= w.start {
				first = i
			}
			last = i
			emptied = false
		}
	}
	if first < 0 {
		return nil
	}
	h := &held{
		from:      spans[first].at,
		to:        spans[last].end(),
		freeUntil: math.Inf(1),
		arrived:   spans[first].first > 0,
		left:      emptied,
	}
	for i := range spans {
		s := &spans[i]
		switch {
		case i < first:
			h.before += s.observed()
		case i > last:
			h.after += s.observed()
		default:
			h.used.merge(&s.used)
			h.utilization.merge(&s.utilization)
			h.power.merge(s.power)
		}
	}
	return h
}

// during returns the card as it was while one job was on it. Its times still count from the
// card's first sample.
func (g *GPU) during(s stay) *GPU {
	part := *g
	part.whole = g
	part.stays = nil
	part.facts = s.facts
	part.Timeline = s.timeline
	part.MaxTemperature = s.facts.health.temperature

	f := &part.facts
	h := f.held
	if h == nil {
		return &part
	}
	f.from = h.from
	f.length = h.to
	f.observed -= h.before + h.after
	f.work = f.work.withoutStartUp(h.before)
	f.beforeHang = f.beforeHang.withoutStartUp(h.before)
	if h.left {
		f.stall = h.stall
	}
	if at := f.gaps.longestAt; at < h.from || at+f.gaps.longest > h.to {
		f.gaps = gaps{}
	}
	part.Timeline = pointsBetween(s.timeline, h.from, h.to)
	part.Overall = Stats{
		MaxUsed:        inBytes(h.used.highest()),
		AvgUtilization: h.utilization.mean(),
		MaxUtilization: h.utilization.highest(),
	}
	part.AvgPower = h.power.mean()
	part.Energy = figureIf(h.power.weight > 0, h.power.sum)
	return &part
}

func (w *work) withoutStartUp(seconds float64) *work {
	if w == nil {
		return nil
	}
	shorter := *w
	shorter.startUp = max(w.startUp-seconds, 0)
	return &shorter
}

func pointsBetween(points []Point, from, to float64) (inside []Point) {
	for _, p := range points {
		end := min(p.At+p.Seconds, float32(to))
		p.At = max(p.At, float32(from))
		p.Seconds = end - p.At
		if p.Seconds > 0 {
			inside = append(inside, p)
		}
	}
	return inside
}
