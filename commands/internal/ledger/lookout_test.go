package ledger

import (
	"testing"

	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func TestALookThatIsStuckCostsOnlyItsCard(t *testing.T) {
	const stuck = 7
	release := make(chan struct{})
	l := Lookout{turns: make(chan struct{}, looksAtOnce)}
	l.resolve = func(_, id int) resolution {
		if id == stuck {
			<-release
		}
		return resolution{process: procinfo.Process{PID: id}, standing: Local}
	}
	listed := map[int][]smi.Process{0: {{PID: 6}, {PID: stuck}}, 1: {{PID: 8}}, 2: nil}
	rigtest.Eventually(t, func() bool { return len(l.Known(listed)) == 2 })
	if _, known := l.Known(listed)[0]; known {
		t.Error("a card is known before all of its processes are")
	}
	close(release)
	rigtest.Eventually(t, func() bool { return len(l.Known(listed)) == 3 })
	if p, standing := l.Resolve(0, stuck); p.PID != stuck || standing != Local {
		t.Errorf("got %+v, %v", p, standing)
	}
}
