package demo

import (
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hotlines"
	"github.com/gpu-toolbox/gpu/procinfo"
)

// Measure gives each process the load that fits its card: where the card is starved, the process
// has too few data-loader workers.
func (m *Machine) Measure(pids []int) map[int]procinfo.Load {
	second := int(time.Since(m.started).Seconds())
	loads := map[int]procinfo.Load{}
	for _, pid := range pids {
		if p, found := m.find(pid); found && p.gpu != noCard {
			loads[pid] = hostLoad(pid, m.loadAt(p.gpu, second).engine)
		}
	}
	return loads
}

// Follow has nothing to start.
func (*Machine) Follow(map[int]hotlines.Job) {}

// Take has no stacks to give.
func (*Machine) Take() map[int]hotlines.Seen { return nil }

func isStarved(cardBusy float64) bool { return cardBusy > 0 && cardBusy < 60 }

// hostLoad is a job with two workers, whose main thread spins while the card has a kernel.
func hostLoad(pid int, cardBusy float64) procinfo.Load {
	const firstWorker = 100000 // added to the PID, to give ids that no simulated process has
	workerCPU := cardBusy / 2
	if isStarved(cardBusy) {
		workerCPU = 100
	}
	return procinfo.Load{
		Threads: []procinfo.Usage{{ID: pid, Name: "python", CPU: cardBusy}},
		Children: []procinfo.Usage{
			{ID: firstWorker + pid, Name: "pt_data_worker", CPU: workerCPU},
			{ID: 2*firstWorker + pid, Name: "pt_data_worker", CPU: workerCPU},
		},
		FreeCores: 14,
	}
}
