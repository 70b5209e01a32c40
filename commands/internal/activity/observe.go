package activity

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/smi"
)

// sampleInterval is about the shortest time that a card's utilisation is averaged over, so that no
// burst falls between two readings.
const sampleInterval = 200 * time.Millisecond

// Observe watches the chosen cards for a duration, and judges each process that is on them at its end.
func Observe(ctx context.Context, client *smi.Client, host ledger.Host, choose ledger.Chooser, duration time.Duration) (*Observation, error) {
	before, err := ledger.Read(ctx, client, host, choose)
	if err != nil {
		return nil, err
	}
	var history History
	history.AddLedger(time.Now(), before)
	from, to, err := history.watch(ctx, client, before, duration)
	if err != nil {
		return nil, err
	}
	after, err := ledger.Read(ctx, client, host, choose)
	if err != nil {
		return nil, err
	}
	history.AddLedger(to, after)
	o := history.Judge(after, from, to)
	o.Duration = duration
	return o, nil
}

// watch takes readings for a duration, counted from the first, and returns the time that they span.
func (h *History) watch(ctx context.Context, client *smi.Client, l *ledger.Ledger, duration time.Duration) (from, to time.Time, err error) {
	ctx, stop := context.WithCancel(ctx)
	ticks := client.Watch(ctx, smi.WatchOptions{Cards: smi.Working(l.Cards()), Interval: sampleInterval})
	rows := WatchProcesses(ctx, client, l)
	defer func() {
		stop()
		drain(ticks)
		drain(rows)
	}()

	awaitingRows := rows
	for {
		select {
		case row, open := <-awaitingRows:
			if !open {
				awaitingRows = nil
				continue
			}
			h.AddProcess(time.Now(), row)
		case tick, open := <-ticks:
			if !open {
				return from, to, ctx.Err()
			}
			if len(tick.Samples) == 0 {
				return from, to, tick.Err
			}
			to = time.Now()
			if from.IsZero() {
				from = to
			}
			h.AddSamples(to, tick.Samples)
			// On a loaded machine a short watch can be over before pmon has started.
			pmonIsLate := awaitingRows != nil && len(h.processes) == 0 && len(l.Processes) > 0 && to.Sub(from) < longestSilence
			if to.Sub(from) >= duration && !pmonIsLate {
				return from, to, nil
			}
		}
	}
}

// WatchProcesses streams the activity of the processes on a ledger's cards. The channel closes when
// ctx ends or pmon fails. Why it failed is of no use here: many cards refuse it, and whoever cannot
// be judged without it is reported as such.
func WatchProcesses(ctx context.Context, client *smi.Client, l *ledger.Ledger) <-chan smi.ProcessActivity {
	// One card whose process list cannot be read would silence pmon for all of them.
	cards := slices.DeleteFunc(l.Cards(), func(card smi.Card) bool {
		return card.MIG || slices.ContainsFunc(l.GPUs, func(g ledger.GPU) bool { return g.Index == card.Index && g.Unreadable })
	})
	rows := make(chan smi.ProcessActivity)
	go func() {
		defer close(rows)
		_ = client.WatchProcesses(ctx, cards, func(row smi.ProcessActivity) {
			select {
			case rows <- row:
			case <-ctx.Done():
			}
		})
	}()
	return rows
}

// drain stays until a stream's nvidia-smi has been told to stop.
func drain[T any](stream <-chan T) {
	for range stream { //nolint:revive // only the closing matters
	}
}
