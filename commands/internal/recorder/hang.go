package recorder

import (
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ranks"
	"github.com/gpu-toolbox/gpu/commands/internal/watchdog"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const (
	// statusTimedOut is that of timeout(1).
	statusTimedOut = 124
	// endGrace is the time between SIGTERM and SIGKILL. A hung job seldom cleans up, and holds its cards meanwhile.
	endGrace = 10 * time.Second
)

// checkHang logs where a job stands that makes no progress, warns of that once, and sets timedOut when
// the job must be ended.
func (r *Recorder) checkHang(dog *watchdog.Dog, state ranks.State) {
	stillFor := r.ranks.StillFor() // with what the cards have shown since that state
	isDue := r.HangTimeout > 0 && stillFor >= r.HangTimeout
	if (isDue || stillFor >= watchdog.Patience) && r.blamesJob(dog, stillFor) {
		groups := r.ranks.LogStandstill()
		r.timedOut = isDue
		if !isDue {
			r.warnOfHang(dog.Account(groups))
		}
	}
	if r.HangTimeout == 0 || state.Read && dog.Present {
		return
	}
	if dog.InDoubt() && dog.Latest != nil && dog.Latest.StillFor() >= r.HangTimeout.Seconds() {
		r.warn("--hang-timeout leaves the job running, since the work seen on its cards may have been another process's")
	}
	if !dog.EverThere && stillFor == 0 && time.Since(r.started) > max(r.HangTimeout, watchdog.Patience) {
		r.warn("--hang-timeout has nothing to watch yet, since the job has not been seen on any card")
	}
}

// blamesJob reports whether the cards that stand still are the job's. One that the driver does not list
// must have opened the driver to have any, and if it has, its work may be on any.
func (r *Recorder) blamesJob(dog *watchdog.Dog, stillFor time.Duration) bool {
	switch {
	case !dog.Present:
		return dog.QuietFor >= stillFor || !slices.ContainsFunc(r.ranks.Processes(), r.usesDriver)
	case dog.JobSeen, !r.Host.Self().DeviceNodes, slices.ContainsFunc(r.ranks.Processes(), r.usesDriver):
		return true
	}
	dog.Forget()
	return false
}

func (r *Recorder) usesDriver(p procinfo.Process) bool {
	held, _ := r.Host.DevicesUntil(p, func(held procinfo.Devices) bool { return held.Any })
	return held.Any
}

func (r *Recorder) warnOfHang(seen string) {
	if seen == "" || r.hangWarned {
		return
	}
	r.hangWarned = true
	warning := "the job seems to have hung, with no progress for two minutes: " + seen
	if r.HangTimeout == 0 {
		warning += ". It is left running, and --hang-timeout would end it"
	}
	r.warnAside(warning)
}

// endJob ends a job that has timed out. The sampling must have stopped.
func (r *Recorder) endJob() {
	r.ranks.End(ranks.Ending{}) // before we are the cause of anything
	r.takeState()
	reason := "it has made no progress for " + words.Duration(r.HangTimeout.Seconds())
	r.logs.note(smilog.EventHangTimeout, reason)
	ended := make(chan error)
	go func() { ended <- r.tree.End(endGrace) }() // before the warning, which can block
	r.Warn("--hang-timeout ends the job: " + reason)
	if err := <-ended; err != nil {
		r.warn(err.Error())
	}
}
