package reclaim

import (
	"testing"

	"github.com/gpu-toolbox/gpu/procinfo"
)

func TestNamingALauncher(t *testing.T) {
	const launcher, rank = 10, 20
	for name, c := range map[string]struct {
		prepare            func(*machine)
		signals, shortfall string
	}{
		"ends it before its rank": {func(*machine) {}, "15>10 15>20", ""},
		"and a fork server": {func(m *machine) {
			m.fork(22, m.start(21, rank, "forkserver"))
		}, "15>10 15>20 15>21 15>22", ""},
		"but no job on another card": {func(m *machine) {
			m.allocate(m.start(30, launcher, "evaluate"), 1)
			m.start(31, 30, "forkserver")
		}, "15>10 15>20", ""},
		"nor what runs in a terminal": {func(m *machine) {
			m.start(30, launcher, "bash").command = "bash -i"
			m.start(31, 30, "vim")
		}, "15>10 15>20", ""},
		"nor another user's rank": {func(m *machine) { m.processes[rank].UID = other }, "15>10", "process 20 was not ended"},
		"whose new rank holds no card yet": {func(m *machine) {
			m.remove(rank)
			m.start(21, launcher, "train").env = []string{"LOCAL_RANK=0"}
		}, "15>10 15>21", ""},
		"that has no job under it": {func(m *machine) {
			m.remove(rank)
			m.start(21, launcher, "make")
		}, "", ""},
		"that is another user's": {func(m *machine) { m.processes[launcher].UID = other }, "", "--all-users"},
		"that has started gpu":   {func(m *machine) { m.processes[ownPID].Parent, m.processes[ownPID].Start = launcher, 1<<30 }, "", "ancestor"},
		"that is a shell at its prompt": {func(m *machine) {
			m.processes[launcher].Name, m.processes[launcher].command = "bash", "bash -i"
		}, "", "use --pid 20"},
	} {
		t.Run(name, func(t *testing.T) {
			m, _ := supervised("torchrun")
			c.prepare(m)
			m.kill(t, Scope{PIDs: []int{launcher}}, hasty).wantShortfall(t, c.shortfall)
			m.wantSignals(t, c.signals)
		})
	}
}

func TestOneJobOrSeveral(t *testing.T) {
	for name, c := range map[string]struct {
		parent, second string
		sharesGroup    bool
		several        bool
	}{
		"the ranks of torchrun":      {"pt_elastic", "train", false, false},
		"spawned ranks":              {"python", "another-rank", true, false},
		"the kernels of a notebook":  {"jupyter-lab", "another-kernel", false, true},
		"one command, started twice": {"bash", "train", true, true},
	} {
		m, parent := supervised(c.parent)
		second := m.start(30, parent.PID, c.second)
		m.allocate(second, 0)
		m.fork(31, second)
		if c.sharesGroup {
			m.processes[20].origin = procinfo.Origin{Group: parent.PID}
			second.origin = m.processes[20].origin
		}
		survey := m.survey(t)
		if got := HasSeveralJobs(survey.Ledger, Targets(Plan(survey, Scope{Me: me}))); got != c.several {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
