package view

import (
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
)

// grid is a table without borders. A heading that starts with ">" aligns its column right.
type grid struct {
	style    Style
	headings []string
	rows     [][]string
}

func (s Style) grid(headings ...string) *grid { return &grid{style: s, headings: headings} }

// add takes cells that are already clean.
func (g *grid) add(cells ...string) { g.rows = append(g.rows, cells) }

const gutter = "  "

// room is the width left for one column when all the others have what they need.
func (g *grid) room(column int) int {
	left := g.style.Width
	for i, heading := range g.headings {
		if i == column {
			continue
		}
		widest := width(strings.TrimPrefix(heading, ">"))
		for _, row := range g.rows {
			widest = max(widest, width(row[i]))
		}
		left -= widest + len(gutter)
	}
	return left
}

// squeeze cleans a column of outside text and shortens it so that the table fits.
func (g *grid) squeeze(column int) *grid {
	room := max(g.room(column), 12)
	for _, row := range g.rows {
		row[column] = g.style.fit(row[column], room)
	}
	return g
}

// lines returns the heading and then a line for each row.
func (g *grid) lines() []string {
	useNarrowGlyphs()
	w := table.NewWriter()
	w.SetStyle(table.Style{Box: table.BoxStyle{PaddingRight: gutter}})
	heading := make(table.Row, len(g.headings))
	configs := make([]table.ColumnConfig, len(g.headings))
	for i, h := range g.headings {
		name, right := strings.CutPrefix(h, ">")
		heading[i] = g.style.paint(strong, name)
		configs[i].Number = i + 1
		if right {
			configs[i].Align = text.AlignRight
			configs[i].AlignHeader = text.AlignRight
		}
	}
	w.SetColumnConfigs(configs)
	w.AppendHeader(heading)
	for _, cells := range g.rows {
		row := make(table.Row, len(cells))
		for i, cell := range cells {
			row[i] = cell
		}
		w.AppendRow(row)
	}
	lines := strings.Split(w.Render(), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines
}

func (g *grid) String() string { return strings.Join(g.lines(), "\n") + "\n" }
