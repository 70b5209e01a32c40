package verdict

import "github.com/gpu-toolbox/gpu/smi"

const (
	// A span is the mean of up to this many rows.
	spanRows = WindowSeconds
	// From this many blips, each within the trail's length of the last, they are the work itself.
	leastBlips = 3
	// Rows just before a stop belong to the stop if they show less than this part of the work.
	windDown = 0.5
)

// Span is a few seconds of a run under one verdict.
type Span struct {
	Verdict    Verdict
	Basis      Basis
	Start, End float64  // the times of the first and the last row in the mean
	Samples    int      // those rows, and the rows of a start or stop beside them
	Mean       Readings // of rows that lie wholly within work, or wholly outside it
	Stalled    bool
}

// Judged reports whether the row at a time is in the span's mean, and so not part of a start or stop.
func (s *Span) Judged(seconds float64) bool { return seconds >= s.Start && seconds <= s.End }

// Flags returns the flags that hold in the span.
func (s *Span) Flags() []Flag { return flagsOf(&s.Mean, s.Verdict, s.Stalled) }

// Splitter divides one card's run into spans. The rows at a start or a stop mix work with none, so
// they are never judged, and count towards the work beside them. It allocates nothing per row.
type Splitter struct {
	thresholds Thresholds
	emit       func(*Span)
	source     source
	stalls     stallDetector

	// A working row waits here until the next shows whether the work goes on.
	waiting    timedRow
	hasWaiting bool
	next       timedRow

	// The rows of the coming span are all idle or all working, and on one basis.
	rows     [spanRows]Readings
	times    [spanRows]float64
	count    int
	edgeRows int // working rows that are not judged, and not yet counted
	settled  bool

	blips    int
	lastBlip float64
	sawWork  bool
	span     Span
}

type timedRow struct {
	Readings
	seconds float64
}

// NewSplitter returns a splitter that calls emit with each span, in order and a few rows late. The
// span is valid only during the call.
func NewSplitter(t Thresholds, emit func(*Span)) *Splitter {
	return &Splitter{thresholds: t, emit: emit}
}

// Add takes the card's next sample, with its time in seconds on any clock. It returns false
// for a sample that comes too soon after the last, which no span will count.
func (sp *Splitter) Add(s *smi.Sample, seconds float64) bool {
	step, due := sp.source.takes(seconds)
	if !due {
		return false
	}
	row := &sp.next
	row.seconds = seconds
	sp.source.read(s, &row.Readings, &sp.thresholds)
	sp.stalls.add(&row.Readings, step, &sp.thresholds)

	switch {
	case isIdle(&row.Readings, &sp.thresholds):
		sp.endWork()
		sp.addRow(row)
		return true
	case !sp.hasWaiting:
		sp.closeSpan()
		// Plain readings cover at most a second, so far from the row before they are of whole work.
		sp.settled = step >= WindowSeconds && !row.has(anyCounter)
	case !sp.settled && (sp.edgeRows == 0 || rises(&sp.waiting.Readings, &row.Readings)):
		sp.edgeRows++
	default:
		sp.settled = true
		sp.addRow(&sp.waiting)
	}
	sp.waiting = *row
	sp.hasWaiting = true
	return true
}

// Flush gives the last spans, at the end of a log or before a gap in it.
func (sp *Splitter) Flush() {
	if sp.hasWaiting && sp.waitingIsBestRow() {
		sp.closeSpan()
		sp.settled = true
	}
	sp.endWork()
	sp.closeSpan()
}

// waitingIsBestRow holds for a snapshot, and for a log that ends as the work or its counters begin.
func (sp *Splitter) waitingIsBestRow() bool {
	if sp.count == 0 {
		return !sp.sawWork
	}
	return sp.waiting.has(anyCounter) && !sp.rows[0].has(anyCounter)
}

// Stuck reports whether the latest counters were left out for reading 0 under load.
func (sp *Splitter) Stuck() bool { return sp.source.stuck }

func (sp *Splitter) endWork() {
	if !sp.hasWaiting {
		return
	}
	switch {
	case sp.count > 0:
		sp.edgeRows++
		sp.dropWindDown()
	case sp.settled:
		sp.addRow(&sp.waiting)
	default:
		sp.emitBlip()
	}
	sp.closeSpan()
	sp.hasWaiting = false
	sp.settled = false
}

// dropWindDown counts the last few rows of some work as its stop, if they are far below its level.
func (sp *Splitter) dropWindDown() {
	previous := &sp.span
	usual := sp.rows[0].level()
	if previous.Verdict != Idle {
		usual = max(usual, previous.Mean.level())
	}
	for sp.count > 0 && sp.rows[sp.count-1].level() < windDown*usual {
		sp.count--
		sp.edgeRows++
	}
	if sp.count == 0 {
		sp.emitSpan(previous.Verdict, &previous.Mean, previous.End, previous.End, 0)
	}
}

// emitBlip deals with work that was over too soon to have a whole row. Now and then that is noise,
// such as weights being loaded. Again and again, it is a card that waits most of the time.
func (sp *Splitter) emitBlip() {
	row := &sp.waiting
	if row.seconds-sp.lastBlip > TrailSeconds {
		sp.blips = 0
	}
	sp.blips++
	sp.lastBlip = row.seconds
	v := Idle
	if sp.blips >= leastBlips {
		v = Starved
	}
	if !row.has(row.kernelSignal()) {
		v = Unknown // the row shows no work, only that the card was not seen to be idle
	}
	sp.emitSpan(v, &row.Readings, row.seconds, row.seconds, 1)
}

func (sp *Splitter) addRow(row *timedRow) {
	if sp.count == spanRows || sp.count > 0 && row.has(anyCounter) != sp.rows[0].has(anyCounter) {
		sp.closeSpan()
	}
	sp.rows[sp.count] = row.Readings
	sp.times[sp.count] = row.seconds
	sp.count++
}

func (sp *Splitter) closeSpan() {
	rows := sp.rows[:sp.count]
	if len(rows) == 0 {
		return
	}
	sp.count = 0
	mean := meanOf(rows)
	v := judge(&mean, &sp.thresholds)
	sp.sawWork = sp.sawWork || v != Idle
	if v == sp.span.Verdict || sp.describesSome(v, rows) {
		sp.emitSpan(v, &mean, sp.times[0], sp.times[len(rows)-1], len(rows))
		return
	}
	// The work changed its kind within these rows, and their mean is of neither kind.
	for i := range rows {
		sp.emitSpan(judge(&rows[i], &sp.thresholds), &rows[i], sp.times[i], sp.times[i], 1)
	}
}

func (sp *Splitter) describesSome(v Verdict, rows []Readings) bool {
	for i := range rows {
		if judge(&rows[i], &sp.thresholds) == v {
			return true
		}
	}
	return false
}

func (sp *Splitter) emitSpan(v Verdict, mean *Readings, start, end float64, rows int) {
	sp.span = Span{
		Verdict: v, Basis: mean.Basis(), Start: start, End: end,
		Samples: rows + sp.edgeRows, Mean: *mean, Stalled: sp.stalls.stalled(),
	}
	sp.edgeRows = 0
	sp.emit(&sp.span)
}
