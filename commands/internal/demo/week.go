package demo

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/usage"
	"github.com/gpu-toolbox/gpu/smi"
)

// booking is a process that held some cards during the simulated week.
type booking struct {
	user, program string
	uid, pid      int
	gpus          []int
	memoryMiB     float64
	utilization   float64
	// It starts, stops working and ends this many hours before the end of the week.
	from, rests, to int
}

// weekHost is one of the simulated lab's machines.
type weekHost struct {
	name     string
	cards    int
	bookings []booking
	// It was switched off between these many hours before the end of the week.
	offFrom, offTo int
}

func labHosts() []weekHost {
	const stillThere = -1
	return []weekHost{
		{name: "box1", cards: 8, bookings: []booking{
			{"alice", "pretrain.py", alice, 30211, []int{2, 3, 4, 5}, 66560, 97, 160, 31, 22},
			{"alice", "pretrain.py", alice, 48100, []int{2, 3, 4, 5}, 66560, 96, 6, stillThere, stillThere},
			{"you", "sweep.py", you, 38102, []int{0, 1}, 23552, 64, 70, 19, 19},
			{"you", "finetune.py", you, 41207, []int{0}, 38912, 88, 1, stillThere, stillThere},
			{"bob", "vllm", bob, 52330, []int{6}, 30720, 41, 74, stillThere, stillThere},
			{"chen", "ipykernel_launcher", chen, 57702, []int{6}, 5120, 30, 5, 4, stillThere},
		}},
		{name: "box2", cards: 4, offFrom: 108, offTo: 100, bookings: []booking{
			{"bob", "eval.py", bob, 7310, []int{0, 1}, 41000, 78, 168, 110, 108},
			{"chen", "ipykernel_launcher", chen, 2214, []int{3}, 77824, 55, 96, 77, stillThere},
			{"alice", "distill.py", alice, 9921, []int{0, 1}, 52000, 92, 60, 12, 12},
		}},
	}
}

// Week returns the usage logs of a lab with two machines, for the seven days up to now.
func Week(now time.Time) (logs []Log) {
	const (
		week = 7 * 24 * time.Hour
		step = 10 * time.Minute
	)
	end := now.Truncate(step)
	for _, host := range labHosts() {
		var rows []usage.Row
		for left := week; left >= 0; left -= step {
			if !between(left, host.offFrom, host.offTo) {
				rows = append(rows, host.sample(end.Add(-left), left)...)
			}
		}
		logs = append(logs, Log{host.name + ".csv", usage.Header + string(usage.Format(rows))})
	}
	return logs
}

// between reports whether the time left of the week lies between two numbers of hours.
func between(left time.Duration, from, to int) bool {
	return left.Hours() <= float64(from) && left.Hours() > float64(to)
}

func (h weekHost) sample(at time.Time, left time.Duration) (rows []usage.Row) {
	const restingWatts, wattsPerPoint = 70, 6
	for gpu := range h.cards {
		holders := h.holders(gpu, left)
		var busy float64
		for _, holder := range holders {
			busy += holder.Utilization.Value
		}
		if len(holders) == 0 {
			holders = []usage.Row{{}}
		}
		for _, row := range holders {
			row.Time = at
			row.Host = h.name
			row.GPU = gpu
			row.UUID = fmt.Sprintf("GPU-demo-%s-%d", h.name, gpu)
			row.CardUtilization = smi.Some(busy)
			row.CardPower = smi.Some(restingWatts + wattsPerPoint*busy)
			rows = append(rows, row)
		}
	}
	return rows
}

func (h weekHost) holders(gpu int, left time.Duration) (rows []usage.Row) {
	for _, b := range h.bookings {
		if !slices.Contains(b.gpus, gpu) || !between(left, b.from, b.to) {
			continue
		}
		if !between(left, b.from, b.rests) {
			b.utilization = 0
		}
		rows = append(rows, usage.Row{
			PID: smi.Some(b.pid), User: b.user, UID: smi.Some(b.uid), Program: b.program,
			Memory: smi.Some(b.memoryMiB), Utilization: smi.Some(b.utilization),
		})
	}
	return rows
}
