package view

import (
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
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

// widths has what each column needs.
func (g *grid) widths() []int {
	widths := make([]int, len(g.headings))
	for i, heading := range g.headings {
		widths[i] = width(strings.TrimPrefix(heading, ">"))
		for _, row := range g.rows {
			widths[i] = max(widths[i], width(row[i]))
		}
	}
	return widths
}

// room is the width left for some columns, or for a further one, when all the others have what they need.
func (g *grid) room(columns ...int) int {
	left := g.style.Width
	for i, needed := range g.widths() {
		if !slices.Contains(columns, i) {
			left -= needed + len(gutter)
		}
	}
	return left
}

// commandHeading is over the cells that [describe] writes.
const commandHeading = "COMMAND"

// squeeze cleans some columns of outside text, and shortens the widest of them until the table fits.
func (g *grid) squeeze(columns ...int) *grid {
	const shortest = 8
	for _, row := range g.rows {
		for _, column := range columns {
			row[column] = words.Clean(row[column])
		}
	}
	widths := g.widths()
	neededAt := func(limit int) int {
		needed := -len(gutter)
		for _, column := range columns {
			needed += min(widths[column], limit) + len(gutter)
		}
		return needed
	}
	room := g.room(columns...)
	limit := max(room, shortest)
	for limit > shortest && neededAt(limit) > room {
		limit--
	}
	for _, column := range columns {
		fit := g.style.fit
		if g.headings[column] == commandHeading {
			fit = g.style.fitAmong(each(g.rows, func(row []string) string { return row[column] }))
		}
		for _, row := range g.rows {
			row[column] = fit(row[column], limit)
		}
	}
	return g
}

// without returns the table less one column.
func (g *grid) without(column int) *grid {
	rest := g.style.grid(slices.Concat(g.headings[:column], g.headings[column+1:])...)
	for _, row := range g.rows {
		rest.add(slices.Concat(row[:column], row[column+1:])...)
	}
	return rest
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
		w.AppendRow(each(cells, func(cell string) any { return cell }))
	}
	lines := strings.Split(w.Render(), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines
}

func (g *grid) String() string { return strings.Join(g.lines(), "\n") + "\n" }
