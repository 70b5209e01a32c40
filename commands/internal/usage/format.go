// Package usage writes the usage log, and adds it up into GPU-hours by user, host, card and day.
package usage

import (
	"bytes"
	"encoding/csv"
	"math"
	"strconv"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Header is the first line of format 1. Later releases may only add columns at its end.
const Header = "time,host,gpu,uuid,card_utilization_pct,card_power_w,pid,user,uid,program,memory_mib,utilization_pct\n"

// column is a position in [Header].
type column int

const (
	timeColumn column = iota
	hostColumn
	gpuColumn
	uuidColumn
	cardUtilizationColumn
	cardPowerColumn
	pidColumn
	userColumn
	uidColumn
	programColumn
	memoryColumn
	utilizationColumn
	columnCount
)

// Figure is a number that may be unknown.
type Figure = smi.Optional[float64]

// Row is one holder of one card at one time, or a card that has none.
type Row struct {
	Time            time.Time
	Host            string
	GPU             int
	UUID            string
	CardUtilization Figure // %
	CardPower       Figure // W

	PID         smi.Optional[int] // unknown for memory that no listed process holds
	User        string
	UID         smi.Optional[int]
	Program     string
	Memory      Figure // MiB
	Utilization Figure // %

	part int // numbers the header that it was read under; the rows under one are in the order of writing
}

// owner is whom a holder's hours go to. It is the name, since one person's UID can differ by host.
func (r *Row) owner() string {
	switch {
	case r.User != "":
		return r.User
	case r.UID.Known:
		return strconv.Itoa(r.UID.Value)
	}
	return "(unknown)"
}

func (r *Row) hasHolder() bool {
	return r.PID.Known || r.User != "" || r.Memory.Known
}

// observed is false for the row of a card that could not be read, which has nothing but its name.
func (r *Row) observed() bool {
	return r.hasHolder() || r.CardUtilization.Known || r.CardPower.Known
}

// Format writes rows as lines of the log.
func Format(rows []Row) []byte {
	var text bytes.Buffer
	lines := csv.NewWriter(&text)
	for _, r := range rows {
		_ = lines.Write(r.cells()) // a buffer takes everything
	}
	lines.Flush()
	return text.Bytes()
}

func (r *Row) cells() []string {
	return []string{
		timeColumn:            r.Time.UTC().Format(time.RFC3339),
		hostColumn:            words.Cell(r.Host),
		gpuColumn:             strconv.Itoa(r.GPU),
		uuidColumn:            words.Cell(r.UUID),
		cardUtilizationColumn: formatFigure(r.CardUtilization),
		cardPowerColumn:       formatFigure(r.CardPower),
		pidColumn:             formatID(r.PID),
		userColumn:            words.Cell(r.User),
		uidColumn:             formatID(r.UID),
		programColumn:         words.Cell(r.Program),
		memoryColumn:          formatFigure(r.Memory),
		utilizationColumn:     formatFigure(r.Utilization),
	}
}

// formatFigure keeps one decimal, and never rounds a little work down to none, which means idle.
func formatFigure(f Figure) string {
	if !f.Known {
		return ""
	}
	rounded := math.Round(10*f.Value) / 10
	if f.Value > 0 {
		rounded = max(rounded, 0.1)
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func formatID(id smi.Optional[int]) string {
	if !id.Known {
		return ""
	}
	return strconv.Itoa(id.Value)
}
