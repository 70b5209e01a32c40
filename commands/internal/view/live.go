package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/gpu-toolbox/gpu/commands/internal/board"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Live is everything on the screen of `gpu bound --watch`.
type Live struct {
	Source     string // the host, the log, or the demo
	Clock      string
	Alert      string // why the readings are not current, or not complete
	Paused     bool
	Help       bool
	Thresholds verdict.Thresholds

	Cards    []board.Status
	Selected int
	Gauges   []board.Gauge // of the selected card
	Trail    []verdict.Readings
}

// Frame draws the screen. It is a pure function of the readings and the size.
func (l Live) Frame(s Style, height int) []string {
	lines := []string{l.title(s)}
	if l.Alert != "" {
		lines = append(lines, s.paint(bad, s.fit(l.Alert, s.Width)))
	}
	switch {
	case l.Help:
		lines = append(lines, l.help(s)...)
	case len(l.Cards) > 0:
		const (
			fullDetail  = 15 // heading, ten rows of bars and map, four of verdict
			leastDetail = 5
			tallestMap  = 31
		)
		room := max(height-1-fullDetail, min(3, height-len(lines)-leastDetail), 1)
		lines = append(lines, l.list(s, room)...)
		spacious := height-len(lines) >= fullDetail+7
		gap := func() {
			if spacious {
				lines = append(lines, "")
			}
		}
		gap()
		lines = append(lines, l.heading(s))
		gap()
		// The verdict has a fixed height, so that the map does not jump when it changes.
		footer := 4
		if spacious {
			footer = 7
		}
		lines = append(lines, l.body(s, min(height-len(lines)-footer, tallestMap))...)
		gap()
		lines = append(lines, l.conclusion(s, height-len(lines))...)
	}
	lines = lines[:min(len(lines), height)]
	for i, line := range lines {
		if width(line) > s.Width {
			lines[i] = cells().Truncate(text.StripEscape(line), s.Width, "")
		}
	}
	return lines
}

func (l Live) title(s Style) string {
	keys := "space pause  ? help  q quit"
	if len(l.Cards) > 1 {
		keys = s.glyph("↑↓", "j/k") + " card  " + keys
	}
	clock := l.Clock
	if l.Paused {
		clock = s.paint(caution, "PAUSED ") + clock
	}
	left := s.paint(strong, "gpu bound") + "  " + s.fit(l.Source, max(4, s.Width-width(keys+clock)-15)) + "  " + clock
	return pad(left+"  ", s.Width-width(keys)) + s.paint(faint, keys)
}

// list has a line for each card, and scrolls to keep the selected one in view.
func (l Live) list(s Style, room int) (lines []string) {
	if len(l.Cards) == 1 {
		return nil
	}
	first := max(0, min(l.Selected-room/2, len(l.Cards)-room))
	for i := first; i < min(first+room, len(l.Cards)); i++ {
		card, pointer := l.Cards[i], " "
		switch {
		case i == l.Selected:
			pointer = s.paint(strong, s.glyph("▸", ">"))
		case i == first && i > 0:
			pointer = s.glyph("↑", "^")
		case i == first+room-1 && i < len(l.Cards)-1:
			pointer = s.glyph("↓", "v")
		}
		nameWidth := 10
		if s.Width >= 110 {
			nameWidth = 22
		}
		line := fmt.Sprintf("%s%2d %s %s ", pointer, card.Index, pad(s.fit(shortName(card.Name), nameWidth), nameWidth), pad(s.verdict(card), 16))
		if marked := strings.Join(marks(card), " "); marked != "" {
			line += s.paint(caution, "! "+marked) + "  "
		}
		lines = append(lines, line+s.paint(faint, s.fit(card.Evidence, s.Width-width(line))))
	}
	return lines
}

func shortName(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, "NVIDIA "), "GeForce ")
}

func (l Live) gauge(f smi.Field) board.Gauge {
	if at := slices.IndexFunc(l.Gauges, func(g board.Gauge) bool { return g.Field == f }); at >= 0 {
		return l.Gauges[at]
	}
	return board.Gauge{}
}

func (l Live) heading(s Style) string {
	card, degrees := l.Cards[l.Selected], "%.0f"+s.glyph("°C", "C")
	gibibytes := func(f smi.Field) string {
		v := l.gauge(f).Now
		v.Value /= 1024
		return number(v, "%.1f")
	}
	facts := fmt.Sprintf("%s/%s W  %s (mem %s)  %s/%s GiB",
		number(l.gauge(smi.Power).Now, "%.0f"), number(l.gauge(smi.PowerLimit).Now, "%.0f"),
		number(l.gauge(smi.Temperature).Now, degrees), number(l.gauge(smi.MemoryTemperature).Now, degrees),
		gibibytes(smi.MemoryUsed), gibibytes(smi.MemoryTotal))
	name := s.paint(strong, s.fit(fmt.Sprintf("GPU %d %s", card.Index, card.Name), max(6, s.Width-width(facts)-3)))
	rule := strings.Repeat(s.glyph("─", "-"), max(0, s.Width-width(name+facts)-2))
	return name + " " + s.paint(faint, rule) + " " + facts
}

// body puts the bars beside the map, or only the bars on a narrow screen.
func (l Live) body(s Style, height int) []string {
	const leastMapWidth, leastMapHeight = 36, 6
	if height <= 0 {
		return nil
	}
	barsWidth := min(max(41, s.Width*2/5), 70)
	mapWidth := min(s.Width-barsWidth-2, 4*height+20)
	if mapWidth < leastMapWidth || height < leastMapHeight {
		bars := l.bars(s, min(s.Width, 70), height)
		return bars[:min(len(bars), height)]
	}
	lines := make([]string, height)
	copy(lines, l.bars(s, barsWidth, height))
	for i, row := range l.plot(s, mapWidth, height) {
		lines[i] = strings.TrimRight(pad(lines[i], barsWidth+2)+row, " ")
	}
	return lines
}

