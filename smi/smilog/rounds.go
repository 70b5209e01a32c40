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
	// No loop comes round to one card this fast.
	minInterval = 2 * time.Millisecond
	// nvidia-smi stamps each card's row as it reads the card, which without persistence mode is slow.
	maxCardGap = 250 * time.Millisecond
	// Rows that are this far apart are not of one round.
	loneCardGap = 900 * time.Millisecond
	// The share of rounds that must have all their rows.
	regular = 0.6
)

// rounds says how rows that name no card fall into rounds of the cards.
type rounds struct {
	models   []model       // of each card; nil where nothing shows rounds
	byBlock  bool          // a header or a date line starts a round
	pause    time.Duration // so does a longer gap than this, if it is not 0
	evidence string
	isClear  bool // one card could not give such rows, whatever their values
}

func (r rounds) startsAt(before, row *preview) bool {
	return before.host != row.host || r.byBlock && row.startsBlock || r.pause > 0 && gap(before, row) > r.pause
}

func gap(before, row *preview) time.Duration { return row.time.Sub(before.time).Abs() }

// newSplitter takes the first kind of rounds that is clear, or that the values bear out.
func newSplitter(rows []preview) *splitter {
	blocks := cut(rows, rounds{byBlock: true})
	firstRun := rows
	if pauses(blocks[0]) >= 2 || len(blocks[0]) > maxUnnamedCards {
		firstRun = blocks[0] // a later run in the file may have other cards
	}
	suspected := 0
	for _, r := range [...]rounds{byBlocks(blocks), byRhythm(firstRun), byModels(firstRun)} {
		if r.models != nil && (r.isClear || takeTurns(rows, len(r.models), 2)) {
			return &splitter{rounds: r, numbered: true}
		}
		if r.byBlock || resolution(rows) == time.Second {
			suspected = cmp.Or(suspected, len(r.models))
		}
	}
	sp := &splitter{rounds: rounds{models: make([]model, 1)}}
	if rows[0].time.IsZero() {
		sp.settled = suspected > 0 || !areRegular(sizesOf(blocks))
		suspected = cmp.Or(period(firstRun), suspected)
	}
	if suspected > 0 {
		sp.doubt = fmt.Sprintf("no column names the GPU: read as one GPU, though the rows come in groups of %d "+
			"and may be of as many; log index to be sure", suspected)
	}
	return sp
}

func (sp *splitter) remark() string {
	if !sp.numbered {
		return sp.doubt
	}
	return fmt.Sprintf("no column names the GPU: told %d GPUs apart by %s, and numbered them in order", len(sp.models), sp.evidence)
}

// isLoneCard reports whether the first three rows settle the matter, so that a pipe need not wait.
func isLoneCard(rows []preview) bool {
	apart := func(a, b *preview) bool { return gap(a, b) >= loneCardGap && a.model == b.model }
	return len(rows) >= 3 && apart(&rows[0], &rows[1]) && apart(&rows[1], &rows[2])
}

// byBlocks takes the largest size that recurs among the next few blocks. A smaller block does no
// harm, since the next starts again at the first card. A long one may as well be a loop over one card.
func byBlocks(blocks [][]preview) rounds {
	const nearby = 5 // blocks decide the number of cards, which may change later
	if !areRegular(sizesOf(blocks)) {
		return rounds{}
	}
	blocks = blocks[:min(len(blocks), nearby)]
	sizes := sizesOf(blocks)
	cards, slow, rows := 0, 0, 0
	for i, size := range sizes {
		if slices.Contains(sizes[i+1:], size) {
			cards = max(cards, size)
		}
		slow += pauses(blocks[i])
		rows += size
	}
	// Rows that are seconds apart under one header are a loop that was started several times.
	if 5*slow > rows || pauses(blocks[0]) >= 2 && sizes[0] != cards {
		return rounds{}
	}
	return rounds{
		models: modelsOf(blocks, cards), byBlock: true, isClear: slices.Max(sizes) <= manyCards,
		evidence: "the blocks between headers or date lines",
	}
}

