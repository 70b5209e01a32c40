package smilog

import (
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

// preview is what telling cards apart needs of a row.
type preview struct {
	time        time.Time
	startsBlock bool // a header or a date line came before it
	host        string
	model       model
	memory      float64
	load        float64
}

// model is what stays the same from one row of a card to its next.
type model struct {
	name  string
	total float64
}

func previewOf(row *row) preview {
	s := &row.sample
	p := preview{time: s.Time, startsBlock: row.boundary != noBoundary, host: s.Host}
	p.model = model{s.Name, s.Reading(smi.MemoryTotal).Value}
	p.memory = s.Reading(smi.MemoryUsed).Value
	for _, f := range [...]smi.Field{smi.MemoryFree, smi.Utilization, smi.Power, smi.Temperature} {
		p.load += s.Reading(f).Value
	}
	return p
}

// splitter deals out rows that do not name their card. Each round starts again at the first card,
// so a short round does not shift the rest.
type splitter struct {
	rounds
	numbered bool   // the rows get an index: there are several cards, or there were before
	settled  bool   // the blocks are no rounds, and there are no times, so no header can show a change
	doubt    string // the warning that the rows may be of several cards after all

	next int
	last preview
}

// position returns the card of a row. In a round that lacks a card, the models may show which.
func (sp *splitter) position(row preview) int {
	if sp.next >= len(sp.models) || sp.startsAt(&sp.last, &row) {
		sp.next = 0
	}
	at := sp.next
	if skipped := slices.Index(sp.models[at:], row.model); skipped >= 0 {
		at += skipped
	} else if first := slices.Index(sp.models, row.model); first >= 0 {
		at = first
	}
	sp.next = at + 1
	sp.last = row
	return at
}

// numberUnnamed gives the sample an index and reports true, if its stream turns out to have several cards.
func (r *Reader) numberUnnamed(row *row) bool {
	s := row.stream
	if s.splitters == nil {
		s.splitters = map[*layout]*splitter{}
	}
	sp := s.splitters[row.layout]
	switch {
	case sp == nil:
		sp = newSplitter(r.survey(surveyRows))
		r.parser.remark(sp.remark())
		s.splitters[row.layout] = sp
	case row.boundary == headerLine && !sp.settled || row.boundary == dateLine && sp.byBlock:
		r.review(sp)
	}
	if sp.numbered {
		row.sample.Index = smi.Some(sp.position(previewOf(row)))
	}
	return sp.numbered
}

// review looks at a new block that is more than one round, since the next run in a file may have
// more cards or fewer.
func (r *Reader) review(old *splitter) {
	p, cards := r.parser, len(old.models)
	opening := r.survey(cards + 1)
	if len(cut(opening, rounds{byBlock: true})) > 1 {
		return
	}
	rows := r.survey(surveyRows)
	sp := newSplitter(rows)
	if !sp.numbered && !isLoneCard(rows) {
		old.settled = sp.settled
		return // nothing shows a change
	}
	if sp.numbered {
		p.stream.cards.numberLoneCard()
		p.notes.remarks = slices.DeleteFunc(p.notes.remarks, func(text string) bool { return text == old.doubt })
	}
	if len(sp.models) != cards {
		p.remark(fmt.Sprintf("no column names the GPU, and their number changes from %d to %d; "+
			"they are numbered in order throughout", cards, len(sp.models)))
	}
	sp.numbered = sp.numbered || old.numbered
	*old = *sp
}

// survey returns the current row and those of its stream and layout that follow, which it queues.
func (r *Reader) survey(most int) []preview {
	p := r.parser
	p.source = nil // its batch may be gone by the time that the row is given
	p.epoch++      // and the queue comes before any routine row
	current := p.row
	rows := []preview{previewOf(&current)}
	blocks := 0
	for i := 0; len(rows) < most && blocks < surveyBlocks && !isLoneCard(rows); i++ {
		if i == len(r.queue) {
			if i == maxQueued || !p.next() {
				break
			}
			queued := p.row
			queued.source = nil
			r.queue = append(r.queue, &queued)
		}
		if row := r.queue[i]; row.stream == current.stream && row.layout == current.layout {
			rows = append(rows, previewOf(row))
			if row.boundary != noBoundary {
				blocks++
			}
		}
	}
	p.row = current
	return rows
}
