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

// observers is what looks at each tick before it is logged.
type observers struct {
	lookout *ledger.Lookout
	holders holders
	host    *hostcause.Sampler
	dog     *watchdog
}

func (r *Recorder) watch(ctx context.Context, goOn func(error) bool) {
	ctx, cancel := context.WithCancel(ctx)
	ticks := r.Client.Watch(ctx, smi.WatchOptions{
		Cards:     r.cards,
		Interval:  r.Recording.Interval,
		Counters:  verdict.CountersFor(ctx, r.Client, r.cards),
		Fields:    r.Fields,
		Processes: r.Recording.FollowsJob || hostcause.Available(r.Host),
	})
	defer func() {
		cancel()
		for range ticks { // it closes once every nvidia-smi has been told to stop
		}
	}()

	lookout := ledger.NewLookout(ledger.NewResolver(ctx, r.Client, r.Host, r.cards).Resolve)
	o := observers{
		lookout: lookout,
		holders: holders{lookout: lookout, tree: r.tree},
		host:    hostcause.NewSampler(r.Host, lookout),
		dog:     newWatchdog(r.Recording.Interval, r.Host.Self().DeviceNodes),
	}
	for tick := range ticks {
		err := tick.Err
		if len(tick.Samples) > 0 {
			r.observe(&o, tick)
			err = r.log(tick)
		}
		if r.timedOut || err != nil && !goOn(err) {
			return
		}
	}
}

// observe adds the job's memory and the host's readings to the samples, and looks for a hang.
func (r *Recorder) observe(o *observers, tick smi.Tick) {
	tick.Processes = o.lookout.Known(tick.Processes)
	if r.Recording.FollowsJob {
		cards := o.holders.sort(tick.Processes)
		setJobMemory(tick.Samples, cards)
		o.dog.add(tick.Samples, cards)
		o.dog.suspension.add(tick.Samples[0].Time, time.Now(), r.isStopped(cards))
		if o.dog.jobSeen {
			tick.Processes = jobProcesses(cards)
		}
	}
	if hostcause.Available(r.Host) {
		o.host.Note(tick)
	}
	if r.Recording.FollowsJob && !r.Recording.Demo { // simulated cards say nothing of a real job
		r.checkHang(o.dog)
	}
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
