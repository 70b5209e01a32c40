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
func (p *parser) numberUnnamed() {
	s := p.stream
	if s.splitter == nil {
		p.reviewSplit(s, nil)
	} else if s.splitter.mayChangeAt(s.boundary) {
		s.splitter.watching = true
		s.splitter.opening = s.splitter.opening[:0]
	}
	if sp := s.splitter; sp.watching {
		row := previewOf(&p.sample, "", 0)
		if n := len(sp.opening); n == sp.cards || n > 0 && followsPause(&sp.opening[n-1], &row) {
			sp.watching = false
			p.reviewSplit(s, sp.opening)
		} else {
			sp.opening = append(sp.opening, row)
		}
	}
	if s.splitter.numbered {
		p.sample.Index = smi.Some(s.splitter.position(&p.sample, s.boundary != noBoundary))
	}
}

func (sp *splitter) mayChangeAt(b boundary) bool {
	return b == headerLine && !sp.settled || b == dateLine && sp.byBlock
}

// reviewSplit chooses a splitter by the opening rows of the current block, which have been dealt
// out already, the current row and those ahead.
func (p *parser) reviewSplit(s *stream, opening []rowPreview) {
	rows := slices.Clone(opening)
	for row := range p.previews(s) {
		rows = append(rows, row)
		if len(rows) >= surveyRows || row.block == surveyBlocks || isLoneCard(rows) {
			break
		}
	}
	if title := shuffledColumn(s.layout, rows); title != "" {
		p.err = &refusal{
			fmt.Sprintf("no column names the GPU, and the rows of a round come in no fixed order (see column %s), "+
				"so their position does not name it either", quote(title)),
			"log one row for each GPU, with its index or UUID",
		}
	}
	split, remark := chooseSplit(rows)
	split.numbered = split.cards > 1
	if old := s.splitter; old != nil {
		if split.cards == 1 && !isLoneCard(rows) {
			old.settled = split.settled
			return // nothing shows a change
		}
		split.takeOver(old)
		if split.numbered {
			s.cards.numberLoneCard()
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
	s.splitter = split
	s.splitters[s.layout] = split
}

// takeOver goes on from the opening rows that the old splitter has dealt out.
func (sp *splitter) takeOver(old *splitter) {
	last := old.opening[len(old.opening)-1]
	sp.numbered = sp.numbered || old.numbered
	sp.next = len(old.opening)
	sp.last = last.time
	sp.host = last.host
}
