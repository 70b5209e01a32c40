package smilog

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// How far the survey of rows that name no card goes.
const (
	surveyRows   = 1024
	surveyBlocks = 16
	maxQueued    = 8 * surveyRows // of all ranks together
)

// model is what stays the same from one row of a card to its next.
type model struct {
	name  string
	total float64
}

func modelOf(s *smi.Sample) model {
	total, _ := s.Get(smi.MemoryTotal)
	return model{s.Name, total}
}

// splitter deals out rows that do not name their card. Each round starts again at the first card,
// so a short round does not shift the rest.
type splitter struct {
	cards    int
	numbered bool          // the rows get an index: there are several cards, or there were before
	byBlock  bool          // a header or a date line starts a round
	pause    time.Duration // so does a longer gap than this, if it is not 0
	models   []model       // of each card, if they are not all alike

	doubt    string       // the warning that the rows may be of several cards after all
	settled  bool         // the blocks are no rounds, and there are no times, so no header can show a change
	watching bool         // the current block has not been reviewed
	opening  []rowPreview // its rows so far

	next int
	last time.Time
	host string
}

// position returns the card of a row. StartsBlock says that a header or a date line came before it.
func (sp *splitter) position(s *smi.Sample, startsBlock bool) int {
	paused := sp.pause > 0 && s.Time.Sub(sp.last).Abs() > sp.pause
	if paused || sp.byBlock && startsBlock || s.Host != sp.host || sp.next >= sp.cards {
		sp.next = 0
	}
	sp.last = s.Time
	sp.host = s.Host
	at := sp.next
	if sp.models != nil {
		// A round that lacks a card shows by the models which one.
		m := modelOf(s)
		if skipped := slices.Index(sp.models[at:], m); skipped >= 0 {
			at += skipped
		} else if first := slices.Index(sp.models, m); first >= 0 {
			at = first
		}
	}
	sp.next = at + 1
	return at
}

// numberUnnamed gives the sample an index, if its stream turns out to have several cards.
//
// The next run in a file may have more cards or fewer. So the opening rows of each block are kept,
// and the split is reviewed as soon as they are more than one round.
func (r *Reader) numberUnnamed(row *row) error {
	if r.splitter == nil {
		if err := r.reviewSplit(nil); err != nil {
			return err
		}
	} else if r.splitter.mayChangeAt(row.boundary) {
		r.splitter.watching = true
		r.splitter.opening = r.splitter.opening[:0]
	}
	if sp := r.splitter; sp.watching {
		row := previewOf(&row.sample, "", 0)
		if n := len(sp.opening); n == sp.cards || n > 0 && followsPause(&sp.opening[n-1], &row) {
			sp.watching = false
			if err := r.reviewSplit(sp.opening); err != nil {
				return err
			}
		} else {
			sp.opening = append(sp.opening, row)
		}
	}
	if r.splitter.numbered {
		row.sample.Index = smi.Some(r.splitter.position(&row.sample, row.boundary != noBoundary))
	}
	return nil
}

// rowPreview is what the choice of a splitter needs of a row.
type rowPreview struct {
	text   string
	time   time.Time
	block  int // how many headers and date lines lie between it and the current row
	host   string
	model  model
	memory float64
	load   float64
}

func previewOf(s *smi.Sample, text string, block int) rowPreview {
	row := rowPreview{text: text, time: s.Time, block: block, host: s.Host, model: modelOf(s)}
	row.memory, _ = s.Get(smi.MemoryUsed)
	for _, f := range [...]smi.Field{smi.MemoryFree, smi.Utilization, smi.Power, smi.Temperature} {
		value, _ := s.Get(f)
		row.load += value
	}
	return row
}

// survey appends the current row, and those of its stream and layout that follow.
func (r *Reader) survey(rows []rowPreview) []rowPreview {
	p := &r.parser
	current := p.row
	rows = append(rows, previewOf(&current.sample, string(current.text), 0))
	block := 0
	for i := 0; len(rows) < surveyRows && block < surveyBlocks && !isLoneCard(rows); i++ {
		if i == len(r.queue) {
			if i == maxQueued || !p.next() {
				break
			}
			queued := p.row
			queued.text = bytes.Clone(p.text)
			r.queue = append(r.queue, &queued)
		}
		row := r.queue[i]
		if row.stream != current.stream || row.layout != current.layout {
			continue
		}
		if row.boundary != noBoundary {
			block++
		}
		rows = append(rows, previewOf(&row.sample, string(row.text), block))
	}
	p.row = current
	return rows
}

func (sp *splitter) mayChangeAt(b boundary) bool {
	return b == headerLine && !sp.settled || b == dateLine && sp.byBlock
}

// reviewSplit chooses a splitter by the opening rows of the current block, which have been dealt
// out already, the current row and those ahead.
func (r *Reader) reviewSplit(opening []rowPreview) error {
	p, s := &r.parser, r.stream
	rows := r.survey(slices.Clone(opening))
	if title := shuffledColumn(r.layout, rows); title != "" {
		return &refusal{
			fmt.Sprintf("no column names the GPU, and the rows of a round come in no fixed order (see column %s), "+
				"so their position does not name it either", quote(title)),
			"log one row for each GPU, with its index or UUID",
		}
	}
	split, remark := chooseSplit(rows)
	split.numbered = split.cards > 1
	if old := r.splitter; old != nil {
		if split.cards == 1 && !isLoneCard(rows) {
			old.settled = split.settled
			return nil // nothing shows a change
		}
		split.takeOver(old)
		if split.numbered {
			s.cards.numberLoneCard()
			p.notes.remarks = slices.DeleteFunc(p.notes.remarks, func(text string) bool { return text == old.doubt })
		}
		remark = ""
		if split.cards != old.cards {
			remark = fmt.Sprintf("no column names the GPU, and their number changes from %d to %d; "+
				"they are numbered in order throughout", old.cards, split.cards)
		}
	}
	p.remark(remark)
	if s.splitters == nil {
		s.splitters = map[*layout]*splitter{}
	}
	r.splitter = split
	s.splitters[r.layout] = split
	return nil
}

// takeOver goes on from the opening rows that the old splitter has dealt out.
func (sp *splitter) takeOver(old *splitter) {
	last := old.opening[len(old.opening)-1]
	sp.numbered = sp.numbered || old.numbered
	sp.next = len(old.opening)
	sp.last = last.time
	sp.host = last.host
}
