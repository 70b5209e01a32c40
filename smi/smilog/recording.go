package smilog

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

const (
	formatKey     = "gpu-log-format"
	formatVersion = "1"
)

// Recording is what a log of gpu record says about itself. An empty part was not known.
type Recording struct {
	Host, Driver, Job, Program string
	Rank                       smi.Optional[int]
	Interval, UTCOffset        time.Duration
	Cards                      []smi.Identity
	Extra                      []string // the header cells of [smi.Sample.Extra]
	FollowsJob                 bool     // the job's own memory was looked for on each card
	Demo                       bool     // the machine was simulated
	Exit                       smi.Optional[int]
}

// The columns of format 1 are the timestamp, the leading fields, index, uuid and the trailing fields.
func leadingFields() [3]smi.Field {
	return [...]smi.Field{smi.MemoryUsed, smi.MemoryFree, smi.Utilization}
}

func trailingFields() [21]smi.Field {
	return [...]smi.Field{
		smi.MemoryTotal, smi.MemoryUtilization, smi.Power, smi.PowerLimit, smi.Temperature, smi.MemoryTemperature,
		smi.SMClock, smi.ClockReasons, smi.JobMemory,
		smi.Engine, smi.SMActive, smi.Occupancy, smi.Tensor, smi.DRAM, smi.FP64, smi.FP32, smi.FP16,
		smi.PCIeTX, smi.PCIeRX, smi.NVLinkRX, smi.NVLinkTX,
	}
}

func fixedColumns() []string {
	names := []string{"timestamp"}
	add := func(fields []smi.Field) {
		for _, f := range fields {
			name := f.String()
			if f >= smi.Engine {
				name = "gpm." + name
			}
			if unit := f.Unit(); unit != "" {
				name += " [" + unit + "]"
			}
			names = append(names, name)
		}
	}
	leading, trailing := leadingFields(), trailingFields()
	add(leading[:])
	names = append(names, "index", "uuid")
	add(trailing[:])
	return names
}

// recordedLayout returns nil unless the header is gpu record's.
func recordedLayout(cells []string, separator byte) *layout {
	if cells[0] != "timestamp" {
		return nil
	}
	names := fixedColumns()
	if len(cells) < len(names) || !slices.Equal(cells[:len(names)], names) {
		return nil
	}
	extra := cells[len(names):]
	l := newLayout(append(names, make([]string, len(extra))...), separator)
	if l.own = true; len(extra) > 0 {
		l.extra = extra
	}
	return l
}

// comments returns the # lines that follow the header.
func (r *Recording) comments() []byte {
	var text []byte
	add := func(key, value string, given bool) {
		if given {
			text = fmt.Appendf(text, "# %s: %s\n", key, value)
		}
	}
	add(formatKey, formatVersion, true)
	add("host", escapeText(r.Host), r.Host != "")
	add("driver", escapeText(r.Driver), r.Driver != "")
	for _, card := range r.Cards {
		add("card", cardComment(card), true)
	}
	add("rank", strconv.Itoa(r.Rank.Value), r.Rank.Known)
	add("job", escapeText(r.Job), r.Job != "")
	add("program", escapeText(r.Program), r.Program != "")
	add("interval", r.Interval.String(), r.Interval > 0)
	add("utc-offset", time.Unix(0, 0).In(r.zone()).Format("-07:00"), true)
	add("follows-job", "yes", r.FollowsJob)
	add("demo", "yes", r.Demo)
	return text
}

func (r *Recording) zone() *time.Location {
	return time.FixedZone("", int(r.UTCOffset/time.Minute)*60)
}

func cardComment(card smi.Identity) string {
	index := ""
	if card.Index.Known {
		index = strconv.Itoa(card.Index.Value)
	}
	word := func(s string) string { return strings.ReplaceAll(escapeText(s), " ", "%20") }
	return fmt.Sprintf("index=%s uuid=%s bus=%s name=%s", index, word(card.UUID), word(card.BusID), escapeText(card.Name))
}

// escapeText leaves nothing that a CSV reader, a terminal or trimming would act on.
func escapeText(s string) string {
	var out []byte
	for i, b := range []byte(s) {
		if b < ' ' || b > '~' || strings.IndexByte(`%,;"|`, b) >= 0 || b == ' ' && (i == 0 || i == len(s)-1) {
			out = fmt.Appendf(out, "%%%02X", b)
		} else {
			out = append(out, b)
		}
	}
	return string(out)
}

func unescapeText(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}

// readComment reads one of gpu record's # lines. Keys that it does not know are a later version's.
func (p *parser) readComment(text string) bool {
	text, isComment := strings.CutPrefix(strings.Trim(text, ",;\t\""), "# ")
	key, value, _ := strings.Cut(text, ": ")
	switch {
	case !isComment || key != formatKey && !p.recorded:
		return false
	case key != formatKey:
		return p.readSetting(key, value)
	case value != formatVersion:
		p.err = &refusal{
			fmt.Sprintf("the log is in format %s, and this version of gpu reads format %s", quote(value), formatVersion),
			"read it with a newer gpu",
		}
	case p.layout != nil:
		p.recording = Recording{Cards: p.recording.Cards, Extra: p.layout.extra}
		p.recorded, p.everRecorded = true, true
	}
	return true
}

func (p *parser) readSetting(key, value string) bool {
	r := &p.recording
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
	case "follows-job":
		r.FollowsJob = value == "yes"
	case "demo":
		r.Demo = value == "yes"
	case "interval":
		if interval, err := time.ParseDuration(value); err == nil && interval > 0 {
			r.Interval = interval
		}
	case "utc-offset":
		t, err := time.Parse("-07:00", value)
		if err != nil {
			p.err = fmt.Errorf("line %d: %s is not a UTC offset such as +01:00", p.lines.number(), quote(value))
		}
		_, seconds := t.Zone()
		r.UTCOffset = time.Duration(seconds) * time.Second
	case "card":
		if card := parseCard(value); len(r.Cards) < maxCards && !slices.Contains(r.Cards, card) {
			r.Cards = append(r.Cards, card)
		}
	default:
		return false
	}
	return true
}

func parseCard(value string) smi.Identity {
	words, name, _ := strings.Cut(value, " name=")
	card := smi.Identity{Name: unescapeText(name)}
	for word := range strings.FieldsSeq(words) {
		switch key, v, _ := strings.Cut(word, "="); key {
		case "index":
			card.Index = optionalInt(v)
		case "uuid":
			card.UUID = unescapeText(v)
		case "bus":
			card.BusID = unescapeText(v)
		}
	}
	return card
}

func optionalInt(text string) smi.Optional[int] {
	n, err := strconv.Atoi(text)
	if err != nil {
		return smi.Optional[int]{}
	}
	return smi.Some(n)
}

// segment returns the recording that the current row belongs to, or nil.
func (p *parser) segment() *Recording {
	if !p.recorded {
		return nil
	}
	return &p.recording
}

// completeRecorded adds to a sample what only the # lines and the header know.
func (p *parser) completeRecorded(line []byte) {
	s, l := &p.sample, p.layout
	if !s.Time.IsZero() {
		s.Time = s.Time.Add(-p.recording.UTCOffset)
	}
	if l.extra != nil {
		if cells := splitCells(clean(line), l.separator); len(cells) >= len(l.names) {
			s.Extra = cells[len(l.names)-len(l.extra) : len(l.names)]
		}
	}
}
