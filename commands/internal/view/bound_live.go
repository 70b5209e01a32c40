package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/gpu-toolbox/gpu/commands/internal/cardstatus"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Live is what the screen of `gpu bound --watch` shows besides the answers.
type Live struct {
	Source     string // the host or the log
	Place      string // in a log, where its time does not say
	Thresholds verdict.Thresholds
}

// boundScreen is the cards, with one of them in full.
type boundScreen struct {
	*Live
	cards    []cardstatus.Status
	position int
	selected *cardstatus.Status
}

// The heights of the screen's parts, in lines. The answer's is fixed, so that the map above it
// does not jump when the verdict changes.
const (
	tightAnswer = 5
	roomyAnswer = 8
	usualBody   = 9
	tallestBody = 31
	usualDetail = 1 + usualBody + tightAnswer // with the heading
	roomyDetail = usualDetail + 8
	leastDetail = 5
	leastList   = 3
)

// Frame draws the screen. It is a pure function of the readings and the size.
func (r Bound) Frame(s Style, height int, w Watching) []string {
	*w.Scroll = (*w.Scroll%len(r.GPUs) + len(r.GPUs)) % len(r.GPUs)
	l := boundScreen{Live: r.Live, cards: r.GPUs, position: *w.Scroll, selected: &r.GPUs[*w.Scroll]}
	title := r.title(s, "gpu bound", l.Source, r.Time)
	if l.Place != "" {
		title += gutter + s.paint(caution, l.Place)
	}
	keys := []string{"space pause  ? help  q quit", "? help  q quit"}
	if len(l.cards) > 1 {
		keys = slices.Insert(keys, 0, s.glyph("↑↓", "j/k")+" card  "+keys[0])
	}
	lines := w.header(s, title, r.Warnings, keys...)
	if w.Help {
		lines = append(lines, l.help(s)...)
	} else {
		room := height - len(lines)
		lines = append(lines, l.list(s, max(room-usualDetail, min(leastList, room-leastDetail), 1))...)
		lines = append(lines, l.detail(s, height-len(lines))...)
	}
	lines = lines[:min(len(lines), height)]
	for i, line := range lines {
		if width(line) > s.Width {
			lines[i] = cells().Truncate(text.StripEscape(line), s.Width, "")
		}
	}
	return lines
}

// list has a line for each card, and scrolls to keep the selected one in view.
func (l boundScreen) list(s Style, room int) []string {
	if len(l.cards) == 1 {
		return nil
	}
	first := max(0, min(l.position-room/2, len(l.cards)-room))
	end := min(first+room, len(l.cards))
	nameWidth := 10
	if s.Width >= 110 {
		nameWidth = 22
	}
	labels := make([]string, end-first)
	labelWidth := 2
	verdictColumn := len("starved (coarse)") // most fit, so that the column seldom moves
	for i := range labels {
		card := &l.cards[first+i]
		labels[i] = s.fit(card.Label.Short(), s.Width/4)
		labelWidth = max(labelWidth, width(labels[i]))
		verdictColumn = max(verdictColumn, width(s.verdict(card)))
	}

	var lines []string
	for i := first; i < end; i++ {
		card := &l.cards[i]
		label := labels[i-first]
		line := l.pointer(s, i, first, end) + strings.Repeat(" ", labelWidth-width(label)) + label + " "
		line += pad(s.model(card.Name, nameWidth), nameWidth) + " "
		line += pad(s.verdict(card), verdictColumn) + " "
		if marks := boundMarks(card); len(marks) > 0 {
			line += s.paint(caution, "! "+strings.Join(marks, ", ")) + "  "
		}
		lines = append(lines, line+s.paint(faint, s.fitList(card.Evidence, ", ", s.Width-width(line))))
	}
	return lines
}

// fitList drops the last items of a list rather than cut a figure short.
func (s Style) fitList(list, separator string, to int) string {
	for width(list) > to {
		end := strings.LastIndex(list, separator)
		if end < 0 {
			return s.fit(list, to)
		}
		list = list[:end]
	}
	return list
}

