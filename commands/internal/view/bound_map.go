package view

import (
	"fmt"
	"math"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
)

// mapMargin is the width of the vertical axis with its ticks.
const mapMargin = 6

// mapCell is one character of the map.
type mapCell struct {
	glyph string
	color text.Color
}

// mapAxis maps a percentage to one of several cells. The threshold has a cell to itself, so that
// a dot is always on its true side of the line.
type mapAxis struct {
	name      string
	cells     int
	threshold float64
}

func (a mapAxis) line() int {
	return min(max(int(math.Round(a.threshold/100*float64(a.cells-1))), 1), a.cells-2)
}

func (a mapAxis) cell(percent float64) int {
	percent = max(percent, 0)
	if percent < a.threshold {
		return int(percent / a.threshold * float64(a.line()))
	}
	above := a.cells - a.line() - 1
	share := (percent - a.threshold) / max(100-a.threshold, 1)
	return a.line() + 1 + min(int(share*float64(above)), above-1)
}

// mapCanvas is the map being drawn. Its rows go from the bottom up.
type mapCanvas struct {
	x, y mapAxis
	rows [][]mapCell
}

func (s Style) newCanvas(x, y mapAxis) *mapCanvas {
	c := &mapCanvas{x: x, y: y, rows: make([][]mapCell, y.cells)}
	for row := range c.rows {
		c.rows[row] = make([]mapCell, x.cells)
		for column := range c.rows[row] {
			glyph := " "
			switch {
			case row == y.line() && column == x.line():
				glyph = s.glyph("┼", "+")
			case row == y.line():
				glyph = s.glyph("╌", "-")
			case column == x.line():
				glyph = s.glyph("╎", ":")
			}
			c.rows[row][column] = mapCell{glyph, faint}
		}
	}
	return c
}

func (c *mapCanvas) write(row, column int, label string) {
	column = max(column, 0)
	for i := 0; i < len(label) && column+i < c.x.cells; i++ {
		c.rows[row][column+i] = mapCell{label[i : i+1], faint}
	}
}

// nameRegions puts the names by the lines, since real work gathers along the edges.
func (c *mapCanvas) nameRegions(topLeft, topRight, bottomLeft, bottomRight string) {
	above, below := c.y.line()+1, c.y.line()-1
	c.write(above, c.x.line()-1-len(topLeft), topLeft)
	c.write(above, c.x.cells-len(topRight), topRight)
	c.write(below, c.x.line()-1-len(bottomLeft), bottomLeft)
	c.write(below, c.x.cells-len(bottomRight), bottomRight)
}

// drawMap draws the selected card's last seconds, with memory across and compute or power up.
func (l boundScreen) drawMap(s Style, wide, high int) []string {
	card := l.selected
	canvas := l.emptyMap(s, wide-mapMargin, high-1)
	placed := false
	for i := range l.selected.Detail.Trail {
		at, ok := l.selected.Detail.Trail[i].Position(card.Basis)
		if !ok {
			continue
		}
		const recentSeconds = 10
		mark := mapCell{s.glyph("·", "."), faint}
		switch age := len(l.selected.Detail.Trail) - 1 - i; {
		case age == 0 && !card.Stale:
			mark = mapCell{s.paint(strong, s.glyph("●", "@")), verdictColor(card.Verdict)}
		case age < recentSeconds:
			mark = mapCell{s.glyph("•", "o"), plain}
		}
		canvas.rows[canvas.y.cell(at.Y)][canvas.x.cell(at.X)] = mark
		placed = true
	}
	if placed {
		return canvas.lines(s)
	}
	needs := "counters for DRAM and at least one compute pipe"
	if card.Basis == verdict.Coarse {
		needs = "utilization.memory, power.draw and power.limit"
	}
	return append([]string{""}, wrap("No map: it needs "+needs+".", wide)...)
}

func (l boundScreen) emptyMap(s Style, columns, rows int) *mapCanvas {
	t := &l.Thresholds
	if l.selected.Basis == verdict.Counters {
		canvas := s.newCanvas(mapAxis{"DRAM", columns, t.DRAM}, mapAxis{"pipe", rows, t.Tensor})
		canvas.nameRegions("compute-bound", "near peak", "under-utilised", "memory-bound")
		return canvas
	}
	hard := t.Hard
	if trail := l.selected.Detail.Trail; len(trail) > 0 {
		hard = trail[len(trail)-1].HardPowerShare(t)
	}
	canvas := s.newCanvas(mapAxis{"mem ctl", columns, t.MemoryController()}, mapAxis{"power", rows, hard})
	canvas.nameRegions("working hard", "memory", "power to spare", "memory")
	canvas.write(rows-1, 0, "COARSE MAP")
	return canvas
}

// lines adds the axes, and returns the rows from the top.
func (c *mapCanvas) lines(s Style) []string {
	var lines []string
	for row := c.y.cells - 1; row >= 0; row-- {
		axis := mapCell{fmt.Sprintf("%*s%s", mapMargin-1, c.tick(row), s.glyph("│", "|")), faint}
		lines = append(lines, s.paintCells(append([]mapCell{axis}, c.rows[row]...)))
	}
	rule := func(n int) string { return strings.Repeat(s.glyph("─", "-"), max(n, 0)) }
	bottom := strings.Repeat(" ", mapMargin-1) + s.glyph("└", "+") + rule(2) + " " + c.x.name + " "
	bottom += rule(mapMargin+c.x.line()-1-width(bottom)) + fmt.Sprintf("%.0f", c.x.threshold)
	bottom += rule(mapMargin+c.x.cells-width(bottom)-len("100")) + "100"
	return append(lines, s.paint(faint, bottom))
}

func (c *mapCanvas) tick(row int) string {
	nameRow := c.y.cells - 2
	if nameRow == c.y.line() {
		nameRow--
	}
	switch row {
	case c.y.line():
		return fmt.Sprintf("%.0f", c.y.threshold)
	case c.y.cells - 1:
		return "100"
	case nameRow:
		return c.y.name
	case 0:
		return "0"
	}
	return ""
}

// paintCells paints a row, with one escape sequence for each run of a colour.
func (s Style) paintCells(row []mapCell) string {
	var line, run strings.Builder
	for i, cell := range row {
		run.WriteString(cell.glyph)
		if i == len(row)-1 || row[i+1].color != cell.color {
			line.WriteString(s.paint(cell.color, run.String()))
			run.Reset()
		}
	}
	return line.String()
}
