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

type pixel struct{ x, y int }

func (s Scale) pixel(p Point) pixel {
	x := Width * p.At / s.Length
	y := Height * (1 - min(p.Value/s.Top, 1))
	return pixel{int(math.Round(x)), int(math.Round(y))}
}

// write leaves out the points inside a level part, which add nothing.
func (s Scale) write(path *strings.Builder, points []Point) {
	for i, p := range points {
		at := s.pixel(p)
		inner := i > 0 && i < len(points)-1
		if inner && s.pixel(points[i-1]).y == at.y && s.pixel(points[i+1]).y == at.y {
			continue
		}
		fmt.Fprintf(path, " %d,%d", at.x, at.y)
	}
}

// Path draws a line. A point on its own becomes a dot.
func (s Scale) Path(l Line) string {
	var path strings.Builder
	l.stretches(func(from, to int) {
		path.WriteByte('M')
		s.write(&path, l[from:to])
		path.WriteString("h0")
	})
	return path.String()
}

// Area draws what lies between two lines that have the same times and breaks.
func (s Scale) Area(low, high Line) string {
	var path strings.Builder
	high.stretches(func(from, to int) {
		path.WriteByte('M')
		s.write(&path, high[from:to])
		back := slices.Clone(low[from:to])
		slices.Reverse(back)
		s.write(&path, back)
		path.WriteByte('Z')
	})
	return path.String()
}
