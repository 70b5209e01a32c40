package smilog

import (
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

// dmonForm reads nvidia-smi dmon, spaced or as CSV.
func dmonForm(h header) (*layout, error) {
	if !isDmonHeader(h.cells) {
		return nil, nil
	}
	l := layoutFor(smi.NewDmonDecoder(h.cells), h.cells, h.separator)
	if !l.hasReading() {
		return nil, &refusal{"this dmon log has no column for utilisation, memory, power or clocks", recordHint}
	}
	if next := h.nextText(); strings.HasPrefix(next, "#") && strings.Contains(next, "Idx") {
		l.units = next
	}
	l.direct = h.separator == ',' || h.separator == ' '
	l.own = true
	l.warmsUp = true
	return l, nil
}

// isDmonHeader also takes the header of pmon.
func isDmonHeader(cells []string) bool {
	has := func(names ...string) bool {
		return slices.ContainsFunc(cells, func(cell string) bool { return slices.Contains(names, strings.ToLower(cell)) })
	}
	if !slices.Contains([]string{"gpu", "date", "time"}, strings.ToLower(cells[0])) || !has("gpu") {
		return false
	}
	return has("gtemp", "mclk", "pclk", "enc", "bar1", "pviol", "sbecc", "rxpci", "gi_id", "gract", "smutil", "fb") ||
		has("pwr") && has("temp") ||
		has("sm") && has("mem")
}
