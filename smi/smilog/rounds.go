package smilog

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	maxUnnamedCards = 64
	// nvidia-smi stamps each card's row as it reads the card, which without persistence mode is slow.
	maxCardGap = 250 * time.Millisecond
	// Rows that are this far apart are not of one round.
	loneCardGap = 900 * time.Millisecond
	// The share of rounds that must have all their rows.
	regular = 0.6
	// So many blocks decide the number of cards, which may change later.
	nearbyBlocks = 5
)

// chooseSplit works out how many cards take turns in rows that name none, and says how it knows.
func chooseSplit(rows []rowPreview) (*splitter, string) {
	blocks := cutRounds(rows, startsBlock)
	split, evidence := byBlocks(blocks), "the blocks between headers or date lines"
	// A long block may as well be a loop over one card that was started again, so the values must agree.
	unproven := 0
	if split != nil && hasLongBlock(blocks) && !takeTurns(rows, split.cards) {
		unproven = split.cards
		split = nil
	}
	if isLoop(blocks[0]) {
		rows = blocks[0] // a later run in the file may have other cards
	}
	suspected := 0
	if split == nil {
		split, suspected = byRhythm(rows)
		evidence = "the rhythm of the timestamps"
	}
	if split == nil {
		split = byModels(rows)
		evidence = "their names and sizes"
	}
	if split != nil {
		split.models = modelsOf(rows, split.cards)
		return split, fmt.Sprintf("no column names the GPU: told %d GPUs apart by %s, and numbered them in order", split.cards, evidence)
	}
	remark := ""
	suspected = cmp.Or(suspected, memoryPeriod(rows), unproven)
	if suspected > 0 {
		remark = fmt.Sprintf("no column names the GPU: read as one GPU, though the rows come in groups of %d "+
			"and may be of as many; log index to be sure", suspected)
	}
	settled := rows[0].time.IsZero() && (unproven > 0 || !areRegular(sizesOf(blocks)))
	return &splitter{cards: 1, settled: settled, doubt: remark}, remark
}

func hasLongBlock(blocks [][]rowPreview) bool {
	return slices.Max(sizesOf(blocks[:min(len(blocks), nearbyBlocks)])) > manyCards
}

// isLoneCard reports whether the first three rows settle the matter, so that a pipe need not wait.
func isLoneCard(rows []rowPreview) bool {
	if len(rows) < 3 {
		return false
	}
	apart := func(a, b *rowPreview) bool { return gap(a, b) >= loneCardGap && a.model == b.model }
	return apart(&rows[0], &rows[1]) && apart(&rows[1], &rows[2])
}

// isLoop reports whether a block has enough rounds to be judged alone.
func isLoop(block []rowPreview) bool { return pauses(block) >= 2 || len(block) > maxUnnamedCards }

func pauses(rows []rowPreview) int { return len(cutRounds(rows, followsPause)) - 1 }

func startsBlock(before, row *rowPreview) bool  { return before.block != row.block }
func followsPause(before, row *rowPreview) bool { return gap(before, row) > maxCardGap }
func gap(before, row *rowPreview) time.Duration { return row.time.Sub(before.time).Abs() }

// cutRounds cuts the rows where starts says, and where the host changes.
func cutRounds(rows []rowPreview, starts func(before, row *rowPreview) bool) [][]rowPreview {
	var rounds [][]rowPreview
	from := 0
	for i := 1; i < len(rows); i++ {
		if rows[i-1].host != rows[i].host || starts(&rows[i-1], &rows[i]) {
			rounds = append(rounds, rows[from:i])
			from = i
		}
	}
	return append(rounds, rows[from:])
}

func sizesOf(rounds [][]rowPreview) []int {
	sizes := make([]int, len(rounds))
	for i, round := range rounds {
		sizes[i] = len(round)
	}
	return sizes
}

