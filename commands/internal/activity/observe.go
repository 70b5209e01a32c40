package activity

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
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
	var (
		pmon         sync.WaitGroup
		pmonAnswered atomic.Bool
	)
	pmon.Go(func() {
		WatchProcesses(ctx, client, l, func(row smi.ProcessActivity) {
			h.AddProcess(time.Now(), row)
			pmonAnswered.Store(true)
		})
		pmonAnswered.Store(true)
	})
	defer func() { // stay until each nvidia-smi has been told to stop
		stop()
		pmon.Wait()
		for range ticks {
		}
	}()

	for tick := range ticks {
		if len(tick.Samples) == 0 {
			return from, to, tick.Err
		}
		to = time.Now()
		from = cmp.Or(from, to)
		h.AddSamples(to, tick.Samples)
		// On a loaded machine a short watch can be over before pmon has started.
		pmonIsLate := !pmonAnswered.Load() && len(l.Processes) > 0 && to.Sub(from) < longestSilence
		if to.Sub(from) >= duration && !pmonIsLate {
			return from, to, nil
		}
	}
	return from, to, ctx.Err()
}

// WatchProcesses streams the activity of the processes on a ledger's cards, until
// ctx ends or pmon fails. Why it failed is of no use here: many cards refuse it, and whoever cannot
// be judged without it is reported as such.
func WatchProcesses(ctx context.Context, client *smi.Client, l *ledger.Ledger, handle func(smi.ProcessActivity)) {
	// One card whose process list cannot be read would silence pmon for all of them.
	cards := slices.DeleteFunc(l.Cards(), func(card smi.Card) bool {
		return card.MIG || slices.ContainsFunc(l.GPUs, func(g ledger.GPU) bool { return g.Index == card.Index && g.Unreadable })
	})
	_ = client.WatchProcesses(ctx, cards, handle)
}
