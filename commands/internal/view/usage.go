package view

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/usage"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// Usage is the report of `gpu usage`. JSON has every grouping; the table and CSV have one.
type Usage struct {
	Document
	usage.Report

	By   string         `json:"-"` // user, host, gpu or day
	Zone *time.Location `json:"-"`
}

// usageRow is one line of the table or of the CSV. A user's has no free or unobserved hours.
type usageRow struct {
	names []string
	usage.CardTime
}

// grouping returns the rows that were asked for, and the columns that name them.
func (r Usage) grouping() (columns []string, rows []usageRow) {
	switch r.By {
	case "host":
		for _, h := range r.Hosts {
			rows = append(rows, usageRow{[]string{h.Name}, h.CardTime})
		}
	case "gpu":
		for _, g := range r.GPUs {
			rows = append(rows, usageRow{[]string{g.Host, strconv.Itoa(g.Index)}, g.CardTime})
		}
		return []string{"host", "gpu"}, rows
	case "day":
		for _, d := range r.Days {
			rows = append(rows, usageRow{[]string{d.Date}, d.CardTime})
		}
	default:
		for _, u := range r.Users {
			rows = append(rows, usageRow{[]string{u.Name}, usage.CardTime{Held: u.Held}})
		}
	}
	return []string{r.By}, rows
}

// Table gives the answer, the hours as bars, the time that nobody held, and who is idle.
func (r Usage) Table(s Style) string {
	text := s.paint(strong, strings.TrimSuffix(s.paragraph("", r.headline()), "\n")) + "\n"
	if r.AllHours() == 0 {
		return text + s.paragraph("", "One moment adds up to no hours yet.") + r.idleSection(s)
	}
	text += s.paragraph("", r.answer())
	if columns, rows := r.grouping(); len(rows) > 0 {
		text += "\n" + r.hoursGrid(s, columns, rows).String()
		text += s.paint(faint, s.glyph("█ held  ▒ held and idle", "# held  - held and idle")) + "\n"
	}
	text += "\n"
	for _, note := range r.notes() {
		text += s.paragraph("", note)
	}
	return text + r.idleSection(s)
}

func (r Usage) headline() string {
	place := words.Count(len(r.Hosts), "host")
	if len(r.Hosts) == 1 {
		place = cmp.Or(r.Hosts[0].Name, "one host")
	}
	const layout = "2 Jan 2006 15:04"
	return fmt.Sprintf("%s on %s, %s to %s", words.Count(r.GPUCount, "GPU"), place,
		r.Since.In(r.Zone).Format(layout), r.Until.In(r.Zone).Format(layout+" MST"))
}

func (r Usage) answer() string {
	if len(r.Users) == 0 {
		return "Nobody held a card in the time that was observed."
	}
	held := fmt.Sprintf("Users held %s of %s GPU-hours (%s)", gpuHours(r.Hours), gpuHours(r.AllHours()), percentOf(r.Hours, r.AllHours()))
	if neverJudged(r.Held) {
		return held + "; the logs cannot tell how many were idle."
	}
	return fmt.Sprintf("%s; %s of those were idle (%s).", held, gpuHours(r.IdleHours), percentOf(r.IdleHours, r.Hours))
}

func (r Usage) hoursGrid(s Style, columns []string, rows []usageRow) *grid {
	ofCards := r.By != "user"
	var headings []string
	for _, column := range columns {
		headings = append(headings, strings.ToUpper(column))
	}
	headings = append(headings, ">GPU-HOURS", "", ">IDLE", ">ENERGY")
	if ofCards {
		headings = append(headings, ">FREE", ">UNOBSERVED")
	} else {
		headings = append(headings, ">LONGEST IDLE")
	}

	g := s.grid(headings...)
	var fullBar float64
	for _, row := range rows {
		cells := slices.Concat(row.names, []string{gpuHours(row.Hours), "", idleCell(row.Held), energyCell(row.Held)})
		if ofCards {
			cells = append(cells, gpuHours(row.FreeHours), gpuHours(row.UnobservedHours))
		} else {
			cells = append(cells, longestIdleCell(row.Held))
		}
		g.add(cells...)
		fullBar = max(fullBar, row.AllHours())
	}

	// The bars take what the names leave, and the names are cut only for the shortest bar.
	const shortestBar, longestBar = 4, 24
	barColumn := len(columns) + 1
	barWidth := min(max(g.room(barColumn), shortestBar), longestBar)
	for i, row := range rows {
		g.rows[i][barColumn] = heldBar(s, row.Held, fullBar, barWidth)
	}
	return g.squeeze(0)
}

