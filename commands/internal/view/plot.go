package view

import (
	"fmt"
	"math"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"
)

type spot struct {
	glyph string
	color text.Color
}

// axis maps a percentage to one of several cells. The threshold has a cell to itself, so that
// a dot is always on its true side of the line.
type axis struct {
	cells     int
	threshold float64
}

func (a axis) line() int {
	return min(max(int(math.Round(a.threshold/100*float64(a.cells-1))), 1), a.cells-2)
}

func (a axis) cell(percent float64) int {
	if percent < a.threshold {
		return int(percent / a.threshold * float64(a.line()))
	}
	above := a.cells - a.line() - 1
	return a.line() + 1 + min(int((percent-a.threshold)/max(100-a.threshold, 1)*float64(above)), above-1)
}

// plot draws the map with its axes: DRAM across, the busiest compute pipe up.
func (l Live) plot(s Style, wide, high int) []string {
	const margin = 5
	x, y := axis{wide - margin, l.Thresholds.DRAM}, axis{high - 1, l.Thresholds.Tensor}
	canvas := make([][]spot, y.cells) // from the bottom up
	for row := range canvas {
		canvas[row] = make([]spot, x.cells)
		for column := range canvas[row] {
			glyph := " "
			switch {
			case row == y.line() && column == x.line():
				glyph = s.glyph("┼", "+")
			case row == y.line():
				glyph = s.glyph("╌", "-")
			case column == x.line():
				glyph = s.glyph("╎", ":")
			}
			canvas[row][column] = spot{glyph, faint}
		}
	}
	label := func(row, column int, name string) {
		column = max(column, 0)
		for i := 0; i < len(name) && column+i < x.cells; i++ {
			canvas[row][column+i] = spot{name[i : i+1], faint}
		}
	}
	// The names sit by the lines, since real work gathers along the edges.
	label(y.line()+1, x.line()-14, "compute-bound")
	label(y.line()+1, x.cells-10, "near peak")
	label(y.line()-1, x.line()-15, "under-utilised")
	label(y.line()-1, x.cells-12, "memory-bound")

	card, placed := l.Cards[l.Selected], false
	for i, second := range l.Trail {
		at, ok := second.Position("counters")
		dram, compute := at.X, at.Y
		if !ok {
			continue
		}
		mark := spot{s.glyph("·", "."), faint}
		switch age := len(l.Trail) - 1 - i; {
		case age == 0 && !card.Stale:
			mark = spot{s.paint(strong, s.glyph("●", "@")), verdictColor(card.Verdict)}
		case age < 10:
			mark = spot{s.glyph("•", "o"), plain}
		}
		canvas[y.cell(compute)][x.cell(dram)], placed = mark, true
	}
	if !placed {
		return append([]string{""}, wrap("No map: it needs GPM counters for DRAM and at least one compute pipe.", wide)...)
	}

	var lines []string
	for row := y.cells - 1; row >= 0; row-- {
		tick := map[int]string{0: "0", y.cells - 2: "pipe", y.cells - 1: "100", y.line(): fmt.Sprintf("%.0f", y.threshold)}[row]
		lines = append(lines, s.spots(append([]spot{{fmt.Sprintf("%4s%s", tick, s.glyph("│", "|")), faint}}, canvas[row]...)))
	}
	rule := func(n int) string { return strings.Repeat(s.glyph("─", "-"), max(n, 0)) }
	bottom := "    " + s.glyph("└", "+") + rule(2) + " DRAM "
	bottom += rule(margin+x.line()-1-width(bottom)) + fmt.Sprintf("%.0f", x.threshold)
	return append(lines, s.paint(faint, bottom+rule(wide-width(bottom)-3)+"100"))
}

// spots paints a row, with one escape sequence for each run of a colour.
func (s Style) spots(row []spot) string {
	var line, run strings.Builder
	for i, spot := range row {
		if run.WriteString(spot.glyph); i == len(row)-1 || row[i+1].color != spot.color {
			line.WriteString(s.paint(spot.color, run.String()))
			run.Reset()
		}
	}
	return line.String()
}
