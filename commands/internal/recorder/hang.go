package recorder

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hang"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const (
	// statusTimedOut is that of timeout(1).
	statusTimedOut = 124
	// endGrace is the time between SIGTERM and SIGKILL. A hung job seldom cleans up, and holds its cards meanwhile.
	endGrace = 10 * time.Second
)

// checkHang warns of a hang once, and sets timedOut when the job must be ended.
func (r *Recorder) checkHang(dog *watchdog) {
	if first, hung := dog.hung(); hung && !r.hangWarned && r.blamesJob(dog) {
		r.hangWarned = true
		warning := hangWarning(first, r.HangTimeout)
		r.remember(warning)
		go r.Warn(warning) // a full stderr may be what the job hangs on, and must not stop the timeout
	}
	if r.HangTimeout == 0 {
		return
	}
	r.timedOut = dog.stuck(r.HangTimeout) && r.blamesJob(dog)
	if !dog.everThere && time.Since(r.started) > max(r.HangTimeout, hang.Patience*time.Second) {
		r.warn("--hang-timeout has nothing to watch yet, since the job has not been seen on any card")
	}
}

// blamesJob makes sure that a job which the driver does not list has at least opened the driver.
// If it has not, the work that the watchdog saw was another's.
func (r *Recorder) blamesJob(dog *watchdog) bool {
	if dog.jobSeen || !r.Host.Self().DeviceNodes {
		return true
	}
	opened := slices.ContainsFunc(r.tree.Living(), func(p procinfo.Process) bool {
		held, _ := r.Host.HoldsDevice(p)
		return held
	})
	if !opened {
		dog.forget()
	}
	return opened
}

func hangWarning(first []smi.Identity, timeout time.Duration) string {
	warning := "the job seems to have hung: its cards have done no real work for two minutes"
	var indices []int
	for _, card := range first {
		indices = append(indices, card.Index.Value)
	}
	slices.Sort(indices)
	if len(indices) > 0 {
		warning += fmt.Sprintf(" (GPU %s stopped first)", words.Ranges(indices))
	}
	if timeout == 0 {
		warning += "; it is left running, and --hang-timeout would end it"
	}
	return warning
}

// endJob ends a job that has timed out. The sampling must have stopped.
func (r *Recorder) endJob() {
	reason := fmt.Sprintf("its cards have done no real work for %s", words.Duration(r.HangTimeout.Seconds()))
	r.logs.note(smilog.EventHangTimeout, reason)
	ended := make(chan error)
	go func() { ended <- r.tree.End(endGrace) }() // before the warning, which can block
	r.Warn("--hang-timeout ends the job: " + reason)
	if err := <-ended; err != nil {
		r.warn(err.Error())
	}
}
