package smilog

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unique"

	"github.com/gpu-toolbox/gpu/smi"
)

// Writer writes a log in format 1. To continue a log, write another after it.
type Writer struct {
	w         io.Writer
	recording Recording
	zone      *time.Location
	spots     map[unique.Handle[smi.Spot]]int // the numbers that # lines have given them
	buf       []byte
	begun     bool // the header is out
	torn      bool // a failed write left half a line
}

// NewWriter returns a writer that has written nothing yet. It ignores r.Exit and r.Events; see
// [Writer.End] and [Writer.Note].
func NewWriter(w io.Writer, r Recording) *Writer {
	return &Writer{w: w, recording: r, zone: r.Zone()}
}

// Write adds a row for each sample, after the header if that is still due. It makes a single call
// of the underlying Write, so a killed recorder leaves whole ticks.
func (w *Writer) Write(samples []smi.Sample) error {
	w.begin()
	for i := range samples {
		w.appendRow(&samples[i])
	}
	return w.flush()
}

// Note adds the lines of an event, after the header if that is still due.
func (w *Writer) Note(event Event) error {
	w.begin()
	w.buf = appendComment(w.buf, string(event.Kind), eventComment(event, w.zone))
	w.buf = appendProcesses(w.buf, event.Processes)
	return w.flush()
}

// End writes the closing line, with the job's exit status.
func (w *Writer) End(exit smi.Optional[int]) error {
	w.begin()
	w.buf = appendComment(w.buf, "exit", cmp.Or(optionalText(exit), "unknown"))
	return w.flush()
}

func (w *Writer) begin() {
	w.buf = w.buf[:0]
	if w.torn {
		w.buf = append(w.buf, '\n')
	}
	if w.begun {
		return
	}
	w.appendLine(slices.Concat(fixedColumns(), w.recording.Extra, cellsOf(addedFields(), columnName), []string{sightingsColumn}))
	w.buf = append(w.buf, w.recording.comments()...)
}

func (w *Writer) flush() error {
	if len(w.buf) == 0 {
		return nil
	}
	n, err := w.w.Write(w.buf)
	if n > 0 {
		w.torn = w.buf[n-1] != '\n'
	}
	w.begun = w.begun || err == nil
	return err
}

func (w *Writer) appendRow(s *smi.Sample) {
	sightings := s.Sightings.Commonest(spotsPerRow)
	w.appendSpots(sightings)
	var stamp string
	if !s.Time.IsZero() {
		stamp = s.Time.In(w.zone).Format("2006/01/02 15:04:05.000")
	}
	extra := make([]string, len(w.recording.Extra))
	copy(extra, s.Extra)
	reading := func(f smi.Field) string { return readingCell(s, f) }
	fixed := fixedCells(stamp, optionalText(s.Index), s.UUID, reading)
	w.appendLine(slices.Concat(fixed, extra, cellsOf(addedFields(), reading), []string{w.sightingsCell(sightings)}))
}

// readingCell writes a reading as nvidia-smi does. It is empty for one that is not known.
func readingCell(s *smi.Sample, f smi.Field) string {
	v, known := s.Get(f)
	var number string
	switch {
	case !known || math.IsNaN(v) || math.IsInf(v, 0) || v < 0:
		return ""
	case f == smi.ClockReasons:
		number = fmt.Sprintf("0x%016X", uint64(v))
	case f == smi.Power || f == smi.PowerLimit:
		number = strconv.FormatFloat(v, 'f', 2, 64)
	case f.IsCounter() || slices.Contains(addedFields(), f):
		number = strconv.FormatFloat(math.Round(v*100)/100, 'f', -1, 64)
	default:
		number = strconv.FormatInt(int64(math.Round(v)), 10)
	}
	return strings.TrimSpace(number + " " + f.Unit())
}

// appendLine quotes nothing, so what would break the row becomes a space.
func (w *Writer) appendLine(cells []string) {
	blank := func(r rune) rune {
		if r < ' ' || r == ',' || r == '"' || r == 0x7f {
			return ' '
		}
		return r
	}
	for i, cell := range cells {
		cells[i] = strings.Map(blank, cmp.Or(cell, "[N/A]"))
	}
	w.buf = fmt.Appendln(w.buf, strings.Join(cells, ", "))
}

func optionalText(n smi.Optional[int]) string {
	if !n.Known {
		return ""
	}
	return strconv.Itoa(n.Value)
}
