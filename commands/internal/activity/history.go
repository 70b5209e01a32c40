package activity

import (
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/smi"
)

// History holds the readings that processes are judged by. The zero History is empty.
type History struct {
	cards     []cardReading
	processes []processReading
	holdings  map[processKey]holding
}

type cardReading struct {
	at          time.Time
	gpu         int
	utilization smi.Optional[float64]
	power       smi.Optional[float64]
}

type processReading struct {
	at time.Time
	smi.ProcessActivity
}

type processKey struct {
	gpu, pid int
	start    uint64 // tells a process from an earlier one with its PID
}

func keyOf(e ledger.Entry) processKey { return processKey{e.GPU, e.PID, e.Process.Start} }

// holding is since when a process has held exactly this much memory.
type holding struct {
	memory smi.Optional[int64]
	since  time.Time
}

// AddSamples takes a round of the cards' readings.
func (h *History) AddSamples(at time.Time, samples []smi.Sample) {
	for i := range samples {
		s := &samples[i]
		h.cards = append(h.cards, cardReading{at, s.Index.Value, s.Reading(smi.Utilization), s.Reading(smi.Power)})
	}
}

// AddProcess takes one process's reading. It may run beside [History.AddSamples].
func (h *History) AddProcess(at time.Time, row smi.ProcessActivity) {
	h.processes = append(h.processes, processReading{at, row})
}

// AddLedger takes note of who holds how much.
func (h *History) AddLedger(at time.Time, l *ledger.Ledger) {
	holdings := make(map[processKey]holding, len(l.Processes))
	for _, e := range l.Processes {
		held, seen := h.holdings[keyOf(e)]
		if !seen || held.memory != e.Memory {
			held = holding{memory: e.Memory, since: at}
		}
		holdings[keyOf(e)] = held
	}
	h.holdings = holdings
}

// forget drops the readings from before a time.
func (h *History) forget(before time.Time) {
	h.cards = slices.DeleteFunc(h.cards, func(r cardReading) bool { return r.at.Before(before) })
	h.processes = slices.DeleteFunc(h.processes, func(r processReading) bool { return r.at.Before(before) })
}
