package usage

import (
	"slices"
	"time"
)

const (
	// neighbours is how many samples on each side tell what a usual step is, so that a log may
	// change its interval. It is also how far out of order a sample may come.
	neighbours = 8
	// usualRank picks the usual step among the neighbours' steps. It lies above the median because
	// two writers on one host make short and long steps by turns.
	usualRank = 0.75
	// sameRound is how close together several crontab lines on one host write their samples. Such
	// steps say nothing of the interval, unless the log has hardly any others.
	sameRound = 10 * time.Second
	// gapSteps is how many usual steps make a gap: two missed samples are bridged, three are not.
	gapSteps = 3.5
	// longestLoneStep is for a log of two samples, which has no usual step.
	longestLoneStep = time.Hour
)

// sample is the rows of one host at one time.
type sample struct {
	time time.Time
	rows []Row
	// overtaken counts the samples that came later with an earlier time.
	overtaken int
}

// timeline puts one host's samples in order, and says how long each stands for.
type timeline struct {
	// count receives each sample with the time that it stands for, which is none for the last one
	// and for one before a gap.
	count func(s *sample, length time.Duration)

	waiting   []*sample       // by time; their lengths depend on the samples to come
	pastSteps []time.Duration // the latest last
	counted   time.Time       // of the latest sample that was passed on
	spare     []Row           // the storage of that sample, for the next

	samples, misplaced int
}

func (t *timeline) add(rows []Row) {
	at := rows[0].Time
	position, found := slices.BinarySearchFunc(t.waiting, at, func(s *sample, at time.Time) int { return s.time.Compare(at) })
	if found {
		t.waiting[position].addNew(rows)
		return
	}
	t.samples++
	if !at.After(t.counted) {
		t.misplaced++
		return
	}
	for _, later := range t.waiting[position:] {
		later.overtaken++
	}
	s := &sample{time: at, rows: t.spare[:0]}
	t.spare = nil
	s.addNew(rows)
	t.waiting = slices.Insert(t.waiting, position, s)
	t.dropStray()
	if len(t.waiting) > neighbours+1 {
		t.countFirst()
	}
}

// addNew leaves out the rows that the sample has already, as from a copy of the log or a second writer.
func (s *sample) addNew(rows []Row) {
	for i := range rows {
		if !s.has(&rows[i]) {
			s.rows = append(s.rows, rows[i])
		}
	}
}

func (s *sample) has(row *Row) bool {
	for i := range s.rows {
		if s.rows[i].GPU == row.GPU && s.rows[i].PID == row.PID && s.rows[i].User == row.User {
			return true
		}
	}
	return false
}

// dropStray removes a sample whose time lies far ahead of those that follow it in the log. It
// would stretch a week's report over years.
func (t *timeline) dropStray() {
	last := len(t.waiting) - 1
	if t.waiting[last].overtaken > 2*neighbours {
		t.waiting = t.waiting[:last]
		t.misplaced++
	}
}

func (t *timeline) finish() {
	for len(t.waiting) > 0 {
		t.countFirst()
	}
}

func (t *timeline) countFirst() {
	first := t.waiting[0]
	t.waiting = slices.Delete(t.waiting, 0, 1)
	var length time.Duration
	if len(t.waiting) > 0 {
		step := t.waiting[0].time.Sub(first.time)
		if step <= t.longestStep() {
			length = step
		}
		t.remember(step)
	}
	t.count(first, length)
	t.counted = first.time
	t.spare = first.rows
}

func (t *timeline) remember(step time.Duration) {
	if len(t.pastSteps) == neighbours {
		t.pastSteps = slices.Delete(t.pastSteps, 0, 1)
	}
	t.pastSteps = append(t.pastSteps, step)
}

// longestStep is the longest that the step before the waiting samples may be without being a gap.
func (t *timeline) longestStep() time.Duration {
	steps := append(make([]time.Duration, 0, 2*neighbours), t.pastSteps...)
	for i := 1; i < len(t.waiting); i++ {
		steps = append(steps, t.waiting[i].time.Sub(t.waiting[i-1].time))
	}
	if len(steps) == 0 {
		return longestLoneStep
	}
	slices.Sort(steps)
	short, _ := slices.BinarySearch(steps, sameRound)
	if len(steps)-short > 1 {
		steps = steps[short:]
	}
	usual := steps[int(usualRank*float64(len(steps)-1))]
	return time.Duration(gapSteps * float64(usual))
}
