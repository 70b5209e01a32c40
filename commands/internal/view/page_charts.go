package view

import (
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/commands/internal/view/chart"
)

// pageCharts is a run's charts, on one time axis.
type pageCharts struct {
	Length float64
	Timed  bool
	Clock  int // the start's seconds since midnight, or -1
	Ticks  []chart.Tick

	Figures []pageFigure
	Limits  *limitStrips
	Shades  []shade
	Marks   []mark
}

// shade is a stretch of time with a tint behind the charts.
type shade struct {
	Class, Name string
	Left, Width float64 // %
}

// mark is the findings at about one time.
type mark struct {
	Percent  float64
	Findings []pageFinding // worst first
}

// painter draws the charts of one run.
type painter struct {
	cards, baseline []*summary.GPU
	length          float64
	outliers        map[*summary.GPU]string // their colours
}

func newPageCharts(run, baseline *summary.Run, findings []pageFinding) *pageCharts {
	p := painter{cards: shownCards(run), length: lengthOf(run), outliers: map[*summary.GPU]string{}}
	if p.length <= 0 {
		return nil
	}
	if baseline != nil && baseline.Duration.Known == run.Duration.Known {
		p.baseline = shownCards(baseline)
		p.length = max(p.length, lengthOf(baseline))
	}
	c := &pageCharts{Length: p.length, Timed: run.Duration.Known, Clock: -1, Ticks: chart.CountTicks(p.length)}
	if c.Timed {
		c.setTimeAxis(run)
		c.Shades = p.shades(run)
		c.Marks = p.marks(findings)
	}
	for _, q := range quantities(run) {
		c.addFigure(p.cardFigure(q))
	}
	c.addFigure(p.counterFigure())
	if len(c.Figures) == 0 {
		return nil
	}
	c.Limits = p.limitStrips()
	return c
}

func lengthOf(run *summary.Run) float64 {
	length := run.Duration.Value
	for _, g := range shownCards(run) {
		length = max(length, g.Offset+g.Length())
	}
	return length
}

func (c *pageCharts) setTimeAxis(run *summary.Run) {
	start := run.Start
	hour, minute, second := start.Clock()
	c.Clock = 3600*hour + 60*minute + second
	if c.Clock == 0 && startText(run) == "" { // the log has elapsed times only
		c.Clock = -1
		start = time.Time{}
	}
	c.Ticks = chart.TimeTicks(c.Length, start)
}

func (c *pageCharts) addFigure(f pageFigure) {
	if len(f.Lines) > 0 {
		c.Figures = append(c.Figures, f)
	}
}

func (p painter) percent(seconds float64) float64 { return 100 * min(max(seconds/p.length, 0), 1) }

func (p painter) shades(run *summary.Run) (shades []shade) {
	if run.StartUp.Value > 0 {
		shades = append(shades, shade{"startup", "start-up", 0, p.percent(run.StartUp.Value)})
	}
	if since, until, hung := run.Hang(); hung {
		left := p.percent(since)
		shades = append(shades, shade{"hung", "hung", left, p.percent(until) - left})
	}
	return shades
}

// marks puts findings that would cover each other under one mark.
func (p painter) marks(findings []pageFinding) (marks []mark) {
	const room = 3 // % of the axis
	for _, f := range findings {
		if !f.At.Known {
			continue
		}
		at := p.percent(f.At.Value)
		near := slices.IndexFunc(marks, func(m mark) bool { return at > m.Percent-room && at < m.Percent+room })
		if near < 0 {
			marks = append(marks, mark{at, []pageFinding{f}})
		} else {
			marks[near].Findings = append(marks[near].Findings, f)
		}
	}
	return marks
}
