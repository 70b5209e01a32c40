package cardstatus

import (
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
)

const (
	// mostStretches bounds a card's memory. Only the two ends of a log can be outside its work, so
	// stretches beyond this number are merged in the middle.
	mostStretches = 64
	// In a log that is idle for this percentage, it takes clear work to give another verdict.
	mostlyIdle = 80
)

// stretch is what a card and its host did over some samples in a row.
type stretch struct {
	samples  summary.SampleRange
	start    float64 // seconds
	verdict  verdict.Verdict
	totals   verdict.Totals
	readings verdict.Sum
	host     hostcause.Means
}

func (st *stretch) add(row *timedSample, basis verdict.Basis) {
	readings := verdict.Read(&row.Sample, basis)
	st.readings.Add(&readings, 1)
	st.host.Add(&row.Sample, 1)
	st.samples.End = row.number + 1
}

// absorb takes over the stretch that follows.
func (st *stretch) absorb(next *stretch) {
	if st.samples.Len() == 0 {
		st.samples.First = next.samples.First
		st.start = next.start
	}
	if st.verdict == verdict.Idle {
		st.verdict = next.verdict
	}
	st.samples.End = next.samples.End
	st.totals.Merge(&next.totals)
	st.readings.Merge(&next.readings)
	st.host.Merge(&next.host)
}

// isUnread reports a stretch in which the card gave no sign of work or rest.
func (st *stretch) isUnread() bool {
	mean := st.readings.Mean()
	return st.verdict == verdict.Unknown && !mean.Get(verdict.Utilization).Known && !mean.Get(verdict.Engine).Known
}

// liesIn reports whether the stretch and the work share at least half of the shorter of the two.
func (st *stretch) liesIn(work summary.SampleRange) bool {
	shared := min(st.samples.End, work.End) - max(st.samples.First, work.First)
	return 2*shared >= min(st.samples.Len(), work.Len())
}

// timeline keeps a card's log as a stretch for each change of verdict, since where the work begins
// and ends is known only once the whole log has been read.
type timeline struct{ stretches []stretch }

// add takes a span with its rows. Those of a start or a stop go with the pause beside them, so that
// their readings count only if the work goes on beyond it.
func (t *timeline) add(span *verdict.Span, rows []timedSample) {
	counted := false
	for i := range rows {
		row := &rows[i]
		judged := span.Judged(row.seconds)
		v := verdict.Idle
		if judged {
			v = span.Verdict
		}
		current := t.open(v, row)
		current.add(row, span.Basis)
		if !counted && (judged || i == len(rows)-1) {
			current.totals.Add(span)
			counted = true
		}
	}
}

// open returns the stretch for a row under a verdict.
func (t *timeline) open(v verdict.Verdict, row *timedSample) *stretch {
	if n := len(t.stretches); n > 0 && t.stretches[n-1].verdict == v {
		return &t.stretches[n-1]
	}
	if len(t.stretches) == mostStretches {
		const middle = mostStretches / 2
		t.stretches[middle].absorb(&t.stretches[middle+1])
		t.stretches = slices.Delete(t.stretches, middle+1, middle+2)
	}
	t.stretches = append(t.stretches, stretch{samples: summary.SampleRange{First: row.number}, start: row.seconds, verdict: v})
	return &t.stretches[len(t.stretches)-1]
}

// dividedRun is a card's log, with its work told from the rest.
type dividedRun struct {
	work        stretch
	located     *summary.LocatedWork // nil if none was
	whole       verdict.Totals       // with all that is outside the work as idle
	unread      verdict.Totals       // the time outside the work that has no readings, which whole leaves out
	busyStartUp bool                 // the card was active before its work
}

// divide takes all of a card's activity for its work if none was located, and then none of its pauses.
func (t *timeline) divide(work *summary.LocatedWork) dividedRun {
	located := work != nil
	first, last := len(t.stretches), -1
	for i := range t.stretches {
		if st := &t.stretches[i]; st.verdict != verdict.Idle && (!located || st.liesIn(work.SampleRange)) {
			first = min(first, i)
			last = i
		}
	}
	run := dividedRun{located: work}
	for i := range t.stretches {
		st := &t.stretches[i]
		active := st.verdict != verdict.Idle
		outside := i < first || i > last
		switch {
		case outside && st.isUnread():
			run.unread.Merge(&st.totals)
			continue
		case outside:
			run.busyStartUp = run.busyStartUp || active && i < first
			st.totals.CountAsIdle()
		case active || located:
			run.work.absorb(st)
		}
		run.whole.Merge(&st.totals)
	}
	return run
}

// shares divides all the time, in which what was not read stays unknown.
func (run *dividedRun) shares() []verdict.Share {
	tally, _ := run.whole.Tally()
	unread, _ := run.unread.Tally()
	for v, samples := range unread {
		tally[v] += samples
	}
	return tally.Shares()
}

// overall is the mean of the work with its pauses, at the utilisation that `gpu analyze` gives it.
func (run *dividedRun) overall() verdict.Readings {
	mean := run.work.readings.Mean()
	if run.located != nil {
		mean.ScaleActivityTo(run.located.Utilization)
	}
	return mean
}

// mainVerdict is the commonest one of the work, other than idle.
func (run *dividedRun) mainVerdict(t *verdict.Thresholds) verdict.Verdict {
	whole, _ := run.whole.Tally()
	if len(whole) == 0 {
		return verdict.Unknown
	}
	shares := slices.DeleteFunc(whole.Shares(), func(s verdict.Share) bool { return s.Verdict == verdict.Idle })
	if len(shares) == 0 {
		return verdict.Idle
	}
	main := shares[0].Verdict
	// Brief or faint activity, as when a model is loaded or a desktop is drawn, starves nothing.
	slight := run.located == nil
	if !slight && main == verdict.Starved {
		slight = run.located.Len() < verdict.TrailSeconds || run.located.Utilization < t.Idle
	}
	if slight && whole.Percent(verdict.Idle) >= mostlyIdle {
		return verdict.Idle
	}
	return main
}
