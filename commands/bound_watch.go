package commands

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/cardstatus"
	"github.com/gpu-toolbox/gpu/commands/internal/feed"
	"github.com/gpu-toolbox/gpu/commands/internal/screen"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
)

func (o *boundOptions) runWatch(ctx context.Context, machine feed.Machine, warnings []string) error {
	source, _ := os.Hostname() // a title can do without
	if o.demo {
		source = "DEMO (simulated)"
	}
	watch := func(ctx context.Context, send func(feed.Tick) bool) error {
		for tick := range machine.Ticks(ctx, o.judging.Feed(true)) {
			send(tick)
		}
		return nil
	}
	monitor := cardstatus.NewMonitor(machine, o.judging)
	return refresh(ctx, o.App, watch, &tickView{boundScreen: o.newScreen(monitor, source), demo: o.demo, lasting: warnings})
}

// tickView shows the ticks of the live machine.
type tickView struct {
	*boundScreen
	demo     bool
	lasting  []string // the warnings from before the first tick
	warnings []string
	lastRead time.Time
}

func (v *tickView) Update(tick feed.Tick) {
	v.monitor.Tick(tick)
	v.warnings = v.lasting
	if tick.Err != nil {
		v.warnings = append([]string{tick.Err.Error()}, v.lasting...)
	}
	v.live.Alerts = slices.Clone(v.warnings)
	switch {
	case len(tick.Samples) > 0:
		v.lastRead = time.Now()
		v.live.Clock = v.lastRead.Format(time.TimeOnly)
	case tick.Err != nil && !v.lastRead.IsZero():
		v.live.Alerts[0] = fmt.Sprintf("STALE since %s: %v; retrying", v.lastRead.Format(time.TimeOnly), tick.Err)
	}
}

func (v *tickView) Report() (printable, []string) {
	r := view.Bound{Document: view.NewDocument(v.demo, v.warnings), Time: time.Now(), GPUs: v.monitor.Statuses(), Brief: true}
	return r, v.warnings
}

// boundScreen is the live map's state between frames.
type boundScreen struct {
	style   view.Style
	monitor *cardstatus.Monitor
	live    view.Live

	// While paused, the screen and each card as they were.
	frozen        view.Live
	frozenDetails []cardstatus.Detail
}

func (o *boundOptions) newScreen(monitor *cardstatus.Monitor, source string) *boundScreen {
	return &boundScreen{
		style:   o.style(o.stdout),
		monitor: monitor,
		live:    view.Live{Source: source, Thresholds: monitor.Thresholds},
	}
}

func (s *boundScreen) Press(key screen.Key) {
	cards := max(s.monitor.Len(), 1)
	switch key {
	case screen.Previous:
		s.live.Selected = (s.live.Selected + cards - 1) % cards
	case screen.Next:
		s.live.Selected = (s.live.Selected + 1) % cards
	case screen.Help:
		s.live.Help = !s.live.Help
	case screen.Pause:
		s.togglePause()
	}
}

func (s *boundScreen) togglePause() {
	s.live.Paused = !s.live.Paused
	s.frozenDetails = nil
	if !s.live.Paused {
		return
	}
	s.frozen = s.live
	s.frozen.Cards = s.monitor.Statuses()
	for position := range s.monitor.Len() {
		s.frozenDetails = append(s.frozenDetails, s.monitor.Detail(position))
	}
}

func (s *boundScreen) Frame(width, height int) []string {
	live := s.live
	switch selected := s.live.Selected; {
	case selected < len(s.frozenDetails):
		live.Clock = s.frozen.Clock
		live.Cards = s.frozen.Cards
		live.Detail = s.frozenDetails[selected]
	case selected < s.monitor.Len():
		live.Cards = s.monitor.Statuses()
		live.Detail = s.monitor.Detail(selected)
	}
	s.style.Width = width
	return live.Frame(s.style, height)
}
