package reclaim

import (
	"testing"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// supervised has two cards, of which the first is chosen and has job 20, a child of process 10.
func supervised(parentName string) (m *machine, parent *process) {
	m = newMachine()
	m.cards = []card{{minor: 0}, {minor: 1}}
	m.chosen = []int{0}
	parent = m.start(10, 1, parentName)
	m.allocate(m.start(20, 10, "train"), 0)
	return m, parent
}

// atReading does something just before the cards are read for the nth time.
func (m *machine) atReading(n int, do func()) {
	m.onQuery = func() {
		n--
		if n == 0 {
			do()
		}
	}
}

func TestLateRestart(t *testing.T) {
	for name, c := range map[string]struct {
		prepare   func(*machine, *process)
		shortfall string
	}{
		"not yet on a card":    {func(*machine, *process) {}, "started again as process 21"},
		"with every card open": {func(m *machine, p *process) { m.open(p, 0); m.open(p, 1) }, "started again as process 21"},
		"listed on the card":   {func(m *machine, p *process) { m.allocate(p, 0) }, "GPU 0 is not free"},
		"listed on another":    {func(m *machine, p *process) { m.open(p, 0); m.allocate(p, 1) }, ""},
		"with another open":    {func(m *machine, p *process) { m.open(p, 1) }, ""},
		"told to use another":  {func(_ *machine, p *process) { p.env = []string{"CUDA_VISIBLE_DEVICES=1"} }, ""},
		"another command":      {func(_ *machine, p *process) { p.Name = "evaluate" }, ""},
		"of another parent":    {func(_ *machine, p *process) { p.Parent = 1 }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			m, _ := supervised("torchrun")
			m.atReading(3, func() { c.prepare(m, m.start(21, 10, "train")) }) // after the card was first seen free
			m.kill(t, Scope{}, hasty).wantShortfall(t, c.shortfall)
			m.wantSignals(t, "15>20")
		})
	}
}

func TestRestartThroughAWrapperThatDiesWithTheJob(t *testing.T) {
	m, wrapper := supervised("run.sh")
	supervisor := m.start(5, 1, "supervisord")
	supervisor.Start = 0
	wrapper.Parent = supervisor.PID
	m.atReading(3, func() {
		m.remove(wrapper.PID)
		m.start(11, supervisor.PID, "run.sh")
		m.start(21, 11, "train")
	})
	m.kill(t, Scope{}, hasty).want(t, 21, Respawned, "by 5 (supervisord)")
}

func TestAdviceNamesTheSupervisorsOtherJobs(t *testing.T) {
	m, supervisor := supervised("supervisord")
	m.allocate(m.start(30, supervisor.PID, "serve"), 1)
	m.atReading(3, func() { m.start(21, supervisor.PID, "train") })
	m.kill(t, Scope{}, hasty).want(t, 21, Respawned, "also has jobs on GPU 1")
}

func TestWhichParentsAreWatched(t *testing.T) {
	for name, c := range map[string]struct {
		parent  string
		origin  procinfo.Origin
		watched bool
	}{
		"a shell at its prompt":    {"bash", procinfo.Origin{Group: 10, Terminal: true}, false},
		"a script on a terminal":   {"bash", procinfo.Origin{Group: 20, Terminal: true}, true},
		"a loop in the background": {"bash", procinfo.Origin{Group: 10, Terminal: true, Forked: true}, true},
		"a script under cron":      {"sh", procinfo.Origin{Group: 10}, true},
		"a launcher on a terminal": {"python", procinfo.Origin{Group: 10, Terminal: true}, true},
	} {
		m, parent := supervised(c.parent)
		parent.origin = c.origin
		parent.command = c.parent
		readings := 0
		m.onQuery = func() { readings++ }
		m.kill(t, Scope{}, hasty).wantShortfall(t, "")
		if watched := readings == 3; watched != c.watched {
			t.Errorf("%s: %d readings", name, readings)
		}
	}
}

func TestParentThatRanGPUIsWatchedToo(t *testing.T) {
	m, agent := supervised("agent")
	m.processes[ownPID].Parent = agent.PID
	m.processes[ownPID].Start = 1 << 30
	m.atReading(3, func() { m.start(21, agent.PID, "train") })
	m.kill(t, Scope{}, hasty).wantShortfall(t, "started again as process 21")
}

func TestInteractiveShell(t *testing.T) {
	type answers struct{ onTerminal, elsewhere bool }
	for command, want := range map[string]answers{
		"bash -i": {true, true}, "bash --norc -li": {true, true}, "bash --init-file rc.sh": {true, true},
		"-bash": {true, false}, "bash --posix": {true, false},
		"bash run.sh": {}, "bash -x run.sh": {}, "sh -c train -i": {}, "sh run.sh -i": {},
	} {
		if got := (answers{isInteractive(command, true), isInteractive(command, false)}); got != want {
			t.Errorf("%q: got %+v", command, got)
		}
	}
}
