package smilog

import (
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/internal/spelling"
)

// wideColumn is a column of a file that has columns for each card. One without a title is left out,
// and one without a card is of every card.
type wideColumn struct {
	title string // the same for all cards
	card  *smi.Identity
}

// wideCard says where a card's cells are in a line.
type wideCard struct {
	id    smi.Identity
	cells []int // for each title; -1 where the card has no such column
	own   []int // those that are of this card alone

	tellsJob bool  // the file says whether the job is on this card,
	job      []int // which it is where any of these has a value
}

// wideTable is a wide file, seen as one that has a row for each card.
type wideTable struct {
	titles []string
	cards  []wideCard
	width  int
}

func narrow(columns []wideColumn) wideTable {
	w := wideTable{width: len(columns)}
	for _, c := range columns {
		if c.title != "" && !slices.Contains(w.titles, c.title) {
			w.titles = append(w.titles, c.title)
		}
	}
	for i, c := range columns {
		if c.card == nil {
			continue
		}
		at := slices.IndexFunc(w.cards, func(card wideCard) bool { return card.id == *c.card })
		if at < 0 {
			at = len(w.cards)
			w.cards = append(w.cards, wideCard{id: *c.card})
			for _, title := range w.titles {
				w.cards[at].cells = append(w.cards[at].cells, slices.IndexFunc(columns, func(other wideColumn) bool {
					return other.title == title && (other.card == nil || *other.card == *c.card)
				}))
			}
		}
		w.cards[at].own = append(w.cards[at].own, i)
	}
	return w
}

// widen makes a layout of one card's columns that of the whole line.
func (w wideTable) widen(l *layout) {
	l.cards = w.cards
	l.width = w.width
	l.direct = false
	l.identifies = true
}

// rows gives each card a row of its own.
func (w wideTable) rows(lines [][]string) [][]string {
	var rows [][]string
	for _, cells := range lines {
		for _, card := range w.cards {
			rows = append(rows, pick(nil, cells, card.cells))
		}
	}
	return rows
}

// pick appends the cells at the positions, and an empty one for -1.
func pick[Cell any](picked, cells []Cell, positions []int) []Cell {
	for _, at := range positions {
		var cell Cell
		if at >= 0 {
			cell = cells[at]
		}
		picked = append(picked, cell)
	}
	return picked
}

// decodeWide gives no sample to a card whose cells are all empty or unknown.
func (r *rowReader) decodeWide() smi.RowStatus {
	status := smi.RowOK
	r.samples = r.samples[:0]
	for i := range r.cards {
		card := &r.cards[i]
		if !r.anyFilled(card.own) {
			continue
		}
		r.samples = r.samples[:len(r.samples)+1]
		s := &r.samples[len(r.samples)-1]
		r.picked = pick(r.picked[:0], r.cells, card.cells)
		status = max(status, r.decoder.DecodeCells(r.picked, s))
		s.Index = card.id.Index
		if card.id.Host != "" {
			s.Host = card.id.Host
		}
		if card.tellsJob {
			s.Set(smi.JobMemory, jobMemory(s, r.anyFilled(card.job)))
		}
	}
	return status
}

func (r *rowReader) anyFilled(positions []int) bool {
	return slices.ContainsFunc(positions, func(at int) bool {
		cell := r.cells[at]
		return len(cell) > 0 && (isDigit(cell[0]) || !spelling.IsUnknown(string(cell)))
	})
}

// jobMemory takes all of a card's used memory for the job's, or 1 MiB where that is not known.
func jobMemory(s *smi.Sample, isJobs bool) float64 {
	if !isJobs {
		return 0
	}
	used, _ := s.Get(smi.MemoryUsed)
	return max(used, 1)
}
