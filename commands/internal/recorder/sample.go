package recorder

import (
	"context"
	"fmt"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// sample logs ticks until ctx ends or the duration is up. Each failure goes to goOn, and ends the
// sampling if that returns false.
func (r *Recorder) sample(ctx context.Context, goOn func(error) bool) {
	r.lastSample = time.Now()
	limited, cancel := r.limit(ctx)
	defer cancel()
	if r.findCards(limited, goOn) {
		r.watch(limited, goOn)
	}
	r.noteSilence()
	if r.Recording.FollowsJob && ctx.Err() == nil && limited.Err() != nil {
		r.logs.note(smilog.EventDurationUp, "")
	}
}

func (r *Recorder) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.Duration > 0 {
		return context.WithTimeout(ctx, r.Duration)
	}
	return context.WithCancel(ctx)
}

// findCards asks nvidia-smi until it answers, and reports whether it has.
func (r *Recorder) findCards(ctx context.Context, goOn func(error) bool) bool {
	for delay := time.Second; r.cards == nil; delay = min(2*delay, time.Minute) {
		found, err := r.Discover(ctx)
		if err == nil {
			err = r.setCards(found)
			return err == nil || goOn(err)
		}
		if ctx.Err() != nil || !goOn(err) || !pause.For(ctx, delay) {
			return false
		}
	}
	return true
}

func (r *Recorder) watch(ctx context.Context, goOn func(error) bool) {
	ctx, cancel := context.WithCancel(ctx)
	ticks := r.Client.Watch(ctx, smi.WatchOptions{
		Cards:     r.cards,
		Interval:  r.Recording.Interval,
		Counters:  verdict.DefaultCounters(),
		Fields:    r.Fields,
		Processes: r.Recording.FollowsJob || hostcause.Available(r.Host),
	})
	defer func() {
		cancel()
		for range ticks { // it closes once every nvidia-smi has been told to stop
		}
	}()

	resolver := ledger.NewResolver(ctx, r.Client, r.Host, r.cards)
	holders := holders{resolver: resolver, tree: r.tree}
	host := hostcause.NewSampler(r.Host, resolver)
	for tick := range ticks {
		if len(tick.Samples) == 0 {
			if tick.Err != nil && !goOn(tick.Err) {
				return
			}
			continue
		}
		if r.Recording.FollowsJob {
			cards := holders.sort(tick.Processes)
			setJobMemory(tick.Samples, cards)
			if holders.jobSeen {
				tick.Processes = jobProcesses(cards)
			}
		}
		if hostcause.Available(r.Host) {
			host.Note(tick)
		}
		if err := r.log(tick); err != nil && !goOn(err) {
			return
		}
	}
}

func (r *Recorder) log(tick smi.Tick) error {
	if tick.Err != nil {
		r.warn(tick.Err.Error())
	}
	r.sampled = true
	r.lastSample = time.Now()
	r.logs.addTick(tick.Samples)
	return r.logs.check()
}

// noteSilence reports an end that went unrecorded and has not yet run into the timeout.
func (r *Recorder) noteSilence() {
	silence := time.Since(r.lastSample)
	if r.smiFailed || silence <= 2*r.Recording.Interval+3*time.Second {
		return
	}
	r.smiFailed = true
	r.warn(fmt.Sprintf("nvidia-smi gave no sample for the last %v, which the log and the report lack", silence.Round(time.Second)))
}
