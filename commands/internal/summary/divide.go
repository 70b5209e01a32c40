package summary

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// material is what one run is made of.
type material struct {
	logs  []*recording // the earliest first
	cards []*GPU
}

// divide makes a run of each job, where logs of the machine show one job after another.
func divide(all material) []material {
	if !showsSeveralJobs(all.cards) {
		return []material{all}
	}
	var declared []*GPU
	var stays []*GPU
	for _, g := range all.cards {
		if g.facts.followsNoJob {
			stays = append(stays, g.staysToReport()...)
		} else {
			declared = append(declared, g)
		}
	}
	var runs []material
	if len(declared) > 0 {
		runs = append(runs, material{logsOf(declared), declared})
	}
	for _, job := range groupStays(stays) {
		sortCards(job)
		cutLogs(job)
		runs = append(runs, material{logsOf(job), job})
	}
	if len(runs) == 0 {
		return []material{all}
	}
	return runs
}

// logsOf returns the cards' logs, the earliest first.
func logsOf(cards []*GPU) (logs []*recording) {
	seen := map[*recording]bool{}
	for _, g := range cards {
		if !seen[g.log] {
			seen[g.log] = true
			logs = append(logs, g.log)
		}
	}
	slices.SortStableFunc(logs, func(a, b *recording) int { return a.start.Compare(b.start) })
	return logs
}

// showsSeveralJobs reports whether some job had left its card before another came.
func showsSeveralJobs(cards []*GPU) bool {
	var firstLeft, lastCame time.Time
	for _, g := range cards {
		if len(g.stays) > 0 {
			return true
		}
		h := g.facts.held
		if h == nil || g.facts.work == nil || h.to-h.from < briefSeconds {
			continue
		}
		if left := g.timeAt(h.to); h.left && (firstLeft.IsZero() || left.Before(firstLeft)) {
			firstLeft = left
		}
		if came := g.timeAt(h.from); came.After(lastCame) {
			lastCame = came
		}
	}
	return !firstLeft.IsZero() && !lastCame.Before(firstLeft)
}

func (g *GPU) timeAt(seconds float64) time.Time { return g.facts.start.Add(duration(seconds)) }

// staysToReport leaves out an empty card, and a process that only looked in, unless the card is faulty.
func (g *GPU) staysToReport() (cards []*GPU) {
	stays := g.stays
	if len(stays) == 0 {
		stays = []stay{{g.facts, g.Timeline}}
	}
	for _, s := range stays {
		f := &s.facts
		hadJob := f.held != nil && (f.work != nil || f.held.to-f.held.from >= briefSeconds)
		isFaulty := f.health.hardwareLasted || f.health.unreadable.samples >= faultSamples
		if hadJob || isFaulty {
			cards = append(cards, g.during(s))
		}
	}
	return cards
}

// groupStays sorts stays into jobs, the earliest first.
func groupStays(stays []*GPU) (jobs [][]*GPU) {
	slices.SortStableFunc(stays, func(a, b *GPU) int { return a.timeAt(a.facts.from).Compare(b.timeAt(b.facts.from)) })
	var running []int // positions in jobs
	for _, g := range stays {
		came := g.timeAt(g.facts.from)
		running = slices.DeleteFunc(running, func(job int) bool {
			return !slices.ContainsFunc(jobs[job], func(other *GPU) bool { return other.timeAt(other.facts.length).After(came) })
		})
		at := slices.IndexFunc(running, func(job int) bool { return isSameJob(jobs[job][0], g) })
		if at >= 0 {
			jobs[running[at]] = append(jobs[running[at]], g)
			continue
		}
		running = append(running, len(jobs))
		jobs = append(jobs, []*GPU{g})
	}
	return jobs
}

// isSameJob reports two stays that began together or ended together. Of those that were there when
// the log began, only the memory can tell.
func isSameJob(a, b *GPU) bool {
	first, second := a.facts.held, b.facts.held
	if first == nil || second == nil || a.whole == b.whole {
		return false
	}
	together := func(inFirst, inSecond float64) bool {
		return a.timeAt(inFirst).Sub(b.timeAt(inSecond)).Abs().Seconds() <= max(launchSeconds, 2*a.facts.interval)
	}
	switch {
	case !a.wasFreeFor(b) || !b.wasFreeFor(a):
		return false
	case first.left && second.left && together(first.to, second.to):
		return true
	case !together(first.from, second.from):
		return false
	case first.arrived && second.arrived:
		return true
	}
	return max(first.used.high(), second.used.high()) <= sameMemory*min(first.used.high(), second.used.high())
}

// wasFreeFor reports whether the card had no other job for as long as another stay lasted.
func (g *GPU) wasFreeFor(other *GPU) bool {
	shift := other.facts.start.Sub(g.facts.start).Seconds()
	from := shift + other.facts.held.from
	to := shift + other.facts.held.to
	return from >= g.facts.held.freeFrom-launchSeconds && to <= g.facts.held.freeUntil+launchSeconds
}

// cutLogs gives the cards of a job the part of their logs that is the job's.
func cutLogs(job []*GPU) {
	partOf := map[*recording]*recording{}
	for _, g := range job {
		log := g.log
		start := g.timeAt(g.facts.from)
		if start.Sub(log.start).Seconds() <= launchSeconds {
			start = log.start // the logger was started with the job
		}
		part := partOf[log]
		if part == nil {
			part = &recording{file: log.file, gpus: log.gpus, recorded: log.recorded, timed: true, interval: log.interval, start: start}
			part.UTCOffset = log.UTCOffset
			partOf[log] = part
		}
		if start.Before(part.start) {
			part.start = start
		}
		part.offset = smi.Some(seconds(part.start.Sub(log.start)))
		if end := g.timeAt(g.facts.length); end.After(part.end) {
			part.end = end
			part.sampledTo = end
		}
		if !g.hasLeft() {
			part.end = log.end
			part.sampledTo = log.sampledTo
			part.Exit = log.Exit
			part.Unfinished = log.Unfinished
		}
		g.log = part
	}
}

// hasLeft reports a stay that ends because its job left the card, which was then seen to be empty.
func (g *GPU) hasLeft() bool { return g.whole != nil && g.facts.held != nil && g.facts.held.left }

// publishStay adds one job's figures to its card, which takes the run and the work of its longest job.
func (g *GPU) publishStay() {
	card := g.whole
	if card == nil || !g.Run.Known {
		return
	}
	card.Jobs = append(card.Jobs, Job{Run: g.Run.Value, Work: g.Work, MaxUsed: g.Overall.MaxUsed, AvgPower: g.AvgPower})
	if card.Work != nil && cmp.Or(g.Work, &Work{}).Duration.Value <= card.Work.Duration.Value {
		return
	}
	card.Run = g.Run
	card.facts.work = g.facts.work
	card.publishWork()
}
