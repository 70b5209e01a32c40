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
func (p *parser) numberUnnamed() {
	s := p.stream
	if s.splitter == nil || s.boundary == headerLine || s.boundary == dateLine && s.splitter.byBlock {
		p.reviewSplit(s)
	}
	if p.err == nil && s.splitter.numbered {
		p.sample.Index = smi.Some(s.splitter.position(&p.sample, s.boundary != noBoundary))
	}
}

// reviewSplit works out the number of cards at the first row, and again wherever a block starts,
// since the next run in a file may have more cards or fewer.
func (p *parser) reviewSplit(s *stream) {
	old := s.splitter
	var rows []rowPreview
	for row := range p.previews(s) {
		rows = append(rows, row)
		if old != nil && isRoundOf(rows, old.cards) {
			return
		}
		if len(rows) == surveyRows || row.block == surveyBlocks || isLoneCard(rows) {
			break
		}
	}
	if title := shuffledColumn(s.layout, rows); title != "" {
		p.err = &refusal{
			fmt.Sprintf("no column names the GPU, and the rows of a round come in no fixed order (see column %s), "+
				"so their position does not name it either", quote(title)),
			"log one row for each GPU, with its index or UUID",
		}
		return
	}
	split, remark := chooseSplit(rows)
	if old != nil && split.cards == 1 && !isLoneCard(rows) {
		return // nothing shows a change
	}
	split.numbered = split.cards > 1 || old != nil && old.numbered
	if old != nil && old.cards != split.cards {
		remark = fmt.Sprintf("no column names the GPU, and their number changes from %d to %d; they are numbered in order throughout",
			old.cards, split.cards)
	}
	p.remark(remark)
	if s.splitters == nil {
		s.splitters = map[*layout]*splitter{}
	}
	s.splitter = split
	s.splitters[s.layout] = split
}
