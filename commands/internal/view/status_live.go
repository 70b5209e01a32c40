package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	verdictWidth = len("communication")
	holderIndent = "   "
)

// historyRoom is the width that the history and the verdict ask for.
func historyRoom(screenWidth int) int { return max(verdictWidth, 25+(screenWidth-80)*2/3) }

// Frame draws the screen of `gpu --watch`. Each card's processes have a line each if the screen is
// tall enough for that, and otherwise its holders share one.
func (r Status) Frame(s Style, height int, w Watching) []string {
	title := titleLine(s, "gpu", r.Origin, r.Demo)
	room := w.room(height, r.Warnings)
	layouts := []liveLayout{{processes: true, spacious: true}, {processes: true}, {}}
	if r.ListProcesses {
		layouts = layouts[:2]
	}
	var body []string
	for _, layout := range layouts {
		body = r.liveBody(s, layout)
		if len(body) <= room {
			break
		}
	}
	return w.frame(s, height, title, r.Warnings, body)
}

type liveLayout struct {
	processes bool // a line for each process
	spacious  bool // an empty line before each card
}

func (r Status) liveBody(s Style, layout liveLayout) []string {
	table := newCardTable(s, r.GPUs, historyRoom(s.Width))
	points := historyPoints(table.endingRoom)
	lines := []string{r.counts(s), "", table.heading(historyHeading(points) + "VERDICT")}
	columns := r.measureProcesses(s)
	for i, card := range r.GPUs {
		if layout.spacious && i > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, table.line(i, func(card occupancy.Card, room int) string {
			takenByFaults := max(table.endingRoom-room, 0)
			return historyAndVerdict(s, card, points-takenByFaults, room)
		}))
		switch {
		case layout.processes:
			lines = append(lines, r.processLines(s, card, columns)...)
		case len(card.Holders) > 0 || card.Unexplained():
			lines = append(lines, holderIndent+table.holders(card, s.Width-len(holderIndent)))
		}
	}
	lines = append(lines, "", r.freeLine(s))
	lines = append(lines, r.heldClocks(s)...)
	return append(lines, s.paint(faint, s.fit(r.footnotes(), s.Width)))
}

func (r Status) footnotes() string {
	var notes []string
	if slices.ContainsFunc(r.Processes, func(p activity.Process) bool { return p.IdleFor > 0 }) {
		notes = append(notes, "Idle times count only what this screen saw.")
	}
	if slices.ContainsFunc(r.GPUs, func(card occupancy.Card) bool { return card.Basis == verdict.Coarse && !card.Free }) {
		notes = append(notes, "* Judged without GPM counters.")
	}
	return strings.Join(notes, gutter)
}

// historyPoints is how much history fits beside a verdict. Too little to show a trend is left out.
func historyPoints(room int) int {
	const fewest = 4
	points := min(room-verdictWidth-len(gutter), occupancy.HistoryLength)
	if points < fewest {
		return 0
	}
	return points
}

func historyHeading(points int) string {
	if points == 0 {
		return ""
	}
	heading := "LAST " + words.Duration(float64(points*occupancy.HistoryStep))
	if len(heading) > points {
		heading = ""
	}
	return pad(heading, points) + gutter
}

// historyAndVerdict gives up the oldest history first when room is short, so that verdicts stay in their column.
func historyAndVerdict(s Style, card occupancy.Card, points, room int) string {
	if card.NeedsReset || slices.Contains(card.Faults, smi.FaultLost) {
		return "" // its readings mean nothing
	}
	conclusion := verdictText(s, card)
	points = min(points, room-verdictWidth-len(gutter))
	switch {
	case points > 0:
		return historyLine(s, card.History, points) + gutter + conclusion
	case width(conclusion) <= room:
		return conclusion
	}
	return ""
}

func verdictText(s Style, card occupancy.Card) string {
	switch {
	case card.State == occupancy.Free:
		return s.paint(good, "free")
	case card.State == occupancy.Unknown:
		return s.paint(caution, "unreadable")
	case card.Verdict == "":
		return ""
	}
	name := s.paint(verdictColor(card.Verdict), string(card.Verdict))
	if card.Basis == verdict.Coarse {
		name += s.paint(faint, "*")
	}
	return name
}

// historyLine has the newest point at the right, and is blank where there was no reading.
func historyLine(s Style, history []smi.Optional[float64], points int) string {
	const top = 100 * 7.0 / 6 // leaves the highest level out, so that the lines of two cards do not run together
	seen := min(len(history), points)
	return s.paint(faint, strings.Repeat(s.glyph("·", " "), points-seen)) + s.paint(good, s.areaChart(history, top, seen, 1)[0])
}

// processColumns are the widths that keep the processes of all cards in line.
type processColumns struct{ name, pid int }

func (r Status) measureProcesses(s Style) (c processColumns) {
	for _, p := range r.Processes {
		c.name = max(c.name, width(s.fit(p.Name(), holderNameWidth)))
		c.pid = max(c.pid, len(fmt.Sprint(p.PID)))
	}
	return c
}

func (r Status) processLines(s Style, card occupancy.Card, columns processColumns) (lines []string) {
	const workWidth = len("idle 59m59s")
	for _, p := range r.Processes {
		if p.GPU != card.Index || p.Background && !r.ListProcesses {
			continue
		}
		color := faint
		if at := slices.Index(card.Users, p.Name()); at >= 0 {
			color = holderColor(card.Holders[at], at)
		}
		line := holderIndent + pad(s.paint(color, s.fit(p.Name(), holderNameWidth)), columns.name)
		line += fmt.Sprintf(" %9s  %s ", size(p.Memory), pad(work(s, p), workWidth))
		detail := fmt.Sprintf("%*d  %s", columns.pid, p.PID, describe(p.Entry))
		lines = append(lines, line+s.paint(faint, s.fit(detail, s.Width-width(line))))
	}
	if card.Unexplained() {
		lines = append(lines, holderIndent+s.paint(caution, size(card.Unattributed)+" that no listed process holds"))
	}
	return lines
}
