package reclaim

import "testing"

func TestContextOnTheNamedCard(t *testing.T) {
	for name, c := range map[string]struct {
		here, there int // MiB
		scope       Scope
		chosen      []int
		want        Outcome
		reason      string
	}{
		"a bare context":              {420, 70000, Scope{}, []int{0}, Skipped, "real share is on GPU 1"},
		"one of an older CUDA":        {1200, 9000, Scope{}, []int{0}, Skipped, "real share is on GPU 1"},
		"of a small job":              {420, 1500, Scope{}, []int{0}, Skipped, "real share is on GPU 1"},
		"in an epilog":                {420, 70000, Scope{AfterJob: "7"}, []int{0}, Skipped, ""},
		"a job on both":               {4000, 70000, Scope{}, []int{0}, Terminated, "also on GPU 1"},
		"a small job on both":         {600, 700, Scope{}, []int{0}, Terminated, "also on GPU 1"},
		"its real share is here":      {70000, 420, Scope{}, []int{0}, Terminated, ""},
		"both cards are named":        {420, 70000, Scope{}, nil, Terminated, ""},
		"the process itself is named": {420, 70000, Scope{PIDs: []int{10}}, []int{0}, Terminated, "also on GPU 1"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine()
			m.cards = []card{{minor: 0}, {minor: 1}}
			m.chosen = c.chosen
			trainer := m.start(10, 1, "train")
			m.allocate(trainer, 0).mebibytes = c.here
			m.allocate(trainer, 1).mebibytes = c.there
			worker := m.fork(11, trainer)
			result := m.kill(t, c.scope, hasty)
			result.want(t, 10, c.want, c.reason)
			result.wantShortfall(t, "")
			if !result.After.GPUs[0].Free || m.isAlive(worker) != (c.want == Skipped) {
				t.Errorf("got %+v after the signals %v", result.After.GPUs[0], m.signals)
			}
		})
	}
}

func TestWhereAProcessComputesCountsBeforeSizes(t *testing.T) {
	withNeighbour := func(m *machine) {
		neighbour := m.allocate(m.start(20, 1, "notebook"), 0)
		neighbour.mebibytes, neighbour.computes = 40000, true
	}
	computesHere := func(m *machine) { m.memory[0].computes = true }
	listFails := func(m *machine) { m.cards[1].listFails = true }
	for name, c := range map[string]struct {
		here, there int // MiB; it computes there
		prepare     func(*machine)
		want        Outcome
		shortfall   string
	}{
		"a small trainer":                {here: 420, there: 700, want: Skipped},
		"beside a job at work":           {420, 700, withNeighbour, Skipped, ""},
		"on a card that still reads 99%": {420, 700, func(m *machine) { m.cards[0].busy = true }, Skipped, ""},
		"a large context":                {here: 1600, there: 70000, want: Skipped},
		"more than any context":          {here: 6000, there: 70000, want: Terminated},
		"a small share at work":          {900, 70000, computesHere, Terminated, ""},
		"hidden by a neighbour's work":   {900, 70000, func(m *machine) { computesHere(m); withNeighbour(m) }, Skipped, "not free"},
		"two small shares, without pmon": {1200, 1500, func(m *machine) { computesHere(m); m.cards[0].noPmon, m.cards[1].noPmon = true, true }, Terminated, ""},
		"the other list fails":           {420, 70000, listFails, Skipped, "not free"},
		"but it has not that card open":  {420, 70000, func(m *machine) { listFails(m); m.processes[10].minors = []int{0} }, Terminated, ""},
		"but it has much here":           {9000, 70000, listFails, Terminated, ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine()
			m.cards = []card{{minor: 0}, {minor: 1}}
			m.chosen = []int{0}
			trainer := m.start(10, 1, "train")
			m.allocate(trainer, 0).mebibytes = c.here
			there := m.allocate(trainer, 1)
			there.mebibytes, there.computes = c.there, true
			if c.prepare != nil {
				c.prepare(m)
			}
			result := m.kill(t, Scope{}, hasty)
			result.want(t, 10, c.want, "")
			result.wantShortfall(t, c.shortfall)
		})
	}
}

func TestContextsCanFillACard(t *testing.T) {
	for trainers, shortfall := range map[int]string{7: "", 100: "held by the contexts"} {
		m := newMachine()
		m.cards = []card{{minor: 0}, {minor: 1}}
		m.chosen = []int{0}
		for i := range trainers {
			trainer := m.start(100+i, 1, "train")
			m.allocate(trainer, 0).mebibytes = 600
			m.allocate(trainer, 1).mebibytes = 6000
		}
		m.kill(t, Scope{}, hasty).wantShortfall(t, shortfall)
		m.wantSignals(t, "")
	}
}
