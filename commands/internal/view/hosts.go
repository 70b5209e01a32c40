package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hosts"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// Lab is what the reports of several hosts have in common.
type Lab[Report any] struct {
	Document
	Time  time.Time              `json:"time"`
	Hosts []hosts.Answer[Report] `json:"hosts"`
}

func newLab[Report any](demo bool, answers []hosts.Answer[Report], warningsOf func(Report) []string) Lab[Report] {
	var warnings []string
	for _, host := range answers {
		if !host.Counts() {
			continue
		}
		for _, warning := range warningsOf(host.Report) {
			warnings = append(warnings, fmt.Sprintf("%s: %.300s", host.Host, warning))
		}
	}
	return Lab[Report]{Document: NewDocument(demo, warnings), Time: time.Now(), Hosts: answers}
}

// CSV is never asked for, since a host that failed would have no row to say so.
func (Lab[Report]) CSV() string { return "" }

// Remarks returns the hosts' warnings.
func (r Lab[Report]) Remarks() []string { return r.Warnings }

// Failed counts the hosts that gave no report.
func (r Lab[Report]) Failed() (count int) {
	for _, host := range r.Hosts {
		if host.Error.Known {
			count++
		}
	}
	return count
}

// tally says how many hosts the figures are from.
func (r Lab[Report]) tally() string {
	machines := slices.DeleteFunc(slices.Clone(r.Hosts), func(host hosts.Answer[Report]) bool { return host.SameAs != "" })
	if failed := r.Failed(); failed > 0 {
		return fmt.Sprintf("%d of %s", len(machines)-failed, words.Count(len(machines), "host"))
	}
	return words.Count(len(machines), "host")
}

// hostWidth is the width of the column of hosts with its gutter. A name is never cut short, since
// those of a lab differ in one digit; one that the cards leave no room for has a line of its own.
func (r Lab[Report]) hostWidth(s Style) (column int) {
	const leastTable = 50
	for _, host := range r.Hosts {
		if wanted := max(len(host.Host), len("HOST")) + len(gutter); wanted <= min(s.Width/4, s.Width-leastTable) {
			column = max(column, wanted)
		}
	}
	return column
}

// beside puts a host's name before each of its lines.
func beside(s Style, column int, host string, lines []string) (named []string) {
	if len(host+gutter) > column {
		named = append(named, s.paint(strong, host))
		host = ""
	}
	color := strong
	for _, line := range lines {
		named = append(named, pad(s.paint(color, host), column)+line)
		color = faint
	}
	return named
}

// absence says why a host has no figures of its own, in the width that the column of hosts has left.
func absence[Report any](s Style, column int, host hosts.Answer[Report]) (lines []string) {
	why, color := host.Error.Value, bad
	if host.SameAs != "" {
		why, color = "the same machine as "+host.SameAs, faint
	}
	for i, line := range wrap(why, s.Width) {
		if i == 0 {
			lines = beside(s, column, host.Host, []string{s.paint(color, line)})
		} else {
			lines = append(lines, pad("", column)+s.paint(color, line))
		}
	}
	return lines
}

// cardsOn writes some cards, with their host if it has a name: box1:0,2-5.
func cardsOn(host string, gpus ...int) string {
	if host == "" {
		return words.Ranges(gpus)
	}
	return host + ":" + words.Ranges(gpus)
}

func splitLines(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }
