package smi

import (
	"encoding/binary"
	"time"
)

const (
	timestampLayout = "2006/01/02 15:04:05.000"
	dateWidth       = len("2006/01/02 ")
)

// dayCache reads nvidia-smi's timestamps. It calls time.Parse once a day, since a call for each row
// would cost more than all the rest of the row. Timestamps have no zone and are taken as UTC.
type dayCache struct {
	date     [dateWidth]byte
	midnight int64 // Unix time
	valid    bool
}

// read sets t if the cell at the start of rest is a timestamp.
func (c *dayCache) read(rest []byte, t *time.Time) bool {
	const width = len(timestampLayout)
	if len(rest) < width || len(rest) > width && rest[width] != ',' {
		return false
	}
	if date := (*[dateWidth]byte)(rest); (*date != c.date || !c.valid) && !c.moveTo(date) {
		return false
	}
	// Eight bytes are taken as one word, first byte lowest. An exclusive or with 00:00:00 or .000 turns
	// each digit into its value and each mark into 0. Adding the headroom carries any byte that is
	// larger than it may be into its top bit.
	const (
		clockZeros, clockHeadroom       = 0x30303a30303a3030, 0x76797f767a7f767d
		fractionZeros, fractionHeadroom = 0x3030302e, 0x7676767f
		topBits                         = 0x8080808080808080
	)
	clock := binary.LittleEndian.Uint64(rest[dateWidth:]) ^ clockZeros
	fraction := uint64(binary.LittleEndian.Uint32(rest[dateWidth+8:])) ^ fractionZeros
	misfits := clock | (clock + clockHeadroom) | fraction | (fraction + fractionHeadroom)

	pairs := 10*clock + clock>>8 // each byte becomes ten times itself plus the next
	hour, minute, second := byteOf(pairs, 0), byteOf(pairs, 3), byteOf(pairs, 6)
	if misfits&topBits != 0 || hour > 23 || second > 60 {
		return false
	}
	millis := 100*byteOf(fraction, 1) + 10*byteOf(fraction, 2) + byteOf(fraction, 3)
	*t = time.Unix(c.midnight+hour*3600+minute*60+second, millis*1e6).UTC()
	return true
}

func byteOf(word uint64, n int) int64 { return int64(byte(word >> (8 * n))) }

func (c *dayCache) moveTo(date *[dateWidth]byte) bool {
	if date[4] != '/' || date[dateWidth-1] != ' ' {
		return false
	}
	t, err := time.Parse(timestampLayout[:dateWidth], string(date[:]))
	// Any two times of a log must lie within the range of a time.Duration.
	if err != nil || t.Year() < 1969 || t.Year() > 2200 {
		return false
	}
	*c = dayCache{date: *date, midnight: t.Unix(), valid: true}
	return true
}
