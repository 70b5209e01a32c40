package reclaim

import (
	"slices"
	"syscall"
	"testing"
	"time"
)

// The launcher is signalled first. The job under it must get SIGTERM once, from it or from us.
func TestSIGTERMGoesFromTheTopDown(t *testing.T) {
	t.Parallel()
	const launcher, rank = 10, 20
	brief := Timing{Grace: 50 * time.Millisecond}
	for name, c := range map[string]struct {
		launcherHandles, rankHandles bool
		ends                         []int // at the launcher's SIGTERM
		timing                       Timing
		signals                      string
	}{
		"it passes the signal on":         {true, true, []int{launcher, rank}, patient, "15>10"},
		"it dies of it":                   {false, true, []int{launcher}, patient, "15>10 15>20"},
		"it cannot have passed it on":     {true, false, []int{launcher}, patient, "15>10 15>20"},
		"it may have, and the rank stays": {true, true, []int{launcher}, brief, "15>10 15>20"},
		"it does nothing":                 {true, true, nil, brief, "15>10 15>20 9>10"},
	} {
		t.Run(name, func(t *testing.T) {
			m, parent := supervised("torchrun")
			parent.origin.HandlesTerm = c.launcherHandles
			m.processes[rank].origin.HandlesTerm = c.rankHandles
			start := time.Now()
			m.onSignal = func(pid int, sig syscall.Signal) error {
				if pid == rank && c.timing == brief && time.Since(start) < brief.Grace {
					t.Error("the rank was signalled within its launcher's grace")
				}
				for _, p := range []int{launcher, rank} {
					if slices.Contains(c.ends, p) || p == pid && (pid == rank || sig == syscall.SIGKILL) {
						m.remove(p)
					}
				}
				return nil
			}
			result := m.kill(t, Scope{PIDs: []int{launcher}}, c.timing)
			m.wantSignals(t, c.signals)
			result.want(t, rank, Terminated, "")
			result.wantShortfall(t, "")
		})
	}
}
