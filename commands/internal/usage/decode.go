package usage

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Readings beyond these are damage.
const (
	mostGPUIndex = 1023
	mostPercent  = 100
	mostWatts    = 10_000
	mostMiB      = 1 << 30
)

// decoder turns the lines under one header into rows.
type decoder struct {
	layout
	cells []string
	err   error // about the first bad cell of the current line

	// All the rows of a sample have the same time, which is parsed once.
	timeCell string
	time     time.Time
}

// decode returns an error that names what is wrong with the line.
func (d *decoder) decode(line string) (Row, error) {
	d.cells = d.split(line, d.cells[:0])
	d.err = nil
	if len(d.cells) < d.width {
		return Row{}, fmt.Errorf("it has %s of %d", words.Count(len(d.cells), "cell"), d.width)
	}
	gpu := d.id(gpuColumn, mostGPUIndex)
	if !gpu.Known {
		d.refuse(gpuColumn)
	}
	row := Row{
		Time:            d.sampleTime(),
		Host:            d.text(hostColumn),
		GPU:             gpu.Value,
		UUID:            d.text(uuidColumn),
		CardUtilization: d.figure(cardUtilizationColumn, mostPercent),
		CardPower:       d.figure(cardPowerColumn, mostWatts),
		PID:             d.id(pidColumn, math.MaxUint32),
		User:            d.text(userColumn),
		UID:             d.id(uidColumn, math.MaxUint32),
		Program:         d.text(programColumn),
		Memory:          d.whole(memoryColumn, mostMiB),
		Utilization:     d.figure(utilizationColumn, mostPercent),
	}
	return row, d.err
}

func (d *decoder) cell(c column) string {
	if !d.has(c) {
		return ""
	}
	return d.cells[d.positions[c]]
}

func (d *decoder) refuse(c column) {
	if d.err == nil {
		d.err = fmt.Errorf("its %s cannot be %.40q", columnNames()[c], d.cell(c))
	}
}

func (d *decoder) text(c column) string { return words.FromCell(d.cell(c)) }

// figure reads a number that may have decimals, after a point or a comma.
func (d *decoder) figure(c column, most float64) Figure {
	return d.number(c, strings.Replace(d.cell(c), ",", ".", 1), most)
}

// whole reads a column that is written without decimals. So a mark before three digits groups
// thousands, while 41207.0 is how pandas writes such a column if it has empty cells.
func (d *decoder) whole(c column, most float64) Figure {
	cell := d.cell(c)
	isMark := func(r rune) bool { return r < '0' || r > '9' }
	if strings.ContainsFunc(cell, isMark) && groupedDigits().MatchString(cell) {
		return d.number(c, strings.Join(strings.FieldsFunc(cell, isMark), ""), most)
	}
	return d.figure(c, most)
}

var groupedDigits = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d{1,3}([,.'\p{Zs}]\d{3})+$`) })

func (d *decoder) number(c column, text string, most float64) Figure {
	if text == "" {
		return Figure{}
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || value < 0 || value > most {
		d.refuse(c)
	}
	return smi.Some(value)
}

func (d *decoder) id(c column, most float64) smi.Optional[int] {
	f := d.whole(c, most)
	if f.Value != math.Trunc(f.Value) {
		d.refuse(c)
	}
	return smi.Optional[int]{Value: int(f.Value), Known: f.Known}
}

func (d *decoder) sampleTime() time.Time {
	cell := d.cell(timeColumn)
	if cell == d.timeCell && cell != "" {
		return d.time
	}
	at, ok := parseTime(cell, time.UTC)
	if !ok {
		d.refuse(timeColumn)
		return at
	}
	d.timeCell = cell
	d.time = at
	return at
}
