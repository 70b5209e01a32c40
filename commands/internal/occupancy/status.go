package occupancy

import (
	"cmp"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/watchdog"
	"github.com/gpu-toolbox/gpu/smi"
)

// State says whether a card can be used.
type State string

// The states. A fault outranks the others, so a faulty card is never offered as free.
const (
	Free    State = "free"
	InUse   State = "in_use"
	Faulty  State = "faulty"
	Unknown State = "unknown"
)

// Status is the machine by card.
type Status struct {
	Origin
	Driver    string             `json:"driver_version,omitempty"`
	GPUs      []Card             `json:"gpus"`
	Processes []activity.Process `json:"processes"`
	Waiting   []ledger.Waiter    `json:"waiting"`
}

// Card is one card's line.
type Card struct {
	ledger.GPU
	State       State                 `json:"state"`
	Faults      []smi.Fault           `json:"faults"`
	Users       []string              `json:"users"`   // the holders' names
	Holders     []Holder              `json:"holders"` // largest first, without desktops and daemons
	Utilization smi.Optional[float64] `json:"utilization_pct"`
	Temperature smi.Optional[float64] `json:"temperature_c"`
	Power       smi.Optional[float64] `json:"power_w"`
	PowerLimit  smi.Optional[float64] `json:"power_limit_w"`
	Clock       smi.Optional[float64] `json:"sm_clock_mhz"`
	TopClock    smi.Optional[float64] `json:"max_sm_clock_mhz"`
	// ClockHeld means that a setting holds the clock down. Someone chose that, so it is no fault.
	ClockHeld bool `json:"clock_held_by_setting"`
	// Caveat is the obstacle of a free card, for a reader on another machine.
	Caveat string `json:"caveat,omitempty"`

	// The rest is known only to a live view.
	Verdict verdict.Verdict         `json:"verdict,omitempty"`
	Basis   verdict.Basis           `json:"basis,omitempty"`
	History []smi.Optional[float64] `json:"utilization_history_pct,omitempty"` // oldest first, a mean for each [HistoryStep]
	*hostcause.Finding
	Standstill *watchdog.Standstill `json:"standstill,omitempty"`
}

// Holder is one user's processes on one card.
type Holder struct {
	Name    string               `json:"user"`
	UID     smi.Optional[uint32] `json:"uid"`
	IsSelf  bool                 `json:"is_you"`
	Count   int                  `json:"process_count"`
	Memory  smi.Optional[int64]  `json:"gpu_memory_bytes"`
	Command string               `json:"command"` // of the process with the most memory
	// IdleFor is for how many seconds a live view has seen all of them idle.
	IdleFor float64 `json:"idle_s,omitempty"`
}

// ByCard gives each card its readings, faults and holders.
func ByCard(o *activity.Observation, host string) Status {
	s := Status{Origin: Origin{Time: o.Time, Host: host}, Processes: o.Holders, Waiting: append([]ledger.Waiter{}, o.Waiting...)}
	for _, card := range o.Cards() {
		s.Driver = cmp.Or(s.Driver, card.Driver)
	}
	for _, g := range o.GPUs {
		card := newCard(g)
		card.Holders = groupHolders(o.HoldersOn(g.Index), o.Self.UID)
		for _, holder := range card.Holders {
			card.Users = append(card.Users, holder.Name)
		}
		s.GPUs = append(s.GPUs, card)
	}
	return s
}

// Having returns the indexes of the cards in a state.
func (s Status) Having(state State) (indexes []int) {
	for _, card := range s.GPUs {
		if card.State == state {
			indexes = append(indexes, card.Index)
		}
	}
	return indexes
}

func newCard(g ledger.GPU) Card {
	card := Card{GPU: g, Faults: append([]smi.Fault{}, g.Health.Faults...), Users: []string{}}
	card.setReadings(&g.Health.Readings)
	switch {
	case len(card.Faults) > 0:
		card.State = Faulty
		card.Free = false
		card.Reason = cmp.Or(card.Reason, "it has a fault")
	case g.Unreadable:
		card.State = Unknown
	case g.Free:
		card.State = Free
		card.Caveat = g.Obstacle()
	default:
		card.State = InUse
	}
	return card
}

func (c *Card) setReadings(s *smi.Sample) {
	c.Utilization = s.Reading(smi.Utilization)
	c.Temperature = s.Reading(smi.Temperature)
	c.Power = s.Reading(smi.Power)
	c.PowerLimit = s.Reading(smi.PowerLimit)
	c.Clock = s.Reading(smi.SMClock)
	c.TopClock = s.Reading(smi.MaxSMClock)
	reasons, _ := s.Get(smi.ClockReasons)
	rests := c.Utilization == smi.Some(0.0)
	c.ClockHeld = !rests && smi.HeldBySetting(uint64(reasons), c.Clock.Value, c.TopClock.Value)
}

// groupHolders sorts the processes in place.
func groupHolders(processes []activity.Process, self uint32) []Holder {
	slices.SortStableFunc(processes, func(a, b activity.Process) int { return cmp.Compare(b.Memory.Value, a.Memory.Value) })
	holders := []Holder{}
	for _, p := range processes {
		if p.Background {
			continue
		}
		at := slices.IndexFunc(holders, func(h Holder) bool { return h.UID == p.UID && h.Name == p.Name() })
		if at < 0 {
			at = len(holders)
			holders = append(holders, Holder{
				Name: p.Name(), UID: p.UID, IsSelf: p.UID == smi.Some(self), Command: p.Command, IdleFor: p.IdleFor,
			})
		}
		holder := &holders[at]
		holder.Count++
		holder.Memory = ledger.Add(holder.Memory, p.Memory)
		holder.IdleFor = min(holder.IdleFor, p.IdleFor)
	}
	slices.SortStableFunc(holders, func(a, b Holder) int { return cmp.Compare(b.Memory.Value, a.Memory.Value) })
	return holders
}
