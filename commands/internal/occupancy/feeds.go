package occupancy

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/feed"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// leastSurveyPause spares the driver, since a survey starts nvidia-smi five times.
	leastSurveyPause = 2 * time.Second
	// pmonRetry is how long to wait before pmon is tried again. Some cards refuse it for good.
	pmonRetry = 30 * time.Second
)

// feeds are the sources of a live status. Their channels are never closed.
type feeds struct {
	ticks   chan feed.Tick
	rows    chan smi.ProcessActivity
	surveys chan surveyResult
	// stop returns once each nvidia-smi has been told to end.
	stop func()
}

type surveyResult struct {
	Survey
	err error
}

func (s Source) startFeeds(ctx context.Context, first Survey, machine feed.Machine, options feed.Options, interval time.Duration) feeds {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	f := feeds{
		ticks:   make(chan feed.Tick),
		rows:    make(chan smi.ProcessActivity),
		surveys: make(chan surveyResult),
		stop: func() {
			cancel()
			running.Wait()
		},
	}
	var latest atomic.Pointer[ledger.Ledger]
	latest.Store(first.Ledger)

	if len(machine.Cards) > 0 {
		running.Go(func() {
			for tick := range machine.Ticks(ctx, options) {
				offer(ctx, f.ticks, tick)
			}
		})
	}
	running.Go(func() {
		for again := true; again; again = pause.For(ctx, pmonRetry) {
			forward(ctx, activity.WatchProcesses(ctx, s.Client, latest.Load()), f.rows)
		}
	})
	running.Go(func() {
		for pause.For(ctx, max(interval, leastSurveyPause)) {
			survey, err := s.Survey(ctx)
			if err == nil {
				latest.Store(survey.Ledger)
			}
			offer(ctx, f.surveys, surveyResult{survey, err})
		}
	})
	return f
}

// forward passes a stream on until it closes.
func forward[T any](ctx context.Context, from <-chan T, to chan<- T) {
	for value := range from {
		offer(ctx, to, value)
	}
}

func offer[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}
