package demo

import (
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hotlines"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// Measure gives each process the load that fits its card: where the card is starved, the process
// has too few data-loader workers.
func (m *Machine) Measure(pids []int) map[int]procinfo.Load {
	second := int(time.Since(m.started).Seconds())
	loads := map[int]procinfo.Load{}
	for _, pid := range pids {
		if p, found := m.find(pid); found && p.gpu != noCard {
			loads[pid] = hostLoad(pid, 0)
			if p.isWorking() {
				loads[pid] = hostLoad(pid, m.loadAt(p.gpu, second).engine)
			}
		}
	}
	return loads
}

// Follow has nothing to start.
func (*Machine) Follow(map[int]hotlines.Job) {}

// Take finds the workers of a starved job mostly at one line, and its main thread waiting for them.
func (m *Machine) Take() map[int]hotlines.Seen {
	second := int(time.Since(m.started).Seconds())
	seen := map[int]hotlines.Seen{}
	for _, p := range m.living() {
		if p.gpu == noCard || !isStarved(m.loadAt(p.gpu, second).engine) {
			continue
		}
		folder := "/home/" + m.UserNames(nil)[p.uid] + "/"
		at := func(role smi.Role, file string, line int, function string, times int) smi.Sighting {
			return smi.Sight(smi.Spot{Role: role, Frame: smi.Frame{File: folder + file, Line: line, Function: function}}, times)
		}
		seen[p.pid] = hotlines.Seen{Sightings: smi.Sightings{
			smi.Sight(smi.Spot{Role: smi.RoleAwaiting}, 62),
			smi.Sight(smi.Spot{Role: smi.RoleMain}, 38),
			at(smi.RoleWorker, "data.py", 41, "augment", 81),
			at(smi.RoleWorker, "data.py", 27, "decode", 14),
			at(smi.RoleWorker, "data.py", 58, "__getitem__", 5),
		}}
	}
	return seen
}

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
