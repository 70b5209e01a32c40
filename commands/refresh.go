package commands

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/screen"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
)

// framedReport is a report that can also fill a screen.
type framedReport interface {
	printable
	Frame(s view.Style, height int, w view.Watching) []string
}

// reading is a report with its warnings, or the reason that there is no current one.
type reading struct {
	report   framedReport
	warnings []string
	err      error
	// stays is how long a screen shows a replayed report, and longer while it is paused.
	stays time.Duration
}

// A producer sends readings until it has no more, ctx ends or send returns false. It runs on a
// goroutine of its own, and an error from it ends the command.
type producer func(ctx context.Context, send func(reading) bool) error

// refresh is the loop behind every --watch. On a terminal it shows the latest reading until the user
// quits. Into a pipe it prints each one, until the producer ends.
func (a *App) refresh(ctx context.Context, source producer) error {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	out, onScreen := a.fullScreen()
	display := &reportScreen{style: a.style(a.stdout)}
	readings := make(chan reading)
	send := func(r reading) bool {
		select {
		case readings <- r:
			return !onScreen || r.stays == 0 || display.hold(ctx, r.stays)
		case <-ctx.Done():
			return false
		}
	}
	ended := make(chan error, 1)
	go func() {
		defer close(readings)
		err := source(ctx, send)
		ended <- err
		if err != nil {
			stop()
		}
	}()

	var err error
	if onScreen {
		err = screen.Run(ctx, out, display, readings)
	} else {
		err = a.printReadings(ctx, readings)
	}
	stop()
	return cmp.Or(err, awaitFeed(ended))
}

// awaitFeed gives a producer time to stop its nvidia-smi. One that is blocked reading standard input
// cannot be interrupted, and is left behind.
func awaitFeed(ended <-chan error) error {
	const patience = time.Second
	select {
	case err := <-ended:
		return err
	case <-time.After(patience):
		return nil
	}
}

// printReadings gives each warning once for as long as it holds.
func (a *App) printReadings(ctx context.Context, readings <-chan reading) error {
	var warned []string
	for first := true; ; {
		var r reading
		select {
		case <-ctx.Done():
		case r = <-readings:
		}
		switch {
		case r.err != nil:
			r.warnings = append(slices.Clip(r.warnings), r.err.Error())
		case r.report == nil: // the end
			return nil
		}
		for _, warning := range r.warnings {
			if !slices.Contains(warned, warning) {
				a.warn(warning)
			}
		}
		warned = r.warnings
		if r.err != nil {
			continue
		}
		if err := a.printNext(r.report, first); err != nil {
			return err
		}
		first = false
	}
}

// reportScreen shows the last good report, and says so when that is stale.
type reportScreen struct {
	style  view.Style
	latest reading
	shown  framedReport
	paused atomic.Bool
	help   bool
	scroll int
}

func (s *reportScreen) Update(r reading) { s.latest = r }

func (s *reportScreen) Press(key screen.Key) {
	switch key {
	case screen.Previous:
		s.scroll--
	case screen.Next:
		s.scroll++
	case screen.Pause:
		s.paused.Store(!s.paused.Load())
	case screen.Help:
		s.help = !s.help
	}
}

func (s *reportScreen) Frame(width, height int) []string {
	if s.latest.err == nil && !s.paused.Load() {
		s.shown = s.latest.report
	}
	if s.shown == nil {
		return nil
	}
	s.style.Width = width
	return s.shown.Frame(s.style, height, view.Watching{Stale: s.latest.err, Paused: s.paused.Load(), Help: s.help, Scroll: &s.scroll})
}

// hold waits for a time and for the end of any pause. It returns false if ctx ends first.
func (s *reportScreen) hold(ctx context.Context, wait time.Duration) bool {
	const pausedPoll = 100 * time.Millisecond
	for ; pause.For(ctx, wait); wait = pausedPoll {
		if !s.paused.Load() {
			return true
		}
	}
	return false
}
