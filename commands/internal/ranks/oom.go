package ranks

import (
	"time"

	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// The kernel picks the largest process, so a small one that has vanished was not its choice.
const leastVictim = 32 << 20

// oomKills follows the kernel's count of the processes that it has killed for lack of memory. A
// neighbour can raise that too, so a rise counts only if one of the job's is dying at that moment.
type oomKills struct {
	scope  procinfo.MemoryScope
	count  int64
	known  bool
	readAt time.Time
	since  time.Time // when we came to this scope
	victim *victim
}

// victim is a process of the job that the kernel killed. Its rank is that of the main process above it.
type victim struct {
	smilog.Process
	at time.Time
}

// explains reports whether a job's trouble began so soon after the kill that it followed from it.
func (v *victim) explains(troubleBegan, death time.Time) bool {
	return troubleBegan.Sub(v.at) < aftermath && v.at.Sub(death) < sameError
}

// follow counts in the scope of a process, which need not be ours.
func (k *oomKills) follow(system procinfo.System, pid int) {
	if scope, exists := system.MemoryScope(pid); exists && scope != k.scope {
		k.scope = scope
		k.count, k.known = scope.Kills()
		k.readAt = time.Now()
		k.since = k.readAt
	}
}

// wouldShow reports that a kill at some time would have been seen. A job that has just started may
// have moved to a cgroup of its own since the last look.
func (k *oomKills) wouldShow(t time.Time) bool { return k.known && t.Sub(k.since) > 2*lookGap }

func (w *Watch) checkKills() {
	k := &w.kills
	now := time.Now()
	count, known := k.scope.Kills()
	if known && k.known && count > k.count {
		w.findVictim(now, k.readAt)
	}
	k.count, k.known, k.readAt = count, known, now
}

// findVictim takes the largest of the processes that SIGKILL has struck since some time.
func (w *Watch) findVictim(now, since time.Time) {
	w.addNewcomers()
	var largest *process
	for _, p := range w.processes {
		if w.wasStruck(p, since) && (largest == nil || p.activity.Resident > largest.activity.Resident) {
			largest = p
		}
	}
	earlier := w.kills.victim
	if largest == nil || earlier != nil && now.Sub(earlier.at) < aftermath {
		return
	}
	w.kills.victim = &victim{Process: largest.logged(), at: now}
	if main := w.mainOf(largest); main != nil {
		w.kills.victim.Rank = main.member.Rank
	}
}

func (w *Watch) wasStruck(p *process, since time.Time) bool {
	killed, known := w.system.WasKilled(p.Process)
	if _, err := w.system.Activity(p.Process); err == nil {
		return killed
	}
	p.settleExit()
	switch {
	case p.exit.at.Before(since):
		return false
	case p.exit.status != unknownStatus:
		return p.exit.status == procinfo.StatusKilled
	case known:
		return killed
	}
	return p.activity.Resident >= leastVictim
}
