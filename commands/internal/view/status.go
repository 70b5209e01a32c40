package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Status is the report of `gpu status`.
type Status struct {
	Document
	occupancy.Status

	ListProcesses bool `json:"-"`
}

// Table draws a line for each card, and then says which are free.
func (r Status) Table(s Style) string {
	table := newCardTable(s, r.GPUs, r.holdersRoom(s))
	lines := []string{r.headline(s), table.heading("USERS")}
	for i := range r.GPUs {
		lines = append(lines, table.line(i, table.holders))
	}
	lines = append(lines, r.freeLine(s))
	lines = append(lines, r.claimLines(s)...)
	lines = append(lines, r.heldClocks(s)...)
	if hint := r.hint(); hint != "" && width(hint) <= s.Width {
		lines = append(lines, s.paint(faint, hint))
	}
	if r.ListProcesses {
		lines = append(lines, processTable(s, r.placed(""))...)
	}
	return strings.Join(lines, "\n") + "\n"
}

// placed returns the processes, on the cards of a host that may be unnamed.
func (r Status) placed(host string) []placedProcess {
	return each(r.Processes, func(p activity.Process) placedProcess { return placedProcess{cardsOn(host, p.GPU), p.Entry} })
}

const hostWidth = 24

// headline names the machine and counts its cards by state.
func (r Status) headline(s Style) string {
	left := s.paint(strong, s.fit(r.Host, hostWidth)) + gutter + r.counts(s)
	clock := r.Time.Format(time.TimeOnly)
	if r.Driver == "" {
		return spread(s, left, clock)
	}
	return spread(s, left, "driver "+words.Clean(r.Driver)+gutter+clock, clock)
}

// spread ends a line at the right margin with the first of the endings that fits.
func spread(s Style, left string, endings ...string) string {
	const farthest = 120 // beyond it the eye loses the connection
	margin := min(s.Width, farthest)
	for _, ending := range endings {
		if width(left+gutter+ending) <= margin {
			return pad(left, margin-width(ending)) + s.paint(faint, ending)
		}
	}
	return left
}

func (r Status) counts(s Style) string {
	var parts []string
	for _, state := range []occupancy.State{occupancy.Free, occupancy.InUse, occupancy.Faulty, occupancy.Unknown} {
		if n := len(r.Having(state)); n > 0 {
			parts = append(parts, s.paint(stateColor(state), fmt.Sprint(n, " ", strings.ReplaceAll(string(state), "_", " "))))
		}
	}
	return words.Count(len(r.GPUs), "GPU") + ": " + strings.Join(parts, ", ")
}

func (r Status) freeLine(s Style) string {
	free := r.Having(occupancy.Free)
	switch {
	case len(free) > 0:
		return s.paint(good, s.fit("Free: GPU "+words.Ranges(free)+r.obstacles(), s.Width))
	case len(r.Having(occupancy.Unknown)) > 0:
		return noneKnownFree
	}
	return "No GPU is free."
}

const noneKnownFree = "No GPU is known to be free."

// obstacles says which of the free cards cannot simply be used.
func (r Status) obstacles() string {
	var reasons ledger.Reasons
	for _, card := range r.GPUs {
		if card.State == occupancy.Free {
			reasons.Add(card.Index, cmp.Or(card.Caveat, card.Obstacle())) // an older gpu sends no caveat
		}
	}
	if clauses := reasons.Join(", "); clauses != "" {
		return " (but " + clauses + ")"
	}
	return ""
}

// claimLines says who has claimed cards and who waits for some, if anyone does.
func (r Status) claimLines(s Style) []string {
	return append(claimsLine(s, r.GPUs), waitingLine(s, r.Waiting, r.Time)...)
}

// heldClocks has a line for the cards whose clock a setting holds down, if there are any.
func (r Status) heldClocks(s Style) []string {
	var (
		indexes []int
		fastest occupancy.Card
	)
	for _, card := range r.GPUs {
		if !card.ClockHeld {
			continue
		}
		indexes = append(indexes, card.Index)
		if card.Clock.Value > fastest.Clock.Value {
			fastest = card
		}
	}
	if len(indexes) == 0 {
		return nil
	}
	line := fmt.Sprintf("A setting holds the clock of GPU %s to %.0f of %.0f MHz.", words.Ranges(indexes), fastest.Clock.Value, fastest.TopClock.Value)
	return []string{s.paint(caution, s.fit(line, s.Width))}
}

// hint names the command that answers the question which the table is most likely to raise.
func (r Status) hint() string {
	var quiet, unowned []int
	for _, card := range r.GPUs {
		if !card.Free && len(card.Holders) > 0 && card.Utilization == smi.Some(0.0) {
			quiet = append(quiet, card.Index)
		}
		hasExited := func(p activity.Process) bool { return p.GPU == card.Index && p.Standing == ledger.Exited }
		if card.Unexplained() || slices.ContainsFunc(r.Processes, hasExited) {
			unowned = append(unowned, card.Index)
		}
	}
	isWatched := slices.ContainsFunc(r.GPUs, func(card occupancy.Card) bool { return len(card.History) > 0 })
	switch {
	case len(unowned) > 0:
		return "Some memory on GPU " + words.Ranges(unowned) + " has no known owner. `gpu free` looks for it."
	case len(quiet) > 0 && !isWatched:
		return "Held but at 0% just now: GPU " + words.Ranges(quiet) + ". `gpu users --idle` finds who is idle."
	}
	return ""
}

// CSV has a row for each card, or for each process if they were asked for.
func (r Status) CSV() string {
	if r.ListProcesses {
		return activityCSV(r.Processes)
	}
	rows := [][]string{{
		"time", "host", "gpu", "uuid", "name", "state", "faults", "memory_used_bytes", "memory_total_bytes",
		"utilization_pct", "temperature_c", "power_w", "users",
	}}
	for _, card := range r.GPUs {
		rows = append(rows, []string{
			r.Time.Format(time.RFC3339), words.Cell(r.Host), strconv.Itoa(card.Index), words.Cell(card.UUID), words.Cell(card.Name),
			string(card.State), spaced(card.Faults), csvNumber(card.Used), csvNumber(card.Total),
			csvNumber(card.Utilization), csvNumber(card.Temperature), csvNumber(card.Power), words.Cell(strings.Join(card.Users, ";")),
		})
	}
	return csvText(rows)
}

// Complaint names the faulty cards and their faults. It is empty if there are none.
func (r Status) Complaint() string {
	var parts []string
	for _, card := range r.GPUs {
		if len(card.Faults) > 0 {
			parts = append(parts, fmt.Sprintf("GPU %d: %s", card.Index, faultsText(card.Faults)))
		}
	}
	return strings.Join(parts, "; ")
}
