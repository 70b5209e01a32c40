package smilog

import (
	"bytes"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unique"

	"github.com/gpu-toolbox/gpu/smi"
)

// A row's sightings are in one cell, such as "1=48 2=39 3=9". Each number before a count is that of
// an earlier # line, which spells the spot out.
const (
	sightingsColumn = "host.lines"
	spotKey         = "spot"

	spotsPerRow = 24
	// mostSpots bounds the memory of writer and reader. At half of it the writer starts its numbers again.
	mostSpots = 2048
)

// appendSpots writes the # lines that a sample's row needs.
func (w *Writer) appendSpots(sightings smi.Sightings) {
	if w.spots == nil || len(w.spots) >= mostSpots/2 {
		w.spots = map[unique.Handle[smi.Spot]]int{}
	}
	for _, s := range sightings {
		if w.spots[s.Spot] > 0 {
			continue
		}
		w.spots[s.Spot] = len(w.spots) + 1
		spot := s.Spot.Value()
		comment := fmt.Sprintf("id=%d role=%s", w.spots[s.Spot], spot.Role)
		if spot.File != "" {
			comment += " " + frameComment(spot.Frame)
		}
		if spot.Call != "" {
			comment += " call=" + escapeWord(endOf(spot.Call))
		}
		w.buf = appendComment(w.buf, spotKey, comment)
	}
}

func (w *Writer) sightingsCell(sightings smi.Sightings) string {
	counts := make([]string, len(sightings))
	for i, s := range sightings {
		counts[i] = fmt.Sprintf("%d=%d", w.spots[s.Spot], s.Times)
	}
	return strings.Join(counts, " ")
}

func (p *parts) addSpot(settings url.Values) {
	if id := optionalInt(settings.Get("id")).Value; id > 0 && id < mostSpots {
		p.spots[id] = unique.Make(smi.Spot{Role: smi.Role(settings.Get("role")), Frame: frameOf(settings), Call: settings.Get("call")})
	}
}

// readSightings takes them from the row, which has so many cells from theirs on. It gives none if any
// cannot be read, as in a log that was truncated while it grew, since the others' shares would be too large.
func (p *parts) readSightings(row []byte, separator byte, cells int) (sightings smi.Sightings) {
	const padding, mostTimes = " \r\",;\t", 1 << 20
	var cell []byte
	row = bytes.TrimRight(row, padding)
	for range cells {
		at := bytes.LastIndexByte(row, separator)
		row, cell = row[:max(at, 0)], row[at+1:]
	}
	for count := range bytes.FieldsSeq(bytes.Trim(cell, padding)) {
		idText, timesText, _ := bytes.Cut(count, []byte("="))
		if len(timesText) == 0 {
			return nil
		}
		id, _ := strconv.Atoi(string(idText))
		times, _ := strconv.Atoi(string(timesText))
		spot, known := p.spots[id]
		if !known || times <= 0 || times > mostTimes || len(sightings) > 2*spotsPerRow {
			return nil
		}
		sightings = sightings.Add(smi.Sighting{Spot: spot, Times: times})
	}
	return sightings
}
