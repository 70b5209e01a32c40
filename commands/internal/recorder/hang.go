package recorder

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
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

// checkHang warns of a hang once, and sets timedOut when the job must be ended.
func (r *Recorder) checkHang(dog *watchdog) {
	run := dog.run()
	if hang := dog.hang(run); hang != nil && !r.hangWarned && r.blamesJob(dog) {
		r.hangWarned = true
		warning := hangWarning(hang, r.HangTimeout)
		r.remember(warning)
		go r.Warn(warning) // a full stderr may be what the job hangs on, and must not stop the timeout
	}
	if r.HangTimeout == 0 {
		return
	}
	r.tree.Survey()
	stuck := dog.stuck(run, r.HangTimeout)
	r.timedOut = stuck && r.blamesJob(dog)
	if stuck && dog.sharing.inDoubt() {
		r.warn("--hang-timeout leaves the job running, since the work seen on its cards may have been another process's")
	}
	if !dog.everThere && time.Since(r.started) > max(r.HangTimeout, phases.Patience*time.Second) {
		r.warn("--hang-timeout has nothing to watch yet, since the job has not been seen on any card")
	}
}

// blamesJob reports whether the work that the watchdog saw was the job's. A job that the driver
// does not list must at least have opened the driver.
func (r *Recorder) blamesJob(dog *watchdog) bool {
	if dog.jobSeen {
		return !dog.sharing.inDoubt()
	}
	if !r.Host.Self().DeviceNodes || slices.ContainsFunc(r.tree.Living(), r.usesDriver) {
		return true
	}
	dog.forget()
	return false
}

// usesDriver leaves out nvidia-smi, which opens the driver too, and may be ours or the job's.
func (r *Recorder) usesDriver(p procinfo.Process) bool {
	held, _ := r.Host.DevicesUntil(p, func(held procinfo.Devices) bool { return held.Any })
	return held.Any && p.Name != "nvidia-smi"
}

// isStopped reports a job that a signal or a debugger has stopped. One stopped rank among
// running ones does not count, since the others hang on it.
func (r *Recorder) isStopped(cards map[int]occupants) bool {
	var ids []int
	for _, on := range cards {
		for _, p := range on.job {
			ids = append(ids, p.PID)
		}
	}
	if len(ids) == 0 {
		ids = []int{r.rootPID}
	}
	for _, id := range ids {
		if p, err := r.Host.ProcessOf(id); err != nil || p.State != procinfo.Stopped {
			return false
		}
	}
	return true
}

func hangWarning(hang *phases.Standstill, timeout time.Duration) string {
	warning := "the job seems to have hung: for two minutes, " + hang.Describe()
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
