package commands

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/screen"
)

// A producer sends updates until it has no more, ctx ends or send returns false. It runs on a
// goroutine of its own, and an error from it ends the command.
type producer[Update any] func(ctx context.Context, send func(Update) bool) error

// A liveView is what a command keeps up to date under --watch.
type liveView[Update any] interface {
	screen.Model[Update]
	// Report gives what goes into a pipe after an update, or nil for nothing, and the warnings
	// that hold now.
	Report() (r printable, warnings []string)
}

// refresh is the loop behind every --watch. On a terminal it shows the view until the user quits.
// Into a pipe it prints a report for each update, until the producer ends.
func refresh[Update any](ctx context.Context, a *App, source producer[Update], view liveView[Update]) error {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	updates := make(chan Update)
	ended := make(chan error, 1)
	go func() {
		defer close(updates)
		err := source(ctx, func(update Update) bool {
			select {
			case updates <- update:
				return true
			case <-ctx.Done():
				return false
			}
		})
		ended <- err
		if err != nil {
			stop()
		}
	}()

	var err error
	if out, ok := a.fullScreen(); ok {
		err = screen.Run(ctx, out, view, updates)
	} else {
		err = printUpdates(ctx, a, updates, view)
	}
	stop()
	if feedErr := awaitFeed(ended); err == nil {
		err = feedErr
	}
	return err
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

// printUpdates gives each warning once for as long as it holds.
func printUpdates[Update any](ctx context.Context, a *App, updates <-chan Update, view liveView[Update]) error {
	var warned []string
	first := true
	for {
		select {
		case <-ctx.Done():
			return nil
		case update, open := <-updates:
			if !open {
				return nil
			}
			view.Update(update)
		}
		r, warnings := view.Report()
		for _, warning := range warnings {
			if !slices.Contains(warned, warning) {
				a.warn(warning)
			}
		}
		warned = warnings
		if r == nil {
			continue
		}
		if err := a.printNext(r, first); err != nil {
			return err
		}
		first = false
	}
}

// polled is the producer of a command that asks again after each interval. It sends first at once.
func polled[Update any](first Update, interval time.Duration, read func(context.Context) Update) producer[Update] {
	return func(ctx context.Context, send func(Update) bool) error {
		update := first
		for send(update) && pause.For(ctx, interval) {
			update = read(ctx)
			if ctx.Err() != nil {
				break // the reading was cut short, so its failure is no news
			}
		}
		return nil
	}
}
