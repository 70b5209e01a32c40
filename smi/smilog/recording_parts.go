package smilog

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unique"

	"github.com/gpu-toolbox/gpu/smi"
)

// parts follows the # lines of a log. Each format line begins a part.
type parts struct {
	all   []Recording
	open  bool                            // the rows that come now belong to the last part
	spots map[int]unique.Handle[smi.Spot] // of the last part, by their numbers
}

// readComment reports whether the line is one of gpu record's # lines.
func (p *parser) readComment(s *stream, l line) bool {
	if s != &p.main {
		return false
	}
	taken, err := p.parts.comment(l.text)
	if _, refused := errors.AsType[*refusal](err); refused {
		p.err = err
	} else if err != nil {
		p.err = fmt.Errorf("line %d: %w", p.lines.Number(), err)
	}
	return taken
}

// completeRecorded adds to the row what only the # lines know.
func (p *parser) completeRecorded() {
	s, l := &p.sample, p.layout
	p.part = len(p.parts.all) - 1
	p.recorded = nil
	s.Sightings = nil
	if !p.parts.open || p.stream != &p.main {
		return
	}
	p.recorded = &p.parts.all[p.part]
	if offset := p.recorded.UTCOffset; offset != 0 && !s.Time.IsZero() {
		s.Time = s.Time.Add(-offset)
	}
	if len(p.parts.spots) > 0 {
		text, _ := p.lines.Block()
		s.Sightings = p.parts.readSightings(text[p.lastRow.Start:p.lastRow.End], l.separator, l.fromSightings)
	}
}

// comment reads a line if it is one of gpu record's. A key that it does not know is a later version's.
func (p *parts) comment(text string) (taken bool, err error) {
	text = strings.Trim(text, ",;\t\"") // a spreadsheet pads and quotes every line
	text, isComment := strings.CutPrefix(text, "# ")
	if !isComment {
		return false, nil
	}
	key, value, _ := strings.Cut(text, ": ")
	if key == formatKey {
		return true, p.begin(value)
	}
	if !p.open {
		return false, nil
	}
	if key == spotKey {
		p.addSpot(parseSettings(value))
		return true, nil
	}
	return p.all[len(p.all)-1].readSetting(key, value)
}

func (p *parts) begin(version string) error {
	if version != formatVersion {
		return &refusal{
			fmt.Sprintf("the log is in format %s, and this version of gpu reads format %s", quote(version), formatVersion),
			"read it with a newer gpu",
		}
	}
	p.all = append(p.all, Recording{Unfinished: true})
	p.open = true
	p.spots = map[int]unique.Handle[smi.Spot]{}
	return nil
}

func (r *Recording) readSetting(key, value string) (known bool, err error) {
	switch key {
	case "host":
		r.Host = unescapeText(value)
	case "driver":
		r.Driver = unescapeText(value)
	case "job":
		r.Job = unescapeText(value)
	case "program":
		r.Program = unescapeText(value)
	case "rank":
		r.Rank = optionalInt(value)
	case "exit":
		r.Exit = optionalInt(value)
		r.Unfinished = false
	case "follows-job":
		r.FollowsJob = value == "yes"
	case "demo":
		r.Demo = value == "yes"
	case "interval":
		if interval, err := time.ParseDuration(value); err == nil && interval > 0 {
			r.Interval = interval
		}
	case "utc-offset":
		return true, r.readOffset(value)
	case "card":
		r.addCard(value)
	case processKey:
		r.addProcess(value)
	case frameKey:
		r.addFrame(value)
	default:
		return r.readEvent(EventKind(key), value), nil
	}
	return true, nil
}

func (r *Recording) readOffset(value string) error {
	t, err := time.Parse(offsetLayout, value)
	if err != nil {
		return fmt.Errorf("%s is not a UTC offset such as +01:00", quote(value))
	}
	_, seconds := t.Zone()
	r.UTCOffset = time.Duration(seconds) * time.Second
	return nil
}

func (r *Recording) addCard(value string) {
	words, name, _ := strings.Cut(value, " name=")
	settings := parseSettings(words)
	card := smi.Identity{Index: optionalInt(settings.Get("index")), UUID: settings.Get("uuid"), BusID: settings.Get("bus"), Name: unescapeText(name)}
	if len(r.Cards) < maxCards && !slices.Contains(r.Cards, card) {
		r.Cards = append(r.Cards, card)
	}
}

func optionalInt(text string) smi.Optional[int] {
	n, err := strconv.Atoi(text)
	if err != nil {
		return smi.Optional[int]{}
	}
	return smi.Some(n)
}

func unescapeText(text string) string {
	plain, err := url.PathUnescape(text)
	if err != nil {
		return text
	}
	return plain
}