// byRhythm looks for bursts of equal size. Each jump in the sorted gaps may part those within a
// round from those between rounds, and the most regular cut counts.
func byRhythm(rows []preview) rounds {
	const evidence = "the rhythm of the timestamps"
	if len(rows) < 2 || rows[0].time.IsZero() {
		return rounds{}
	}
	gaps := make([]time.Duration, len(rows)-1)
	for i := range gaps {
		gaps[i] = gap(&rows[i], &rows[i+1])
	}
	slices.Sort(gaps)
	step := resolution(rows)
	if step < time.Second && gaps[len(gaps)-1] < minInterval { // a single round
		return rounds{models: modelsOf([][]preview{rows}, len(rows)), isClear: true, evidence: evidence}
	}
	var best rounds
	mostRows := int(regular * float64(len(rows)))
	for i := 1; i < len(gaps) && gaps[i-1] <= max(maxCardGap, min(step, time.Second)); i++ {
		if gaps[i] <= 2*gaps[i-1] {
			continue
		}
		within, between := gaps[i/2], gaps[(i+len(gaps))/2]
		r := rounds{pause: max(gaps[i-1], between/2), evidence: evidence}
		bursts := cut(rows, r)
		size, times := mode(sizesOf(bursts))
		if r.models = modelsOf(bursts, size); r.models != nil && times >= 2 && size*times >= mostRows {
			r.isClear = isClearRhythm(within, between, step, times)
			best, mostRows = r, size*times
		}
	}
	return best
}

// isClearRhythm reports whether the usual gaps rule out one card that is sampled fast, with hiccups.
func isClearRhythm(within, between, step time.Duration, bursts int) bool {
	switch {
	case step > minInterval:
		return within == 0 && between > step // else the stamps may be coarser than the sampling
	case within <= minInterval:
		return between >= 4*minInterval
	case bursts >= 8:
		return between >= 5*within
	}
	return bursts >= 3 && between >= 20*within
}

// resolution returns the finest step that the stamps are written to.
func resolution(rows []preview) time.Duration {
	for _, step := range [...]time.Duration{time.Minute, time.Second, time.Second / 10} {
		if !slices.ContainsFunc(rows, func(row preview) bool { return !row.time.Truncate(step).Equal(row.time) }) {
			return step
		}
	}
	return time.Millisecond
}

// byModels takes a round to start wherever the first row's name and size come back.
func byModels(rows []preview) rounds {
	turns := cutWhere(rows, func(before, row *preview) bool { return row.model == rows[0].model && before.model != row.model })
	size, times := mode(sizesOf(turns))
	if times < 2 || float64(size*times) < regular*float64(len(rows)) {
		return rounds{}
	}
	return rounds{models: modelsOf(turns, size), isClear: true, evidence: "their names and sizes"}
}

// modelsOf returns the models of the first round of a size, or nil if that is no number of cards.
func modelsOf(rounds [][]preview, size int) []model {
	at := slices.Index(sizesOf(rounds), size)
	if at < 0 || size < 2 || size > maxUnnamedCards {
		return nil
	}
	var models []model
	for _, row := range rounds[at] {
		models = append(models, row.model)
	}
	return models
}

// period returns the number of rows after which the values keep coming back, or 0. That is a sign of
// several cards, and no proof: one card's memory can swing with its steps.
func period(rows []preview) int {
	for size := 2; size <= manyCards && 4*size <= len(rows); size++ {
		if takeTurns(rows, size, 10) {
			return size
		}
	}
	return 0
}

// takeTurns reports whether a row is by a factor more like the one a round before than like its neighbour.
func takeTurns(rows []preview, size int, factor float64) bool {
	var memory, load float64
	for i := size; i < len(rows); i++ {
		row, neighbour, earlier := &rows[i], &rows[i-1], &rows[i-size]
		memory += math.Abs(row.memory-neighbour.memory) - factor*math.Abs(row.memory-earlier.memory)
		load += math.Abs(row.load-neighbour.load) - factor*math.Abs(row.load-earlier.load)
	}
	return memory > 0 || load > 0
}

// areRegular reports whether most blocks are of one size or, where that changes, like the one before.
// The last does not count against them, since a log is cut anywhere.
func areRegular(sizes []int) bool {
	usual, times := mode(sizes)
	all := len(sizes)
	if sizes[all-1] < usual {
		all--
	}
	repeats := len(sizes) - len(slices.Compact(slices.Clone(sizes)))
	return float64(max(times, repeats)) >= regular*float64(all)
}

func pauses(rows []preview) int { return len(cut(rows, rounds{pause: maxCardGap})) - 1 }

func cut(rows []preview, r rounds) [][]preview { return cutWhere(rows, r.startsAt) }

func cutWhere[Row any](rows []Row, starts func(before, row *Row) bool) [][]Row {
	var pieces [][]Row
	from := 0
	for i := 1; i < len(rows); i++ {
		if starts(&rows[i-1], &rows[i]) {
			pieces = append(pieces, rows[from:i])
			from = i
		}
	}
	return append(pieces, rows[from:])
}

func sizesOf(rounds [][]preview) []int {
	sizes := make([]int, len(rounds))
	for i, round := range rounds {
		sizes[i] = len(round)
	}
	return sizes
}
