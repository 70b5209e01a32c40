package recorder

import (
	"slices"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/ranks"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const (
	// statusTimedOut is that of timeout(1).
	statusTimedOut = 124
	// endGrace is the time between SIGTERM and SIGKILL. A hung job seldom cleans up, and holds its cards meanwhile.
	endGrace = 10 * time.Second
	patience = phases.Patience * time.Second
)

// checkHang logs where a job stands that makes no progress, warns of that once, and sets timedOut when
// the job must be ended.
func (r *Recorder) checkHang(dog *watchdog, state ranks.State) {
	stillFor := r.ranks.StillFor() // with what the cards have shown since that state
	isDue := r.HangTimeout > 0 && stillFor >= r.HangTimeout
	if (isDue || stillFor >= patience) && r.blamesJob(dog, stillFor) {
		groups := r.ranks.LogStandstill()
		r.timedOut = isDue
		if !isDue {
			r.warnOfHang(dog, groups)
		}
	}
	if r.HangTimeout == 0 || state.Read && dog.present {
		return
	}
	if dog.inDoubt() && dog.latest != nil && dog.latest.StillFor() >= r.HangTimeout.Seconds() {
		r.warn("--hang-timeout leaves the job running, since the work seen on its cards may have been another process's")
	}
	if !dog.everThere && stillFor == 0 && time.Since(r.started) > max(r.HangTimeout, patience) {
		r.warn("--hang-timeout has nothing to watch yet, since the job has not been seen on any card")
	}
}

// blamesJob reports whether the cards that stand still are the job's. One that the driver does not list
// must have opened the driver to have any, and if it has, its work may be on any.
func (r *Recorder) blamesJob(dog *watchdog, stillFor time.Duration) bool {
	switch {
	case !dog.present:
		return dog.quietFor >= stillFor || !slices.ContainsFunc(r.ranks.Processes(), r.usesDriver)
	case dog.jobSeen, !r.Host.Self().DeviceNodes, slices.ContainsFunc(r.ranks.Processes(), r.usesDriver):
		return true
	}
	dog.forget()
	return false
}

func (r *Recorder) usesDriver(p procinfo.Process) bool {
	held, _ := r.Host.DevicesUntil(p, func(held procinfo.Devices) bool { return held.Any })
	return held.Any
}

// warnOfHang needs the stacks, or else cards that stand as gpu analyze would call hung.
func (r *Recorder) warnOfHang(dog *watchdog, groups []where.Group) {
	seen := strings.TrimSuffix(where.Sentence(groups), ".")
	if seen == "" && dog.latest != nil && dog.latest.Hang != nil {
		seen = dog.latest.Hang.Describe()
	}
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
