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

// Frame draws the screen of `gpu --watch`, with a line for each process if those fit. The notes come and
// go, so they get the lines that are left, and never change the layout.
func (r Status) Frame(s Style, height int, w Watching) []string {
	const keptForNotes = 2
	room := w.room(height, r.Warnings)
	closing := slices.Concat([]string{r.freeLine(s)}, r.claimLines(s), r.heldClocks(s))
	heading, cards := r.cardsWithProcesses(s)
	if len(slices.Concat(heading, slices.Concat(cards...), closing))+keptForNotes > room && !r.ListProcesses {
		heading, cards = r.cardsWithHolders(s)
	}
	withNotes := func(full bool) []string {
		body := slices.Clone(heading)
		for i, note := range r.notes(s, full) {
			body = slices.Concat(body, cards[i], note)
		}
		return append(body, closing...)
	}
	body := withNotes(true)
	if len(body) > room {
		body = withNotes(false)
	}
	if len(body) < room {
		body = append(body, s.paint(faint, s.fitList(r.footnotes(), gutter, s.Width)))
	}
	return w.frame(s, height, r.title(s, "gpu", r.Host, r.Time), r.Warnings, body)
}

// cardsWithProcesses gives each card its history, and under it a line for each process.
func (r Status) cardsWithProcesses(s Style) (heading []string, cards [][]string) {
	table := newCardTable(s, r.GPUs, historyRoom(s.Width))
	points := historyPoints(table.endingRoom)
	ending := func(card occupancy.Card, room int) string {
		takenByFaults := max(table.endingRoom-room, 0)
		return historyAndVerdict(s, card, points-takenByFaults, room)
	}
	heading, processes := r.processLines(s)
	for i, card := range r.GPUs {
		lines := append([]string{table.line(i, ending)}, processes[card.Index]...)
		if card.Unexplained() {
			lines = append(lines, holderIndent+s.paint(caution, size(card.Unattributed)+" that no listed process holds"))
		}
		cards = append(cards, lines)
	}
	return slices.Insert(heading, 0, table.heading(historyHeading(points)+"VERDICT")), cards
}

// cardsWithHolders gives each card one line, with its holders in the place of its history.
func (r Status) cardsWithHolders(s Style) (heading []string, cards [][]string) {
	table := newCardTable(s, r.GPUs, max(historyRoom(s.Width), verdictWidth+len(gutter)+leastEnding))
	for i := range r.GPUs {
		cards = append(cards, []string{table.line(i, table.verdictAndHolders)})
	}
	return []string{table.heading(pad("VERDICT", verdictWidth) + gutter + "USERS")}, cards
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
