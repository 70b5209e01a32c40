package smilog

import (
	"math"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/smi/internal/spelling"
)

// column returns the cells of the rows at position i that hold something.
func column(rows [][]string, i int) []string {
	var cells []string
	for _, row := range rows {
		if i < len(row) && !isBlank(row[i]) {
			cells = append(cells, row[i])
		}
	}
	return cells
}

func isBlank(cell string) bool { return cell == "" || spelling.IsUnknown(cell) }

// profile sums up the numbers of a column.
type profile struct {
	count     int
	min, max  float64
	high      float64 // nine in ten are at most this
	unit      string  // of the first
	decimals  bool    // some value is written with decimals
	fractions bool    // some value is not a whole number
	rising    bool    // each value is above the one before
}

func profileOf(cells []string) profile {
	p := profile{rising: true}
	var values []float64
	for _, cell := range cells {
		value, unit, ok := number(cell)
		if !ok {
			continue
		}
		if len(values) == 0 {
			p.unit = unit
		} else if value <= values[len(values)-1] {
			p.rising = false
		}
		p.decimals = p.decimals || strings.ContainsAny(cell, ".,")
		p.fractions = p.fractions || value != math.Trunc(value)
		values = append(values, value)
	}
	p.count = len(values)
	if p.count > 0 {
		slices.Sort(values)
		p.min = values[0]
		p.max = values[p.count-1]
		p.high = values[p.count*9/10]
	}
	return p
}

// mode returns the most common value, the largest of those equally common, and its count.
func mode(values []int) (value, times int) {
	counts := map[int]int{}
	for _, v := range values {
		counts[v]++
		if counts[v] > times || counts[v] == times && v > value {
			value = v
			times = counts[v]
		}
	}
	return value, times
}