// byBlocks takes the largest size that recurs among the next few blocks. A smaller block does no
// harm, since the next starts again at the first card.
func byBlocks(blocks [][]rowPreview) *splitter {
	sizes := sizesOf(blocks)
	if !areRegular(sizes) {
		return nil
	}
	sizes = sizes[:min(len(sizes), nearbyBlocks)]
	cards, slow, rows := 0, 0, 0
	for i, size := range sizes {
		if slices.Contains(sizes[i+1:], size) {
			cards = max(cards, size)
		}
		slow += pauses(blocks[i])
		rows += size
	}
	// Rows that are seconds apart under one header are a loop that was started several times.
	areLoops := 5*slow > rows || pauses(blocks[0]) >= 2 && sizes[0] != cards
	if cards < 2 || cards > maxUnnamedCards || areLoops {
		return nil
	}
	return &splitter{cards: cards, byBlock: true}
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

// byModels looks for names or sizes that come round again and again.
func byModels(rows []rowPreview) *splitter {
	for size := 2; size <= min(maxUnnamedCards, len(rows)/2); size++ {
		if modelsOf(rows, size) != nil {
			return &splitter{cards: size}
		}
	}
	return nil
}

// modelsOf returns the first round's models if they differ and nearly all later rounds repeat them.
func modelsOf(rows []rowPreview, size int) []model {
	differ, changes := 0, 0
	for i := size; i < len(rows); i++ {
		if rows[i].model != rows[i-size].model {
			differ++
		}
		if rows[i].model != rows[i-1].model {
			changes++
		}
	}
	if len(rows) < 2*size || 4*differ >= changes || changes*size < len(rows)-size {
		return nil
	}
	models := make([]model, size)
	for i := range models {
		models[i] = rows[i].model
		if models[i] != rows[i+size].model {
			return nil
		}
	}
	return models
}

// memoryPeriod returns the number of untimed rows after which used memory keeps coming back, or 0.
// That is a sign of several cards, and no proof: one card's memory can swing with its steps.
func memoryPeriod(rows []rowPreview) int {
	if !rows[0].time.IsZero() {
		return 0
	}
	next := meanChange(rows, 1, memoryOf)
	for size := 2; size <= manyCards && 4*size <= len(rows); size++ {
		if 10*meanChange(rows, size, memoryOf) < next {
			return size
		}
	}
	return 0
}

func memoryOf(row *rowPreview) float64 { return row.memory }
func loadOf(row *rowPreview) float64   { return row.load }

// meanChange returns the mean difference between rows that are lag apart.
func meanChange(rows []rowPreview, lag int, value func(*rowPreview) float64) float64 {
	sum := 0.0
	for i := lag; i < len(rows); i++ {
		sum += math.Abs(value(&rows[i]) - value(&rows[i-lag]))
	}
	return sum / float64(len(rows)-lag)
}

// shuffledColumn returns the title of an unread column that names the rows of each round, such as
// a container's, if those names keep changing places. Otherwise it returns "".
func shuffledColumn(l *layout, rows []rowPreview) string {
	if l.own {
		return ""
	}
	rounds := cutRounds(rows, func(before, row *rowPreview) bool { return startsBlock(before, row) || followsPause(before, row) })
	for i, title := range l.titles {
		if l.names[i] != "" {
			continue
		}
		shuffled := 0
		var before []string
		for _, round := range rounds {
			names := rowNames(l, round, i)
			if !slices.Equal(names, before) && slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(before))) {
				shuffled++
			}
			before = names
		}
		if shuffled >= 2 && 5*shuffled >= len(rounds) {
			return title
		}
	}
	return ""
}

// rowNames returns the cells of column i if they are all different words or PIDs, or else nil.
func rowNames(l *layout, round []rowPreview, i int) []string {
	isPID := strings.EqualFold(l.titles[i], "pid")
	var names []string
	for _, row := range round {
		cells := splitCells(row.text, l.separator)
		if i >= len(cells) || looksLikeValue(cells[i]) && !isPID || slices.Contains(names, cells[i]) {
			return nil
		}
		names = append(names, cells[i])
	}
	return names
}
