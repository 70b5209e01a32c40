package smilog

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
)

// unitlessColumn is a script's column that is read in nvidia-smi's unit because its first rows
// allow that. A log may begin with an idle card, so the later rows have to bear it out.
type unitlessColumn struct {
	title string
	field smi.Field
}

// columnPeak is what a whole log has shown of a unitless column.
type columnPeak struct {
	unitlessColumn
	max       float64
	fractions bool // some value is not a whole number
}

// watchUnits notes the values that the current row has in the columns.
func (p *parser) watchUnits(columns []unitlessColumn) {
	for _, c := range columns {
		at := slices.IndexFunc(p.notes.peaks, func(peak columnPeak) bool { return peak.unitlessColumn == c })
		if at < 0 {
			at = len(p.notes.peaks)
			p.notes.peaks = append(p.notes.peaks, columnPeak{unitlessColumn: c})
		}
		peak := &p.notes.peaks[at]
		value, _ := p.sample.Get(c.field)
		peak.max = max(peak.max, value)
		peak.fractions = peak.fractions || value != math.Trunc(value)
	}
}

// doubt says why the column's figures are probably wrong, or is "".
func (c columnPeak) doubt() string {
	switch {
	case c.field.Unit() == "%" && c.max <= 1 && c.fractions:
		return fmt.Sprintf("column %s was read as a percentage, but it stays between 0 and 1: "+
			"if it holds fractions of 1, the utilisation is 100 times what is reported", quote(c.title))
	case c.max > mostMiB:
		return fmt.Sprintf("column %s was read as MiB, but it reaches %s, so the memory figures are probably wrong; "+
			"put the unit in its name, as in memory_used_kb", quote(c.title), withCommas(c.max))
	}
	return ""
}
