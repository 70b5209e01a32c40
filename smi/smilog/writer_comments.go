package smilog

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

const (
	formatKey     = "gpu-log-format"
	formatVersion = "1"

	offsetLayout    = "-07:00"
	eventTimeLayout = "2006-01-02T15:04:05.000Z07:00"

	eventSeparator = " -- " // between an event's time and its text
)

// comments returns the # lines that follow the header.
func (r *Recording) comments() []byte {
	var text []byte
	add := func(key, value string, given bool) {
		if given {
			text = appendComment(text, key, value)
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
	add("utc-offset", time.Unix(0, 0).In(r.Zone()).Format(offsetLayout), true)
	add("follows-job", "yes", r.FollowsJob)
	add("demo", "yes", r.Demo)
	return text
}

func appendComment(text []byte, key, value string) []byte {
	return fmt.Appendf(text, "# %s: %s\n", key, value)
}

func cardComment(card smi.Identity) string {
	return fmt.Sprintf("index=%s uuid=%s bus=%s name=%s", optionalText(card.Index), escapeWord(card.UUID), escapeWord(card.BusID), escapeText(card.Name))
}

func eventComment(event Event, zone *time.Location) string {
	stamp := event.Time.In(zone).Format(eventTimeLayout)
	if event.Text == "" {
		return stamp
	}
	return stamp + eventSeparator + escapeText(event.Text)
}

// escapeText leaves nothing that a CSV reader, a terminal or trimming would act on.
func escapeText(text string) string {
	var out []byte
	for i, b := range []byte(text) {
		printable := b >= ' ' && b <= '~'
		special := strings.IndexByte(`%,;"|`, b) >= 0
		outerSpace := b == ' ' && (i == 0 || i == len(text)-1)
		if printable && !special && !outerSpace {
			out = append(out, b)
		} else {
			out = fmt.Appendf(out, "%%%02X", b)
		}
	}
	return string(out)
}

func escapeWord(text string) string {
	return strings.ReplaceAll(escapeText(text), " ", "%20")
}
