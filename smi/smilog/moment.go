package smilog

import (
	"bytes"
	"strings"
	"time"
)

// moment is a date, a time of day or both, as written.
type moment struct {
	parts  [6]int // the numbers outside the clock, in their order
	count  int
	yearAt int  // which part has four digits, or -1
	month  int  // if given by name
	dotted bool // 31.12.2024, which is never month first

	clock    time.Duration // since midnight
	hasClock bool
	noHour   bool // 23:29.9, all that Excel keeps of a timestamp
	offset   time.Duration
}

// parseMoment reads the forms of ISO 8601, date(1), ctime, Windows and spreadsheets.
func parseMoment(text []byte) (moment, bool) {
	const longest = 64
	m := moment{yearAt: -1}
	if len(text) > longest {
		return m, false
	}
	for len(text) > 0 {
		n, ok := 1, true
		switch b := text[0]; {
		case isDigit(b):
			n, ok = m.readDigits(text)
		case isLetter(b):
			for n < len(text) && isLetter(text[n]) {
				n++
			}
			ok = m.readWord(text[:n])
		case m.hasClock && m.count > 0 && (b == '+' || b == '-'):
			n, ok = m.readOffset(text)
		case b == '.':
			m.dotted = m.dotted || m.count == 1
		default:
			ok = b > '~' || strings.IndexByte(" /-_,", b) >= 0
		}
		if !ok {
			return m, false
		}
		text = text[n:]
	}
	if m.count == 6 && !m.hasClock && m.yearAt == 0 { // 2024-12-31_23-59-59
		if m.count = 3; !m.setClock(m.parts[3], m.parts[4], m.parts[5]) {
			return m, false
		}
	}
	switch {
	case m.month != 0:
		return m, m.count == 1 || m.count == 2
	case m.count == 3:
		return m, m.yearAt == 0 || m.yearAt == 2 || m.yearAt < 0 && m.hasClock
	}
	return m, m.count == 0 && m.hasClock
}

func (m *moment) readDigits(text []byte) (int, bool) {
	n := leadingDigits(text)
	switch {
	case n <= 2 && n < len(text) && text[n] == ':' && !m.hasClock:
		return m.readClock(text)
	case (n == 8 || n == 14) && m.count == 0: // 20241231
		m.parts, m.count, m.yearAt = [6]int{atoi(text[:4]), atoi(text[4:6]), atoi(text[6:8])}, 3, 0
		return 8, true
	case n == 6 && m.count == 3 && !m.hasClock: // 235959
		return n, m.setClock(atoi(text[:2]), atoi(text[2:4]), atoi(text[4:6]))
	case n == 4 && m.yearAt < 0:
		m.yearAt = m.count
	case n > 2:
		return n, false
	}
	if m.count == len(m.parts) {
		return n, false
	}
	m.parts[m.count] = atoi(text[:n])
	m.count++
	return n, true
}

func (m *moment) readClock(text []byte) (int, bool) {
	var parts [3]int
	at := leadingDigits(text)
	parts[0] = atoi(text[:at])
	count := 1
	for ; count < len(parts) && at < len(text) && text[at] == ':'; count++ {
		if leadingDigits(text[at+1:]) != 2 {
			return at, false
		}
		parts[count] = atoi(text[at+1 : at+3])
		at += 3
	}
	var fraction time.Duration
	if at+1 < len(text) && (text[at] == '.' || text[at] == ',') && isDigit(text[at+1]) {
		n := leadingDigits(text[at+1:])
		fraction = nanoseconds(text[at+1 : at+1+n])
		at += 1 + n
		if m.noHour = count == 2; m.noHour {
			parts = [3]int{0, parts[0], parts[1]}
		}
	}
	ok := m.setClock(parts[0], parts[1], parts[2])
	m.clock += fraction
	return at, ok
}

func (m *moment) setClock(hour, minute, second int) bool {
	m.clock, m.hasClock = time.Duration(hour*3600+minute*60+second)*time.Second, true
	return hour < 24 && minute < 60 && second <= 60
}

func (m *moment) readOffset(text []byte) (int, bool) {
	digits := text[1:]
	var hours, minutes, n int
	switch {
	case leadingDigits(digits) == 4:
		hours, minutes, n = atoi(digits[:2]), atoi(digits[2:4]), 4
	case leadingDigits(digits) != 2:
		return 0, false
	case len(digits) >= 5 && digits[2] == ':' && leadingDigits(digits[3:]) == 2:
		hours, minutes, n = atoi(digits[:2]), atoi(digits[3:5]), 5
	default:
		hours, n = atoi(digits[:2]), 2
	}
	if m.offset = time.Duration(hours*60+minutes) * time.Minute; text[0] == '-' {
		m.offset = -m.offset
	}
	return 1 + n, hours < 24
}

// readWord passes over the names of days and zones; a zone's name does not tell its offset.
func (m *moment) readWord(word []byte) bool {
	const noon = 12 * time.Hour
	abbreviates := func(name string) bool {
		return len(word) >= 3 && len(word) <= len(name) && bytes.EqualFold(word, []byte(name[:len(word)]))
	}
	switch {
	case len(word) == 1:
		return word[0] == 'T' || word[0] == 'Z'
	case bytes.EqualFold(word, []byte("AM")):
		m.clock %= noon
		return m.hasClock
	case bytes.EqualFold(word, []byte("PM")):
		m.clock = m.clock%noon + noon
		return m.hasClock
	}
	for i := range 12 {
		if abbreviates(time.Month(i + 1).String()) {
			m.month = i + 1
			return true
		}
		if abbreviates(time.Weekday(i % 7).String()) {
			return true
		}
	}
	last := word[len(word)-1]
	return m.hasClock && len(word) <= 4 && (last == 'T' || string(word) == "UTC" || string(word) == "MSK")
}

func atoi(digits []byte) int {
	n := 0
	for _, b := range digits {
		n = n*10 + int(b-'0')
	}
	return n
}

// nanoseconds reads the digits after a decimal point.
func nanoseconds(digits []byte) time.Duration {
	digits = digits[:min(len(digits), 9)]
	n := atoi(digits)
	for range 9 - len(digits) {
		n *= 10
	}
	return time.Duration(n)
}