// pointer marks the selected card, and the ends of a list that goes on out of view.
func (l boundScreen) pointer(s Style, position, first, end int) string {
	switch {
	case position == l.position:
		return s.paint(strong, s.glyph("▸", ">"))
	case position == first && first > 0:
		return s.glyph("↑", "^")
	case position == end-1 && end < len(l.cards):
		return s.glyph("↓", "v")
	}
	return " "
}

// detail is the selected card: its heading, its readings and the answer.
func (l boundScreen) detail(s Style, height int) []string {
	var gap []string
	answerHeight := tightAnswer
	if height >= roomyDetail {
		gap = []string{""}
		answerHeight = roomyAnswer
	}
	bodyHeight := min(height-1-3*len(gap)-answerHeight, tallestBody)

	lines := append([]string{}, gap...)
	lines = append(lines, l.heading(s))
	lines = append(lines, gap...)
	lines = append(lines, l.body(s, bodyHeight)...)
	lines = append(lines, gap...)
	return append(lines, l.answer(s, height-len(lines))...)
}

func (l boundScreen) heading(s Style) string {
	now := func(f smi.Field, format string) string { return number(l.selected.Detail.Gauge(f).Now, format) }
	memory := func(f smi.Field) string {
		return written(l.selected.Detail.Gauge(f).Now, func(mebibytes float64) string { return words.InGibibytes(int64(mebibytes) << 20) })
	}
	degrees := "%.0f" + s.glyph("°C", "C")
	facts := fmt.Sprintf("%s/%s W  %s (mem %s)  %s/%s GiB",
		now(smi.Power, "%.0f"), now(smi.PowerLimit, "%.0f"),
		now(smi.Temperature, degrees), now(smi.MemoryTemperature, degrees),
		memory(smi.MemoryUsed), memory(smi.MemoryTotal))
	card := l.selected
	name := s.paint(strong, s.fit(card.Label.String()+" "+card.Name, max(6, s.Width-width(facts)-3)))
	rule := strings.Repeat(s.glyph("─", "-"), max(0, s.Width-width(name+facts)-2))
	return name + " " + s.paint(faint, rule) + " " + facts
}

// body puts the gauges beside the map, or only the gauges on a narrow screen.
func (l boundScreen) body(s Style, height int) []string {
	const (
		leastMapWidth  = 36
		leastMapHeight = 6
		leastGauges    = 41
		widestGauges   = 70
	)
	if height <= 0 {
		return nil
	}
	gaugesWidth := min(max(leastGauges, s.Width*2/5), widestGauges)
	mapWidth := min(s.Width-gaugesWidth-2, 4*height+20)
	if mapWidth < leastMapWidth || height < leastMapHeight {
		return l.gauges(s, min(s.Width, widestGauges), height)
	}
	lines := make([]string, height)
	copy(lines, l.gauges(s, gaugesWidth, height))
	for i, row := range l.drawMap(s, mapWidth, height) {
		lines[i] = strings.TrimRight(pad(lines[i], gaugesWidth+2)+row, " ")
	}
	return lines
}

// answer gives the verdict and what follows from it, the most telling first, in the room there is.
func (l boundScreen) answer(s Style, room int) []string {
	card := l.selected
	name := s.paint(strong, s.verdict(card)) + "  "
	lines := []string{name + s.fitList(card.Evidence, ", ", s.Width-width(name))}
	lines = append(lines, wrap(s.symbols(strings.Join(boundAnswer(card), " ")), s.Width)...)

	remarks := boundRemarks(card)
	if marks := boundMarks(card); len(remarks) > room-len(lines) && len(marks) > 1 {
		remarks = []string{strings.Join(marks, ", ") + " (? explains)"}
	}
	for _, remark := range remarks {
		lines = append(lines, s.paint(caution, s.fit("! "+remark, s.Width)))
	}
	notes := []string{glossary(card.Basis)}
	if text := timeText(card); text != "" {
		notes = append(notes, "Time: "+text)
	}
	for _, note := range notes {
		if more := wrap(s.symbols(note), s.Width); len(lines)+len(more) <= room {
			for _, line := range more {
				lines = append(lines, s.paint(faint, line))
			}
		}
	}
	return lines
}
