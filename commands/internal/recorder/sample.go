package recorder

import (
	"context"
	"fmt"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/feed"
	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/ranks"
	"github.com/gpu-toolbox/gpu/commands/internal/watchdog"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// sample takes ticks until ctx ends, the duration is up or the job has timed out. Each failure goes
// to goOn, and ends the sampling if that returns false.
//
// A hang timeout keeps the sampling going after the duration, though nothing more is logged.
func (r *Recorder) sample(ctx context.Context, goOn func(error) bool) {
	r.started = time.Now()
	r.lastSample = r.started
	if r.Duration > 0 && r.HangTimeout == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.Duration)
		defer cancel()
	}
	if r.findCards(ctx, goOn) {
		r.watch(ctx, goOn)
	}
	if !r.timedOut && r.Duration > 0 && time.Since(r.started) >= r.Duration {
		r.ranks.Tell(ranks.Cards{}) // they may work unseen from here on
	}
	r.noteSilence()
	r.checkDuration()
}

// checkDuration notes in the log, once, that a job goes on unrecorded.
func (r *Recorder) checkDuration() {
	if r.durationUp || r.Duration == 0 || time.Since(r.started) < r.Duration {
		return
	}
	r.durationUp = true
	if r.Recording.FollowsJob {
		r.logs.note(smilog.EventDurationUp, "")
	}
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
	options := feed.Options{WatchOptions: smi.WatchOptions{Interval: r.Recording.Interval, Fields: r.Fields, Processes: r.Recording.FollowsJob}}
	if r.Recording.FollowsJob {
		dog := watchdog.New(r.tree, r.Recording.Interval, r.HangTimeout, r.Host.Self().DeviceNodes)
		options.Narrow = func(tick *smi.Tick, resolver hostcause.Resolver) { r.followJob(tick, resolver, dog) }
	}
	for tick := range (feed.Machine{Client: r.Client, Host: r.Host, Cards: r.cards}).Ticks(ctx, options) {
		err := tick.Err
		if len(tick.Samples) > 0 {
			err = r.log(tick.Tick)
		}
		if r.timedOut || err != nil && !goOn(err) {
			return
		}
	}
}

// followJob adds the job's memory to the samples, keeps the host's readings to its processes, and
// looks for a hang and for a leak.
func (r *Recorder) followJob(tick *smi.Tick, resolver hostcause.Resolver, dog *watchdog.Dog) {
	state := r.takeState()
	dog.Take(tick, resolver)
	if !r.Recording.Demo { // simulated cards say nothing of a real job
		r.ranks.Tell(dog.Evidence())
		setHostMemory(tick.Samples, state)
		if warning := r.leak.check(tick.Samples[0].Time, state, dog.IsAtWork()); warning != "" {
			r.warnAside(warning)
		}
		r.checkHang(dog, state)
	}
}

// takeState logs what has happened to the job's processes, and returns how they are.
func (r *Recorder) takeState() ranks.State {
	state := r.ranks.State()
	for _, event := range state.Events {
		switch event.Kind {
		case smilog.EventWarning:
			r.warnAside(event.Text)
			continue
		case smilog.EventRestart:
			r.leak.track = nil
		}
		r.logs.addEvent(event)
	}
	return state
}

func (r *Recorder) log(tick smi.Tick) error {
	if tick.Err != nil {
		r.warn(tick.Err.Error())
	}
	r.lastSample = time.Now()
	r.checkDuration()
	if r.durationUp {
		return nil
	}
	r.sampled = true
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
