package commands

import (
	"context"
	"fmt"
	"iter"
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
	o.warn(warnings...)
	ctx, stop := untilInterrupted(ctx)
	ticks := start(ctx)
	defer drain(stop, ticks)

	out, ok := o.fullScreen()
	if !ok {
		return o.printTicks(ticks, warnings)
	}
	s := o.newScreen(warnings)
	if s.live.Source, _ = os.Hostname(); o.demo {
		s.live.Source = "DEMO (simulated)"
	}
	return screen.Run(ctx, out, func(_ context.Context, changed func(func())) screen.Model {
		go func() {
			for tick := range o.current(ticks) {
				changed(func() { s.tick(tick) })
			}
		}()
		return s
	})
}

// current passes ticks on, and makes a silence known as a tick without samples long before the
// timeout restarts the stream. Rows that lay waiting while we were suspended are dropped.
func (o *boundOptions) current(ticks <-chan smi.Tick) iter.Seq[smi.Tick] {
	return func(yield func(smi.Tick) bool) {
		// Some healthy nodes take seconds over a round, so silence is measured by the node's own pace.
		limit, previous := o.timeout+time.Second, time.Now().Add(-time.Second)
		for {
			tick, open := smi.Tick{Err: &smi.Error{Kind: smi.NoAnswer, Message: "no readings from nvidia-smi"}}, true
			select {
			case tick, open = <-ticks:
			case <-time.After(limit):
			}
			if len(tick.Samples) > 0 {
				at := tick.Samples[len(tick.Samples)-1].Time
				age, pace := time.Since(at), at.Sub(previous)
				if previous = at; age > limit {
					continue
				}
				limit = min(max(3*time.Second, 2*(pace+age)), o.timeout+time.Second)
			}
			if !open || !yield(tick) {
				return
			}
		}
	}
}

func (o *boundOptions) printTicks(ticks <-chan smi.Tick, warnings []string) error {
	var warned []string
	first := true
	for tick := range o.current(ticks) {
		o.board.Tick(tick)
		current := warnings
		if tick.Err == nil {
			warned = nil
		} else if current = append(slices.Clip(warnings), tick.Err.Error()); !slices.Contains(warned, tick.Err.Error()) {
			warned = append(warned, tick.Err.Error())
			o.warn(tick.Err.Error())
		}
		r := view.Bound{Document: view.NewDocument(o.demo, current), Time: time.Now(), GPUs: o.board.Statuses(), Brief: true}
		if err := o.printNext(r, first); err != nil {
			return err
		}
		first = false
	}
	return nil
}

// boundScreen is the live map's state between frames.
type boundScreen struct {
	style   view.Style
	board   *board.Board
	live    view.Live
	warning string
	paused  atomic.Bool // a replay reads it too
	frozen  []view.Live // while paused, each card as it was
	current time.Time   // of the last readings
}

func (o *boundOptions) newScreen(warnings []string) *boundScreen {
	s := &boundScreen{style: o.style(o.stdout), board: &o.board, live: view.Live{Thresholds: o.board.Thresholds}}
	if len(warnings) > 0 {
		s.warning = warnings[0]
	}
	return s
}

func (s *boundScreen) tick(t smi.Tick) {
	s.board.Tick(t)
	if s.live.Alert = s.warning; t.Err != nil {
		s.live.Alert = t.Err.Error()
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
