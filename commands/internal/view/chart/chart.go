// Package chart is the geometry of the page's charts: SVG paths, round ticks, and the spread of many lines.
package chart

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// The size of a chart's box, which the page stretches.
const (
	Width  = 1000
	Height = 1000
)

// Point is a value at a time. A value of NaN breaks the line there.
type Point struct{ At, Value float64 }

// Line is points in order of time.
type Line []Point

// Top returns the highest value, or 0 if there is none.
func (l Line) Top() (top float64) {
	for _, p := range l {
		if p.Value > top {
			top = p.Value
		}
	}
	return top
}

// Known reports whether the line has any value.
func (l Line) Known() bool {
	return slices.ContainsFunc(l, func(p Point) bool { return !math.IsNaN(p.Value) })
}

// stretches calls visit with the bounds of each unbroken part.
func (l Line) stretches(visit func(from, to int)) {
	from := 0
	for i := range len(l) + 1 {
		if i < len(l) && !math.IsNaN(l[i].Value) {
			continue
		}
		if i > from {
			visit(from, i)
		}
		from = i + 1
	}
}

// Scale maps times from 0 to Length, and values from 0 to Top, onto the box.
type Scale struct{ Length, Top float64 }

func (s Scale) write(path *strings.Builder, p Point) {
	x := Width * p.At / s.Length
	y := Height * (1 - min(p.Value/s.Top, 1))
	fmt.Fprintf(path, " %.0f,%.0f", x, y)
}

// Path draws a line. A point on its own becomes a dot.
func (s Scale) Path(l Line) string {
	var path strings.Builder
	l.stretches(func(from, to int) {
		path.WriteByte('M')
		for _, p := range l[from:to] {
			s.write(&path, p)
		}
		path.WriteString("h0")
	})
	return path.String()
}

// Area draws what lies between two lines that have the same times and breaks.
func (s Scale) Area(low, high Line) string {
	var path strings.Builder
	high.stretches(func(from, to int) {
		path.WriteByte('M')
		for _, p := range high[from:to] {
			s.write(&path, p)
		}
		for _, p := range slices.Backward(low[from:to]) {
			s.write(&path, p)
		}
		path.WriteByte('Z')
	})
	return path.String()
}
