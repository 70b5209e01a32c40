package smilog

import (
	"slices"
	"time"
)

// No loop comes round to one card this fast.
const minInterval = 2 * time.Millisecond

// byRhythm looks for bursts of equal size. With bursts but no proof, it returns their size alone.
func byRhythm(rows []rowPreview) (split *splitter, suspected int) {
	if len(rows) < 2 || rows[0].time.IsZero() {
		return nil, 0
	}
	gaps := make([]time.Duration, len(rows)-1)
	for i := range gaps {
		gaps[i] = gap(&rows[i], &rows[i+1])
	}
	slices.Sort(gaps)
	step := resolution(rows)
	if step < time.Second && gaps[len(gaps)-1] < minInterval && len(rows) <= maxUnnamedCards {
		return &splitter{cards: len(rows)}, 0 // a single round
	}
	// Each jump in the sorted gaps may part those within a round from those between rounds.
	longestWithin := max(maxCardGap, min(step, time.Second))
	best := regular
	for i := 1; i < len(gaps) && gaps[i-1] <= longestWithin; i++ {
		if gaps[i] <= 2*gaps[i-1] {
			continue
		}
		b := bursts{within: gaps[i/2], between: gaps[(i+len(gaps))/2]}
		pause := max(gaps[i-1], b.between/2)
		b.measure(rows, pause)
		switch {
		case b.share < best:
		case b.areClear(step) || takeTurns(rows, b.size):
			best = b.share
			split = &splitter{cards: b.size, pause: pause}
		case b.within == 0 && step == time.Second:
			suspected = b.size
		}
	}
	return split, suspected
}

// bursts describes rows that come in groups.
type bursts struct {
	within, between time.Duration // the usual gaps
	size, count     int           // the usual size, and how many have it
	share           float64       // of all; 0 if the groups cannot be rounds of cards
}

// measure cuts the rows at the pauses. A short first or last burst does not count, since a log is
// cut anywhere.
func (b *bursts) measure(rows []rowPreview, pause time.Duration) {
	sizes := sizesOf(cutRounds(rows, func(before, row *rowPreview) bool { return gap(before, row) > pause }))
	b.size, b.count = mode(sizes)
	coversRows := float64(b.size*b.count) >= regular*float64(len(rows)-2*b.size)
	if b.size < 2 || b.size > maxUnnamedCards || b.count < 2 || !coversRows {
		return
	}
	all := len(sizes)
	if sizes[0] < b.size {
		all--
	}
	if sizes[len(sizes)-1] < b.size {
		all--
	}
	b.share = float64(b.count) / float64(all)
}

// areClear reports whether timing alone rules out one card that is sampled fast, with hiccups.
func (b *bursts) areClear(step time.Duration) bool {
	switch {
	case step > minInterval:
		return b.within == 0 && b.between > step // else the stamps may be coarser than the sampling
	case b.within <= minInterval:
		return b.between >= 4*minInterval
	case b.count >= 8 && b.share >= 0.9:
		return b.between >= 5*b.within
	}
	return b.count >= 3 && b.between >= 20*b.within
}

// resolution returns the finest step that the stamps are written to.
func resolution(rows []rowPreview) time.Duration {
	for _, step := range [...]time.Duration{time.Minute, time.Second, time.Second / 10} {
		if !slices.ContainsFunc(rows, func(row rowPreview) bool { return !row.time.Truncate(step).Equal(row.time) }) {
			return step
		}
	}
	return time.Millisecond
}

// takeTurns reports whether a row is much more like the one a round before than like its neighbour.
func takeTurns(rows []rowPreview, size int) bool {
	return 2*meanChange(rows, size, memoryOf) < meanChange(rows, 1, memoryOf) ||
		2*meanChange(rows, size, loadOf) < meanChange(rows, 1, loadOf)
}
