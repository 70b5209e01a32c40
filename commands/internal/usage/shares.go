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

// divide appends the shares of a card's holders to an empty list: its time goes by memory, and its
// energy by work, or by memory when none works.
func divide(holders []Row, shares []share) []share {
	shares = divideTime(holders, shares)
	divideEnergy(holders, shares)
	return shares
}

func divideTime(holders []Row, shares []share) []share {
	// Where the driver gives no sizes, as under WSL, the holders count alike.
	sized := !slices.ContainsFunc(holders, func(r Row) bool { return !r.Memory.Known })
	var sum float64
	for i := range holders {
		weight := 1.0
		if sized {
			weight = max(holders[i].Memory.Value, 1) // less than 1 MiB is logged as 0
		}
		shares = append(shares, share{time: weight})
		sum += weight
	}
	for i := range shares {
		shares[i].time /= sum
	}
	return shares
}

// divideEnergy takes the work of the card that nobody is known to have done as that of the holders
// without a figure.
func divideEnergy(holders []Row, shares []share) {
	var knownWork, unjudgedTime float64
	for i := range holders {
		knownWork += holders[i].Utilization.Value
		if holders[i].state() == unjudged {
			unjudgedTime += shares[i].time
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
			shares[i].energy = shares[i].time
		case holders[i].state() == unjudged:
			shares[i].energy = otherWork / work * shares[i].time / unjudgedTime
		default:
			shares[i].energy = holders[i].Utilization.Value / work
		}
	}
}
