package usage

import "slices"

// state is what a holder did during a sample.
type state int

const (
	unjudged state = iota
	idle
	working
)

// state takes a holder without a figure of its own as idle only if its whole card was.
func (r *Row) state() state {
	switch {
	case r.Utilization.Value > 0:
		return working
	case r.Utilization.Known, r.CardUtilization.Known && r.CardUtilization.Value == 0:
		return idle
	}
	return unjudged
}

// share is one holder's part of a card. The parts of all its holders add up to 1.
type share struct {
	time, energy float64
}

// divide sets the shares of a card's holders: its time goes by memory, and its energy by work, or by
// memory when none works.
func divide(holders []holder) {
	// Where the driver gives no sizes, as under WSL, the holders count alike.
	sized := !slices.ContainsFunc(holders, func(h holder) bool { return !h.Memory.Known })
	var sum float64
	for i := range holders {
		holders[i].time = 1
		if sized {
			holders[i].time = max(holders[i].Memory.Value, 1) // less than 1 MiB is logged as 0
		}
		sum += holders[i].time
	}
	for i := range holders {
		holders[i].time /= sum
	}
	divideEnergy(holders)
}

// divideEnergy takes the work of the card that nobody is known to have done as that of the holders
// without a figure.
func divideEnergy(holders []holder) {
	var knownWork, unjudgedTime float64
	for i := range holders {
		knownWork += holders[i].Utilization.Value
		if holders[i].state() == unjudged {
			unjudgedTime += holders[i].time
		}
	}
	var otherWork float64
	if unjudgedTime > 0 {
		otherWork = max(0, holders[0].CardUtilization.Value-knownWork)
	}
	work := knownWork + otherWork
	for i := range holders {
		switch {
		case work == 0:
			holders[i].energy = holders[i].time
		case holders[i].state() == unjudged:
			holders[i].energy = otherWork / work * holders[i].time / unjudgedTime
		default:
			holders[i].energy = holders[i].Utilization.Value / work
		}
	}
}
