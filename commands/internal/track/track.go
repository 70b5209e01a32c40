// Package track keeps one card's readings over time, from a log or live. It has the only clock, the
// only rule for a gap and the only classifier of samples. Whatever gpu says of a run is a function of
// its tracks.
package track

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// narrowest is the seconds of the shortest ordinary cell. It gives a cell to each sample of a
// logger that asks once a second, whose steps are uneven.
const narrowest = 0.8

// dust is the seconds by which sums of times can be off.
const dust = 1e-6

// Options say how a track keeps its size in bounds.
type Options struct {
	// Bytes is about the most that the cells may take. Beyond it they grow coarser.
	Bytes int
	// Keep, unless it is 0, makes a live track: it drops what is older than so many samples, and its
	// latest cells stay fine.
	Keep int
	// Paced means that the sampler never changes its interval, so that a longer step is a gap.
	Paced bool
}

// Track is one card's readings, as cells that follow each other without holes. Its time starts at 0
// with its first sample, and a sample stands for the time until the next.
type Track struct {
	Options

	clock      clock
	delayed    *smi.Sample // its time jumped, and the next sample will tell why
	classifier classifier
	first      firstSample
	samples    int

	columns *columns
	layout  layout
	cells   []Cell
	// The samples after the cells: first some of mixed states, then the latest, which are all in one.
	mixed, streak openCell
	state         State
	continued     bool    // the streak goes on from the last cell
	closedTo      float64 // where the cells end
	width         float64 // of the next cell

	all []Cell // the cells with the open ones, until the next sample
}

// New returns an empty track.
func New(o Options) *Track {
	return &Track{Options: o, width: narrowest, clock: clock{setInterval: o.Paced}}
}

// Add takes the card's next sample. It runs for every row of every log, so it only adds up.
func (t *Track) Add(s *smi.Sample) {
	if s.Time.IsZero() {
		t.settle()
		t.take(s, t.clock.skip())
		return
	}
	now := s.Time.UnixNano()
	if t.delayed != nil {
		t.take(t.delayed, t.clock.jump(t.delayed.Time.UnixNano(), now))
		t.delayed = nil
	}
	switch {
	case !t.clock.started:
		t.clock.start(now)
		t.take(s, tick{})
	case t.clock.isOrdinary(now):
		t.take(s, t.clock.advance(time.Duration(now-t.clock.last), now))
	default:
		t.delayed = new(*s)
	}
}

// settle takes a delayed sample that no timed one will follow.
func (t *Track) settle() {
	if t.delayed != nil {
		t.take(t.delayed, t.clock.jumpAtEnd(t.delayed.Time.UnixNano()))
		t.delayed = nil
	}
}

func (t *Track) take(s *smi.Sample, tick tick) {
	t.all = nil
	observed := 0.0
	switch {
	case t.samples == 0:
		t.learnLayout(s)
	case tick.gap:
		t.passGap(seconds(tick.step))
	default:
		observed = seconds(tick.step)
		t.hold(observed)
	}
	t.streak.joules += t.first.add(s, t.clock.elapsed, observed, tick.untimed)

	state, busy := t.classifier.classify(s)
	if state != t.state || t.mixed.seconds+t.streak.seconds >= t.width {
		t.turnTo(state)
	}
	if s.Known() != t.layout.known {
		t.learnLayout(s)
	}
	t.addReadings(s, busy)
	t.streak.samples++
	t.samples++
}

// hold lets the latest sample stand for some seconds.
func (t *Track) hold(seconds float64) {
	t.streak.seconds += seconds
	t.streak.in[t.state] += seconds
}

// passGap lets the latest sample stand for an ordinary step, and leaves the rest unobserved.
func (t *Track) passGap(length float64) {
	held := min(seconds(t.clock.step), length)
	t.hold(held)
	t.closeCells()
	gap := Cell{Window: Window{t.closedTo, t.closedTo + length - held}, columns: t.columns}
	gap.In[Unobserved] = gap.Seconds()
	t.push(gap)
}

// turnTo ends the streak. A long one gets cells of its own, so that the start of work or of a hang
// stays exact to the sample however long the log is.
func (t *Track) turnTo(next State) {
	if long := t.streak.seconds >= t.width/4; long || t.continued {
		t.closeCells()
		t.continued = next == t.state
	} else {
		t.mixed.take(&t.streak)
		if t.mixed.seconds >= t.width {
			t.closeCells()
		}
	}
	if t.state.IsActive() && (next == Holding || next == Empty) {
		t.streak.rests++
	}
	t.state = next
}

func (t *Track) closeCells() {
	for _, open := range [...]*openCell{&t.mixed, &t.streak} {
		if open.samples > 0 {
			t.push(open.cell(t.closedTo, open.seconds, t.columns))
			open.reset()
		}
	}
	t.continued = false
}

func (t *Track) push(c Cell) {
	if len(t.cells) >= t.mostCells() {
		t.makeRoom()
	}
	t.cells = append(t.cells, c)
	t.closedTo = c.To
}

