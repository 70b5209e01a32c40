package smilog

import (
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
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
	cards   int
	byBlock bool          // a header or a date line starts a round
	pause   time.Duration // so does a longer gap than this, if it is not 0
	models  []model       // of each card, if they are not all alike

	next  int
	block int
	last  time.Time
	host  string
}

func (sp *splitter) position(s *smi.Sample, block int) int {
	if sp.cards == 1 {
		return 0
	}
	if sp.byBlock && block != sp.block || sp.pause > 0 && s.Time.Sub(sp.last).Abs() > sp.pause || s.Host != sp.host {
		sp.next = 0
	}
	sp.block, sp.last, sp.host = block, s.Time, s.Host
	at := sp.next % sp.cards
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

// glimpse is what the choice of a splitter needs of a row.
type glimpse struct {
	time   time.Time
	block  int
	host   string
	model  model
	memory float64
	load   float64
}

// survey returns the current row and those of its layout that follow in the buffer.
func (p *parser) survey() []glimpse {
	const most = 1024
	var rows []glimpse
	l := p.layout
	visit := func() bool {
		if s := &p.sample; p.layout == l {
			g := glimpse{time: s.Time, block: p.blocks, host: s.Host, model: modelOf(s)}
			g.memory, _ = s.Get(smi.MemoryUsed)
			for _, f := range [...]smi.Field{smi.MemoryFree, smi.Utilization, smi.Power, smi.Temperature} {
				v, _ := s.Get(f)
				g.load += v
			}
			rows = append(rows, g)
		}
		return len(rows) < most
	}
	visit()
	p.peek(visit)
	return rows
}
