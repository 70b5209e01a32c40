package view

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Document is what every JSON document starts with.
type Document struct {
	Schema   int      `json:"schema"`
	Demo     bool     `json:"demo,omitempty"`
	Warnings []string `json:"warnings"`
}

// NewDocument returns the current schema's header.
func NewDocument(demo bool, warnings []string) Document {
	return Document{Schema: 1, Demo: demo, Warnings: List(warnings)}
}

// List returns an empty list for nil, which JSON would write as null.
func List[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// JSON encodes a report, on one line or indented.
func JSON[T any](report T, oneLine bool) (string, error) {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if !oneLine {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(report); err != nil {
		return "", err
	}
	// JSON lets the 8-bit control characters stand, but terminals obey them.
	isControl := func(r rune) bool { return r >= 0x7f && r <= 0x9f }
	if !strings.ContainsFunc(out.String(), isControl) {
		return out.String(), nil
	}
	var safe strings.Builder
	for _, r := range out.String() {
		if isControl(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String(), nil
}

func csvText(rows [][]string) string {
	var out strings.Builder
	_ = csv.NewWriter(&out).WriteAll(rows) // a Builder takes everything
	return out.String()
}

func csvNumber[T int | int64 | uint32 | float64](v smi.Optional[T]) string {
	if !v.Known {
		return ""
	}
	return strconv.FormatFloat(float64(v.Value), 'f', -1, 64)
}

// metrics writes Prometheus's text format. Everything here is a gauge.
type metrics []series

type series struct {
	name, help, labels string
	value              float64
}

// gauge adds a sample, unless its value is unknown. Labels come as name, value, name, value.
func (m *metrics) gauge(name, help string, v smi.Optional[float64], labels ...string) {
	var pairs []string
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	for i := 0; i < len(labels); i += 2 {
		pairs = append(pairs, labels[i]+`="`+escape.Replace(words.Clean(labels[i+1]))+`"`)
	}
	if v.Known {
		*m = append(*m, series{name, help, strings.Join(pairs, ","), v.Value})
	}
}

// String adds up the series that are labelled alike, as those of two users of one name are, since
// Prometheus silently drops the second.
func (m metrics) String() string {
	var out strings.Builder
	for _, family := range groupBy(m, func(s series) string { return s.name }) {
		fmt.Fprintf(&out, "# HELP %s %s\n# TYPE %[1]s gauge\n", family[0].name, family[0].help)
		for _, alike := range groupBy(family, func(s series) string { return s.labels }) {
			sum := 0.0
			for _, s := range alike {
				sum += s.value
			}
			fmt.Fprintf(&out, "%s{%s} %s\n", alike[0].name, alike[0].labels, csvNumber(smi.Some(sum)))
		}
	}
	return out.String()
}

func asFlag(on bool) smi.Optional[float64] {
	if on {
		return smi.Some(1.0)
	}
	return smi.Some(0.0)
}
