package view

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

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

// liveLayout is how much room the holders get, from the most to the least.
type liveLayout int

const (
	spacious     liveLayout = iota // a line for each process, and empty ones between the parts
	processLines                   // a line for each process
	holderLines                    // a line for each card's holders
	cardLines                      // the holders in place of the history
)

// Frame draws the screen of `gpu --watch` in the fullest layout that fits. The notes come and go, so they
// get the lines that are left, and never change the layout.
func (r Status) Frame(s Style, height int, w Watching) []string {
	const keptForNotes = 2
	room := w.room(height, r.Warnings)
	tightest := cardLines
	if r.ListProcesses {
		tightest = processLines
	}
	var parts [][]string
	for layout := spacious; layout <= tightest; layout++ {
		parts = r.liveParts(s, layout)
		if len(slices.Concat(parts...))+keptForNotes <= room {
			break
		}
	}
	var body []string
	for form := fullNotes; form <= foldedNotes; form++ {
		body = nil
		for i, note := range append(r.notes(s, form), nil) {
			body = slices.Concat(body, parts[i], note)
		}
		if len(body) <= room {
			break
		}
	}
	if len(body) < room {
		body = append(body, s.paint(faint, s.fitList(r.footnotes(), gutter, s.Width)))
	}
	return w.frame(s, height, r.title(s, "gpu", r.Host, r.Time), r.Warnings, body)
}

// liveParts has the lines of each card, the first with the headings, and last those under all of them.
func (r Status) liveParts(s Style, layout liveLayout) (parts [][]string) {
	wanted := historyRoom(s.Width)
	if layout == cardLines {
		wanted = max(wanted, verdictWidth+len(gutter)+leastEnding)
	}
	table := newCardTable(s, r.GPUs, wanted)
	points := historyPoints(table.endingRoom)
	heading := historyHeading(points) + "VERDICT"
	ending := func(card occupancy.Card, room int) string {
		takenByFaults := max(table.endingRoom-room, 0)
		return historyAndVerdict(s, card, points-takenByFaults, room)
	}
	if layout == cardLines {
		heading = pad("VERDICT", verdictWidth) + gutter + "USERS"
		ending = table.verdictAndHolders
	}

	var lines []string
	if layout == spacious {
		lines = []string{r.counts(s), ""}
	}
	lines = append(lines, table.heading(heading))
	var processes map[int][]string
	if layout <= processLines {
		var processHeading []string
		processHeading, processes = r.processLines(s)
		lines = append(lines, processHeading...)
	}
	for i, card := range r.GPUs {
		lines = append(lines, table.line(i, ending))
		lines = append(lines, processes[card.Index]...)
		switch {
		case layout <= processLines && card.Unexplained():
			lines = append(lines, holderIndent+s.paint(caution, size(card.Unattributed)+" that no listed process holds"))
		case layout == holderLines && isHeld(card):
			lines = append(lines, holderIndent+table.holders(card, s.Width-len(holderIndent)))
		}
		parts = append(parts, lines)
		lines = nil
		if layout == spacious {
			lines = []string{""}
		}
	}
	return append(parts, slices.Concat(lines, []string{r.freeLine(s)}, r.claimLines(s), r.heldClocks(s)))
}

func isHeld(card occupancy.Card) bool { return len(card.Holders) > 0 || card.Unexplained() }

func (t cardTable) verdictAndHolders(card occupancy.Card, room int) string {
	conclusion := historyAndVerdict(t.style, card, 0, room)
	left := room - verdictWidth - len(gutter)
	if left < leastEnding || !isHeld(card) {
		return conclusion
	}
	return pad(conclusion, verdictWidth) + gutter + t.holders(card, left)
}

func (r Status) footnotes() string {
	var notes []string
	if slices.ContainsFunc(r.GPUs, func(card occupancy.Card) bool { return card.Basis == verdict.Coarse && !card.Free }) {
		notes = append(notes, "* Judged without GPM counters.")
	}
	if slices.ContainsFunc(r.Processes, func(p activity.Process) bool { return p.IdleFor > 0 }) {
		notes = append(notes, "Idle times count only what this screen saw.")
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
	case card.Claim != nil && !isHeld(card):
		return s.paint(caution, "claimed")
	case card.Standstill != nil:
		return s.standstill(card.Standstill)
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

// processLines has the lines of each card's processes, by its index, and their heading if there are any.
func (r Status) processLines(s Style) (heading []string, byCard map[int][]string) {
	// A narrower screen needs the room for the commands.
	const roomForPIDs, roomForLabels = 72, 100
	processes := slices.DeleteFunc(slices.Clone(r.Processes), func(p activity.Process) bool { return p.Background && !r.ListProcesses })
	if len(processes) == 0 {
		return nil, nil
	}
	narrower := s
	narrower.Width -= len(holderIndent)
	g := narrower.grid("USER", ">PID", ">RANK", ">VRAM", ">WORK", ">CPU", ">RAM", commandHeading)
	for _, p := range processes {
		command := cmp.Or(words.Command(p.Command), unknown)
		if s.Width >= roomForLabels {
			command = describe(p.Entry)
		}
		g.add(
			s.paint(r.colorOf(p), s.fit(p.Name(), min(holderNameWidth, s.Width/6))), strconv.Itoa(p.PID), written(p.Rank, strconv.Itoa),
			written(p.Memory, words.BriefSize), work(s, p), number(p.CPU, "%.0f%%"), written(p.HostMemory, words.BriefSize), command,
		)
	}
	if !slices.ContainsFunc(processes, func(p activity.Process) bool { return p.Rank.Known }) {
		g = g.without(2)
	}
	if s.Width < roomForPIDs {
		g = g.without(1)
	}
	lines := g.squeeze(len(g.headings) - 1).lines()
	byCard = map[int][]string{}
	for i, p := range processes {
		byCard[p.GPU] = append(byCard[p.GPU], holderIndent+lines[1+i])
	}
	return []string{holderIndent + lines[0]}, byCard
}

// colorOf is that of the process's part in its card's bar.
func (r Status) colorOf(p activity.Process) text.Color {
	for _, card := range r.GPUs {
		if at := slices.Index(card.Users, p.Name()); card.Index == p.GPU && at >= 0 {
			return holderColor(card.Holders[at], at)
		}
	}
	return faint
}
