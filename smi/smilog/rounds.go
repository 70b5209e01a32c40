package smilog

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	maxUnnamedCards = 64
	// nvidia-smi stamps each card's row as it reads the card, which without persistence mode is slow.
	maxCardGap = 250 * time.Millisecond
	// No loop comes round to one card this fast.
	minInterval = 2 * time.Millisecond
	// The share of rounds that must have all their rows.
	regular = 0.6
)

// chooseSplit works out how many cards take turns in rows that name none, and says how it knows.
func chooseSplit(rows []glimpse) (*splitter, string) {
	sp, evidence := byBlocks(rows), "the blocks between headers or date lines"
	suspected := 0
	if sp == nil {
		sp, suspected = byRhythm(rows)
		evidence = "the rhythm of the timestamps"
	}
	if sp == nil {
		sp, evidence = byModels(rows), "their names and sizes"
	}
	if sp != nil {
		sp.models = modelsOf(rows, sp.cards)
		return sp, fmt.Sprintf("no column names the GPU: told %d GPUs apart by %s, and numbered them in order", sp.cards, evidence)
	}
	if suspected = cmp.Or(suspected, memoryPeriod(rows)); suspected > 0 {
		return &splitter{cards: 1}, fmt.Sprintf(
			"no column names the GPU: read as one GPU, though the rows come in groups of %d and may be of as many; log index to be sure", suspected)
	}
	return &splitter{cards: 1}, ""
}

// rounds cuts the rows where starts says, and returns the usual size, how many rounds have it, and
// their share. The first and last rounds do not count against it, since a log is cut anywhere.
func rounds(rows []glimpse, starts func(before, row *glimpse) bool) (size, count int, share float64) {
	sizes := []int{1}
	for i := 1; i < len(rows); i++ {
		if before, row := &rows[i-1], &rows[i]; before.host != row.host || starts(before, row) {
			sizes = append(sizes, 0)
		}
		sizes[len(sizes)-1]++
	}
	size, count = mode(sizes)
	all := len(sizes)
	if sizes[0] < size {
		all--
	}
	if sizes[len(sizes)-1] < size {
		all--
	}
	if size < 2 || size > maxUnnamedCards || count < 2 || float64(size*count) < regular*float64(len(rows)-2*size) {
		return 1, 0, 0
	}
	return size, count, float64(count) / float64(all)
}

func byBlocks(rows []glimpse) *splitter {
	size, _, share := rounds(rows, func(before, row *glimpse) bool { return before.block != row.block })
	slow := 0
	for i := 1; i < len(rows); i++ {
		if rows[i].block == rows[i-1].block && gap(&rows[i-1], &rows[i]) > maxCardGap {
			slow++
		}
	}
	// Rows that are seconds apart under one header are a loop that was started several times.
	if share < regular || slow*5 > len(rows) {
		return nil
	}
	return &splitter{cards: size, byBlock: true}
}

func gap(before, row *glimpse) time.Duration { return row.time.Sub(before.time).Abs() }

// byRhythm looks for bursts of equal size. With bursts but no proof, it returns their size alone.
func byRhythm(rows []glimpse) (sp *splitter, suspected int) {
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
	best := 0.0
	for i := 1; i < len(gaps) && gaps[i-1] <= max(maxCardGap, min(step, time.Second)); i++ {
		if gaps[i] <= 2*gaps[i-1] {
			continue
		}
		within, between := gaps[i/2], gaps[(i+len(gaps))/2]
		pause := max(gaps[i-1], between/2)
		size, count, share := rounds(rows, func(before, row *glimpse) bool { return gap(before, row) > pause })
		if share < regular || share < best {
			continue
		}
		if clearRhythm(within, between, step, count, share) || takeTurns(rows, size) {
			best, sp = share, &splitter{cards: size, pause: pause}
		} else if within == 0 && step == time.Second {
			suspected = size
		}
	}
	return sp, suspected
}

// clearRhythm reports whether timing alone rules out one card that is sampled fast, with hiccups.
func clearRhythm(within, between, step time.Duration, bursts int, share float64) bool {
	switch {
	case step > minInterval:
		return within == 0 && between > step // else the stamps may be coarser than the sampling
	case within <= minInterval:
		return between >= 4*minInterval
	case bursts >= 8 && share >= 0.9:
		return between >= 5*within
	}
	return bursts >= 3 && between >= 20*within
}

// resolution returns the finest step that the stamps are written to.
func resolution(rows []glimpse) time.Duration {
	for _, step := range [...]time.Duration{time.Minute, time.Second, time.Second / 10} {
		if !slices.ContainsFunc(rows, func(g glimpse) bool { return !g.time.Truncate(step).Equal(g.time) }) {
			return step
		}
	}
	return time.Millisecond
}

// takeTurns reports whether a row is much more like the one a round before than like its neighbour.
func takeTurns(rows []glimpse, size int) bool {
	value := func(g *glimpse) float64 { return g.load }
	memory := func(g *glimpse) float64 { return g.memory }
	return 2*change(rows, size, memory) < change(rows, 1, memory) || 2*change(rows, size, value) < change(rows, 1, value)
}

// change returns the mean difference between rows that are lag apart.
func change(rows []glimpse, lag int, value func(*glimpse) float64) float64 {
	sum := 0.0
	for i := lag; i < len(rows); i++ {
		sum += math.Abs(value(&rows[i]) - value(&rows[i-lag]))
	}
	return sum / float64(len(rows)-lag)
}

// byModels looks for names or sizes that come round again and again.
func byModels(rows []glimpse) *splitter {
	for size := 2; size <= min(maxUnnamedCards, len(rows)/2); size++ {
		if modelsOf(rows, size) != nil {
			return &splitter{cards: size}
		}
	}
	return nil
}

// modelsOf returns the first round's models if they differ and nearly all later rounds repeat them.
func modelsOf(rows []glimpse, size int) []model {
	differ, changes := 0, 0
	for i := size; i < len(rows); i++ {
		if rows[i].model != rows[i-size].model {
			differ++
		}
		if rows[i].model != rows[i-1].model {
			changes++
		}
	}
	if len(rows) < 2*size || differ*4 >= changes || changes*size < len(rows)-size {
		return nil
	}
	models := make([]model, size)
	for i := range models {
		if models[i] = rows[i].model; models[i] != rows[i+size].model {
			return nil
		}
	}
	return models
}

// memoryPeriod returns the number of rows after which used memory keeps coming back, or 0.
// That is a sign of several cards, and no proof: one card's memory can swing with its steps.
func memoryPeriod(rows []glimpse) int {
	memory := func(g *glimpse) float64 { return g.memory }
	next := change(rows, 1, memory)
	for size := 2; size <= 16 && size*4 <= len(rows) && rows[0].time.IsZero(); size++ {
		if 10*change(rows, size, memory) < next {
			return size
		}
	}
	return 0
}

// mode returns the most common value, the largest of those equally common, and its count.
func mode(values []int) (value, count int) {
	counts := map[int]int{}
	for _, v := range values {
		if counts[v]++; counts[v] > count || counts[v] == count && v > value {
			value, count = v, counts[v]
		}
	}
	return value, count
}