// Cells returns the whole track. Its last sample has no time after it, and counts only in the
// readings. The result is valid until the next sample.
func (t *Track) Cells() []Cell {
	if t.all != nil || t.samples == 0 {
		return t.all
	}
	t.all = t.cells
	from := t.closedTo
	if t.mixed.samples > 0 {
		t.all = append(t.all, t.mixed.cell(from, t.mixed.seconds, t.columns))
		from += t.mixed.seconds
	}
	t.all = append(t.all, t.streak.cell(from, t.streak.seconds+t.Interval(), t.columns))
	return t.all
}

// Finish ends the track, and returns its first-sample figures. It takes no samples after that.
func (t *Track) Finish() FirstSample {
	t.settle()
	if !t.IsTimed() {
		t.hold(1)
	}
	t.all = slices.Clone(t.Cells()) // without the spare room
	t.cells = nil
	t.mixed = openCell{}
	t.streak = openCell{}
	figures := t.first.finish(&t.clock)
	t.first = firstSample{}
	return figures
}

// MoveBy shifts a finished track in time, to put it on one axis with others.
func (t *Track) MoveBy(seconds float64) {
	for i := range t.all {
		t.all[i].From += seconds
		t.all[i].To += seconds
	}
}

// Span is from the first cell to the last sample.
func (t *Track) Span() Window {
	cells := t.Cells()
	if len(cells) == 0 {
		return Window{}
	}
	return Window{cells[0].From, cells[len(cells)-1].To}
}

// Last is the window whose samples stand for the latest seconds. It reaches just past the last sample.
func (t *Track) Last(seconds float64) Window {
	span := t.Span()
	return Window{max(span.To-max(seconds-t.Interval(), 0), span.From), span.To + 2*dust}
}

// Whole sums up every sample.
func (t *Track) Whole() Cell {
	whole := t.Sum(t.Last(math.Inf(1)))
	whole.Window = t.Span()
	return whole
}

// Latest is the state of the latest sample.
func (t *Track) Latest() State { return t.state }

// Between returns the cells that reach into a window.
func (t *Track) Between(w Window) []Cell {
	cells := t.Cells()
	first := sort.Search(len(cells), func(i int) bool { return cells[i].To > w.From+dust || cells[i].From >= w.From-dust })
	end := sort.Search(len(cells), func(i int) bool { return cells[i].From >= w.To-dust && cells[i].To > w.To+dust })
	return cells[first:max(first, end)]
}

// Sum merges a window into one cell. What the track does not reach is unobserved.
func (t *Track) Sum(w Window) Cell {
	sum := Cell{Window: w, columns: t.columns}
	span := t.Span().Within(w)
	sum.In[Unobserved] = span.From - w.From + w.To - span.To
	// The cards of one round are read some milliseconds apart. So that a window which was found on one
	// has the same samples of another, such a sliver counts only as time.
	sliver := t.Interval() / 5
	cells := t.Between(w)
	for i := range cells {
		cell := &cells[i]
		overlap := cell.Within(w).Seconds()
		share := 1.0
		if overlap < cell.Seconds() {
			share = overlap / cell.Seconds()
		}
		sum.addTime(cell, share)
		if cell.Seconds() == 0 && cell.To > w.To-dust && w.Seconds() > 0 {
			share = 1e-12 // the last sample, at the very end: it counts for the extremes alone
		}
		if overlap >= min(sliver, cell.Seconds()/2, w.Seconds()/2) {
			sum.addReadings(cell, share)
		}
	}
	return sum
}

// Stretches sums up each longest series of cells in a window that pass a test.
func (t *Track) Stretches(w Window, passes func(*Cell) bool) (stretches []Cell) {
	cells := t.Between(w)
	for i := 0; i < len(cells); i++ {
		first := i
		for i < len(cells) && cells[i].Seconds() > 0 && passes(&cells[i]) {
			i++
		}
		if i > first {
			stretches = append(stretches, t.Sum(Window{cells[first].From, cells[i-1].To}.Within(w)))
		}
	}
	return stretches
}

// RestingPower is the least that the card drew while it rested and was not empty. It is 0 until the
// card has rested for some samples, since power takes those to fall.
func (t *Track) RestingPower() float64 {
	if t.classifier.restSamples < 3 {
		return 0
	}
	return t.classifier.restWatts
}

// Samples is how many the track has taken.
func (t *Track) Samples() int { return t.samples }

// IsTimed reports whether most samples had a time.
func (t *Track) IsTimed() bool { return 2*t.clock.samples > t.samples }

// Start is the time of the first sample, if the track is timed.
func (t *Track) Start() time.Time { return time.Unix(0, t.clock.first).UTC() }

// End is the time that the last sample shows, which a clock that was set back makes earlier.
func (t *Track) End() time.Time { return time.Unix(0, t.clock.last).UTC() }

// Interval is the usual seconds between samples.
func (t *Track) Interval() float64 {
	if !t.IsTimed() {
		return 1
	}
	return t.clock.interval()
}

// ClockFaults counts what was wrong with a track's times.
type ClockFaults struct{ StepsBack, NewCalendars, Strays int }

// ClockFaults is complete once the track is finished.
func (t *Track) ClockFaults() ClockFaults {
	return ClockFaults{t.clock.stepsBack, t.clock.newCalendars, t.clock.strays}
}