func heldBar(s Style, h usage.Held, fullBar float64, width int) string {
	cells := func(hours float64) int { return int(math.Round(float64(width) * hours / cmp.Or(fullBar, 1))) }
	working := strings.Repeat(s.glyph("█", "#"), cells(h.Hours)-cells(h.IdleHours))
	idle := strings.Repeat(s.glyph("▒", "-"), cells(h.IdleHours))
	return s.paint(accent, working) + s.paint(caution, idle)
}

// neverJudged reports whether none of the hours could be told idle or working.
func neverJudged(h usage.Held) bool { return h.Hours > 0 && h.UnjudgedHours == h.Hours }

func idleCell(h usage.Held) string {
	if neverJudged(h) || h.Hours == 0 {
		return unknown
	}
	return fmt.Sprintf("%s %4s", gpuHours(h.IdleHours), percentOf(h.IdleHours, h.Hours))
}

func longestIdleCell(h usage.Held) string {
	if h.LongestIdle == 0 {
		return unknown
	}
	return words.Duration(h.LongestIdle)
}

func energyCell(h usage.Held) string {
	switch {
	case !h.Energy.Known:
		return unknown
	case h.UnmeteredHours > 0:
		return ">" + energy(h.Energy.Value)
	}
	return energy(h.Energy.Value)
}

func gpuHours(hours float64) string {
	switch {
	case hours > 0 && hours < leastHours:
		return "<0.01"
	case hours > 0 && hours < 1:
		return fmt.Sprintf("%.2f", hours)
	}
	return fmt.Sprintf("%.1f", hours)
}

func percentOf(part, whole float64) string {
	if whole == 0 {
		return unknown
	}
	return fmt.Sprintf("%.0f%%", 100*part/whole)
}

// leastHours is worth a sentence. Less would be written as 0.00, and comes of hosts whose samples
// are a few seconds apart.
const leastHours = 0.005

func (r Usage) notes() []string {
	notes := []string{fmt.Sprintf("Cards stood free for %s GPU-hours (%s).", gpuHours(r.FreeHours), percentOf(r.FreeHours, r.AllHours()))}
	if r.UnobservedHours >= leastHours {
		notes = append(notes, fmt.Sprintf("The logs have no readings for %s GPU-hours (%s).", gpuHours(r.UnobservedHours), percentOf(r.UnobservedHours, r.AllHours())))
	}
	if r.UnjudgedHours >= leastHours {
		notes = append(notes, fmt.Sprintf("For %s of the held hours the driver did not say who worked, so they may have been idle too.", gpuHours(r.UnjudgedHours)))
	}
	if r.UnmeteredHours >= leastHours && r.Energy.Known {
		notes = append(notes, fmt.Sprintf("Energy leaves out %s GPU-hours without a power reading.", gpuHours(r.UnmeteredHours)))
	}
	return notes
}

func (r Usage) idleSection(s Style) string {
	when := "at the end, " + r.Until.In(r.Zone).Format("2 Jan 15:04")
	if r.Current {
		when = "now"
	}
	if len(r.Idle) == 0 {
		return "\nNobody is seen idle " + when + ".\n"
	}
	g := s.grid("USER", "HOST", ">GPU", ">PID", ">MEMORY", "SINCE", ">FOR", "PROGRAM")
	for _, h := range r.Idle {
		since := h.Since.In(r.Zone).Format("2 Jan 15:04")
		pid := cmp.Or(csvNumber(h.PID), unknown)
		length := words.Duration(h.Idle) + elsewhereMark(h.WorksOn)
		g.add(h.User, h.Host, strconv.Itoa(h.GPU), pid, size(h.Memory), since, length, h.Program)
	}
	text := "\n" + s.paint(strong, "Idle "+when) + "\n" + g.squeeze(0, 1, 7).String()
	if slices.ContainsFunc(r.Idle, func(h usage.IdleHolder) bool { return len(h.WorksOn) > 0 }) {
		text += worksElsewhereNote(s)
	}
	return text
}
