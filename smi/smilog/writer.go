package smilog

import (
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unique"

	"github.com/gpu-toolbox/gpu/smi"
)

const unknownCell = "[N/A]"

// Writer writes a log in format 1. To continue a log, write another after it.
type Writer struct {
	w         io.Writer
	recording Recording
	zone      *time.Location
	added     []smi.Field
	spots     map[unique.Handle[smi.Spot]]int // the numbers that # lines have given them
	buf       []byte
	begun     bool // the header is out
	torn      bool // a failed write left half a line
}

// NewWriter returns a writer that has written nothing yet. It ignores r.Exit and r.Events; see
// [Writer.End] and [Writer.Note].
func NewWriter(w io.Writer, r Recording) *Writer {
	return &Writer{w: w, recording: r, zone: r.zone(), added: addedFields()}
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
	status := "unknown"
	if exit.Known {
		status = strconv.Itoa(exit.Value)
	}
	w.buf = appendComment(w.buf, "exit", status)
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
	w.buf = append(w.buf, strings.Join(fixedColumns(), ", ")...)
	for _, name := range w.recording.Extra {
		w.appendText(name)
	}
	for _, f := range w.added {
		w.appendText(columnName(f))
	}
	w.appendText(sightingsColumn)
	w.buf = append(w.buf, '\n')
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
	if s.Time.IsZero() {
		w.buf = append(w.buf, unknownCell...)
	} else {
		w.buf = s.Time.In(w.zone).AppendFormat(w.buf, "2006/01/02 15:04:05.000")
	}
	for _, f := range leadingFields() {
		w.appendReading(s, f)
	}
	if s.Index.Known {
		w.buf = append(w.buf, ", "...)
		w.buf = strconv.AppendInt(w.buf, int64(s.Index.Value), 10)
	} else {
		w.appendText("")
	}
	w.appendText(s.UUID)
	for _, f := range trailingFields() {
		w.appendReading(s, f)
	}
	for i := range w.recording.Extra {
		if i < len(s.Extra) {
			w.appendText(s.Extra[i])
		} else {
			w.appendText("")
		}
	}
	for _, f := range w.added {
		w.appendReading(s, f)
	}
	w.appendSightings(sightings)
	w.buf = append(w.buf, '\n')
}

func (w *Writer) appendReading(s *smi.Sample, f smi.Field) {
	v, known := s.Get(f)
	if !known || math.IsNaN(v) || math.IsInf(v, 0) || v < 0 {
		w.appendText("")
		return
	}
	w.buf = append(w.buf, ", "...)
	switch {
	case f == smi.ClockReasons:
		w.buf = appendMask(w.buf, uint64(v))
	case f == smi.Power || f == smi.PowerLimit:
		w.buf = strconv.AppendFloat(w.buf, v, 'f', 2, 64)
	case f.IsCounter() || slices.Contains(w.added, f):
		w.buf = strconv.AppendFloat(w.buf, math.Round(v*100)/100, 'f', -1, 64)
	default:
		w.buf = strconv.AppendInt(w.buf, int64(math.Round(v)), 10)
	}
	if unit := f.Unit(); unit != "" {
		w.buf = append(w.buf, ' ')
		w.buf = append(w.buf, unit...)
	}
}

// appendMask writes 0x%016X without fmt, which allocates whenever its pool has been emptied.
func appendMask(buf []byte, mask uint64) []byte {
	buf = append(buf, "0x"...)
	for shift := 60; shift >= 0; shift -= 4 {
		buf = append(buf, "0123456789ABCDEF"[mask>>shift&0xF])
	}
	return buf
}

// appendText adds a cell. Since nothing is quoted, what would break the row becomes a space.
func (w *Writer) appendText(text string) {
	if text == "" {
		text = unknownCell
	}
	w.buf = append(w.buf, ", "...)
	for i := range len(text) {
		b := text[i]
		if b < ' ' || b == ',' || b == '"' || b == 0x7f {
			b = ' '
		}
		w.buf = append(w.buf, b)
	}
}
