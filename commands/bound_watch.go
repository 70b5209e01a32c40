package commands

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/board"
	"github.com/gpu-toolbox/gpu/commands/internal/screen"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/smi"
)

func (o *boundOptions) runWatch(ctx context.Context, start func(context.Context) <-chan smi.Tick, warnings []string) error {
	s := o.newScreen(warnings)
	if s.live.Source, _ = os.Hostname(); o.demo {
		s.live.Source = "DEMO (simulated)"
	}
	return refresh(ctx, o.App, func(ctx context.Context, send func(smi.Tick) bool) error {
		for tick := range start(ctx) {
			send(tick)
		}
		return nil
	}, s)
}

func (s *boundScreen) Report() (report, []string) {
	return view.Bound{Document: view.NewDocument(s.demo, s.now), Time: time.Now(), GPUs: s.board.Statuses(), Brief: true}, s.now
}

// boundScreen is the live map's state between frames.
type boundScreen struct {
	style        view.Style
	board        *board.Board
	live         view.Live
	warning      string
	demo         bool
	lasting, now []string
	paused       atomic.Bool // a replay reads it too
	frozen       []view.Live // while paused, each card as it was
	current      time.Time   // of the last readings
}

func (o *boundOptions) newScreen(warnings []string) *boundScreen {
	s := &boundScreen{style: o.style(o.stdout), board: &o.board, demo: o.demo, lasting: warnings, live: view.Live{Thresholds: o.board.Thresholds}}
	if len(warnings) > 0 {
		s.warning = warnings[0]
	}
	return s
}

func (s *boundScreen) Update(t smi.Tick) {
	s.now = s.lasting
	s.board.Tick(t)
	if s.live.Alert = s.warning; t.Err != nil {
		s.live.Alert = t.Err.Error()
		s.now = append(slices.Clip(s.lasting), t.Err.Error())
	}
	if len(t.Samples) > 0 {
		s.current = time.Now()
		s.live.Clock = s.current.Format(time.TimeOnly)
	} else if !s.current.IsZero() {
		s.live.Alert = fmt.Sprintf("STALE since %s: %s; retrying", s.current.Format(time.TimeOnly), s.live.Alert)
	}
}

func (s *boundScreen) Press(key screen.Key) {
	switch cards := max(s.board.Len(), 1); key {
	case screen.Previous:
		s.live.Selected = (s.live.Selected + cards - 1) % cards
	case screen.Next:
		s.live.Selected = (s.live.Selected + 1) % cards
	case screen.Help:
		s.live.Help = !s.live.Help
	default:
		s.paused.Store(!s.paused.Load())
		s.frozen = nil
		for position := 0; s.paused.Load() && position < s.board.Len(); position++ {
			s.frozen = append(s.frozen, s.showing(position))
		}
	}
}

func (s *boundScreen) showing(position int) view.Live {
	live := s.live
	if live.Selected = position; position < s.board.Len() {
		live.Cards = s.board.Statuses()
		live.Gauges, live.Trail = s.board.Detail(position)
	}
	return live
}

func (s *boundScreen) Frame(width, height int) []string {
	var live view.Live
	if s.live.Selected < len(s.frozen) {
		live = s.frozen[s.live.Selected]
	} else {
		live = s.showing(s.live.Selected)
	}
	s.style.Width, live.Paused, live.Help = width, s.paused.Load(), s.live.Help
	return live.Frame(s.style, height)
}