func gaugeLabel(f smi.Field) string {
	label := map[smi.Field]string{
		smi.Utilization: "util", smi.MemoryUtilization: "mem ctl", smi.Engine: "engine", smi.SMActive: "SMs",
		smi.Occupancy: "occup.", smi.Tensor: "tensor", smi.DRAM: "DRAM", smi.FP64: "FP64", smi.FP32: "FP32", smi.FP16: "FP16",
	}[f]
	if label == "" {
		return f.String()
	}
	return label
}

func (l Live) bars(s Style, to, height int) []string {
	var bars, links []string
	coarse := !slices.ContainsFunc(l.Gauges, func(g board.Gauge) bool { return g.Field >= smi.Engine && g.Max.Known })
	for _, g := range l.Gauges {
		switch f := g.Field; {
		case coarse != (f < smi.Engine), f == smi.PCIeRX, f == smi.PCIeTX, f == smi.NVLinkRX, f == smi.NVLinkTX:
		case f.Unit() == "%":
			bars = append(bars, fmt.Sprintf("%-7s %s %4s %s", gaugeLabel(f), s.bar(accent, g.Now.Value/100, max(1, to-21)), number(g.Now, "%.0f%%"),
				s.paint(faint, fmt.Sprintf("%3s/%-3s", number(g.Avg, "%.0f"), number(g.Max, "%.0f")))))
		case f.Unit() == "MiB/s":
			links = append(links, fmt.Sprintf("%-7s %s", f, rate(g.Now)))
		}
	}
	for _, link := range []struct {
		name   string
		rx, tx smi.Field
	}{{"NVLink", smi.NVLinkRX, smi.NVLinkTX}, {"PCIe", smi.PCIeRX, smi.PCIeTX}} {
		if rx, tx := l.gauge(link.rx), l.gauge(link.tx); rx.Max.Known || tx.Max.Known {
			links = slices.Insert(links, 0, fmt.Sprintf("%-7s rx %-12s tx %s", link.name, rate(rx.Now), rate(tx.Now)))
		}
	}
	lines := slices.Concat(bars, links)
	if len(lines) < height {
		lines = slices.Insert(lines, 0, s.paint(faint, fmt.Sprintf("%*s", to, "now avg/max")))
	}
	if len(lines) > height {
		lines = append(lines[:height-1], s.paint(faint, fmt.Sprintf("%d more on a taller screen", len(lines)-height+1)))
	}
	return lines
}

func rate(mebibytes smi.Optional[float64]) string {
	if !mebibytes.Known {
		return unknown
	}
	return words.Rate(mebibytes.Value)
}

func (l Live) conclusion(s Style, room int) []string {
	card := l.Cards[l.Selected]
	name := s.paint(strong, s.verdict(card)) + "  "
	lines := append([]string{name + s.fit(card.Evidence, s.Width-width(name))}, wrap(card.Advice, s.Width)...)
	all := remarks(card)
	if len(marks(card)) > 1 && len(all) > room-len(lines) {
		all = []string{strings.Join(marks(card), ", ") + " (? explains)"}
	}
	for _, remark := range all {
		lines = append(lines, s.paint(caution, s.fit("! "+remark, s.Width)))
	}
	return lines
}

func (l Live) help(s Style) []string {
	t := l.Thresholds
	lines := wrap(fmt.Sprintf("The map has DRAM bandwidth across and the busiest compute pipe up, as %% of peak. "+
		"The dot is this second, its trail the last %d, the verdict the mean of the last %d. Bars show now, then avg/max. "+
		"Activity is not FLOPs, so this is no roofline. The first rule that fits wins:", verdict.TrailSeconds, verdict.WindowSeconds), s.Width)
	lines = append(lines, "")
	for _, rule := range []struct{ name, meaning string }{
		{"unknown", "too little was measured to say"},
		{"idle", fmt.Sprintf("engine (time with a kernel resident) and SMs under %g%%", t.Idle)},
		{"tensor", fmt.Sprintf("tensor pipe at %g%% or more", t.Tensor)},
		{"memory", fmt.Sprintf("DRAM at %g%% or more", t.DRAM)},
		{"starved", fmt.Sprintf("SMs under %g%%, engine under %g%%: the host is the limit", t.SM, t.Engine)},
		{"communication", fmt.Sprintf("SMs under %g%%, and %s or more on a link", t.SM, words.Rate(t.Link))},
		{"underfilled", fmt.Sprintf("SMs under %g%%, with quiet links", t.SM)},
		{"fp32 fp64 fp16", fmt.Sprintf("that pipe at %g%% or more", t.Pipe)},
		{"latency", fmt.Sprintf("every pipe and DRAM under %g%%", t.Latency)},
		{"mixed", "no single limit"},
		{"", ""},
		{"(coarse)", "no GPM counters: judged by utilisation and power alone"},
		{"stalled", "busy bursts with gaps"},
		{"power_cap", "clocks held down by the power limit"},
		{"thermal", "clocks held down by heat"},
		{"differs", "unlike most other busy cards"},
	} {
		lines = append(lines, strings.TrimRight("  "+pad(s.paint(strong, rule.name), 16)+rule.meaning, " "))
	}
	return append(lines, "", "Press ? to go back.")
}
