package page

import (
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/view/page/chart"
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
	cards, baseline []*timeline
	length          float64
	outliers        map[*timeline]string // their colours
}

// timeline is a card's run in as many cells as a chart can show, with times from the run's start.
type timeline struct {
	*report.Card
	origin float64
	cells  []track.Cell
}

func timelinesOf(run *report.Run) (all []*timeline) {
	const mostCells, inAll = 400, 100_000
	cards := run.Shown()
	most := min(mostCells, max(inAll/len(cards), 24))
	for _, c := range cards {
		t := &timeline{Card: c, origin: run.Model.From, cells: c.Track.Between(c.All.Window)}
		if len(t.cells) > most {
			t.cells = make([]track.Cell, most)
			for i := range t.cells {
				t.cells[i] = c.Track.Sum(c.All.Part(i, most))
			}
		}
		all = append(all, t)
	}
	return all
}

func newPageCharts(run, baseline *report.Run, findings []pageFinding) *pageCharts {
	p := painter{cards: timelinesOf(run), length: run.Model.Seconds(), outliers: map[*timeline]string{}}
	if p.length <= 0 {
		return nil
	}
	if baseline != nil && baseline.Duration.Known == run.Duration.Known {
		p.baseline = timelinesOf(baseline)
		p.length = max(p.length, baseline.Model.Seconds())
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
	c.addFigure(p.hostFigure(run))
	c.addFigure(p.counterFigure())
	if len(c.Figures) == 0 {
		return nil
	}
	c.Limits = p.limitStrips()
	return c
}

func (c *pageCharts) setTimeAxis(run *report.Run) {
	start := run.Model.Start()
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

func (p painter) shades(run *report.Run) (shades []shade) {
	if run.StartUp.Value > 0 {
		shades = append(shades, shade{"startup", "start-up", 0, p.percent(run.StartUp.Value)})
	}
	if hang := run.Model.Hang; hang != nil {
		left := p.percent(hang.From - run.Model.From)
		shades = append(shades, shade{"hung", "hung", left, p.percent(hang.To-run.Model.From) - left})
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
