package page

import (
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
)

const stripColumns = 250

// limitStrips shows the verdict over time: a strip for each card, or one for most cards.
type limitStrips struct {
	Title  string
	Strips []strip
	Legend []limit
}

type strip struct {
	Name, Class string
	Blocks      []block
}

type limit struct {
	Verdict verdict.Verdict
	Name    string
}

// block is some columns in a row that have one verdict.
type block struct {
	limit
	Left, Width float64 // %
}

// limitStrips returns nil if the logs support no verdict.
func (p painter) limitStrips() *limitStrips {
	s := &limitStrips{Title: "Limited by"}
	if len(p.cards) > mostOverlaidCards {
		s.Title = "Most cards were limited by"
		s.add("", "", p.commonestVerdicts(p.cards))
	} else {
		for i, g := range p.cards {
			s.add(stripName(g, p.cards), colourClass(i), p.commonestVerdicts([]*timeline{g}))
		}
	}
	if len(s.Strips) == 0 {
		return nil
	}
	s.add("baseline", "baseline", p.commonestVerdicts(p.baseline))
	return s
}

// stripName is the shortest name that tells a card from the others, since it has only an axis's width.
func stripName(g *timeline, all []*timeline) string {
	var sameIndex, sameRank int
	for _, other := range all {
		if other.Index == g.Index {
			sameIndex++
		}
		if other.Rank() == g.Rank() {
			sameRank++
		}
	}
	switch {
	case g.Index.Known && sameIndex == 1:
		return fmt.Sprint("GPU ", g.Index.Value)
	case g.Rank().Known && sameRank == 1:
		return fmt.Sprint("rank ", g.Rank().Value)
	}
	return g.Label.String()
}

// commonestVerdicts gives each column the verdict that most cards have in its middle. Only their
// work is judged: a card that hangs would seem to run small kernels.
func (p painter) commonestVerdicts(cards []*timeline) (columns [stripColumns]verdict.Verdict) {
	all := verdict.All()
	counts := make([][stripColumns]int, len(all))
	for _, g := range cards {
		parts := g.Slices()
		for column := range stripColumns {
			at := (float64(column)+0.5)*p.length/stripColumns + g.origin
			for len(parts) > 0 && parts[0].To <= at {
				parts = parts[1:]
			}
			if len(parts) > 0 && parts[0].From <= at && parts[0].Verdict != verdict.Unknown {
				counts[slices.Index(all, parts[0].Verdict)][column]++
			}
		}
	}
	for column := range stripColumns {
		most := 0
		for kind := range all {
			if counts[kind][column] > most {
				most = counts[kind][column]
				columns[column] = all[kind]
			}
		}
	}
	return columns
}

func (s *limitStrips) add(name, class string, columns [stripColumns]verdict.Verdict) {
	const width = 100.0 / stripColumns
	var blocks []block
	for column, v := range columns {
		switch {
		case v == "":
		case column > 0 && columns[column-1] == v:
			blocks[len(blocks)-1].Width += width
		default:
			l := limit{v, view.LimitName(v)}
			blocks = append(blocks, block{l, float64(column) * width, width})
			if !slices.Contains(s.Legend, l) {
				s.Legend = append(s.Legend, l)
			}
		}
	}
	if len(blocks) > 0 {
		s.Strips = append(s.Strips, strip{name, class, blocks})
	}
}
