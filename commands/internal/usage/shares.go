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
	// Where the driver gives no sizes, as under WSL, the holders count alike.
	sized := !slices.ContainsFunc(holders, func(r Row) bool { return !r.Memory.Known })
	var memory, unjudgedMemory, knownWork float64
	for i := range holders {
		weight := 1.0
		if sized {
			weight = max(holders[i].Memory.Value, 1) // less than 1 MiB is logged as 0
		}
		shares = append(shares, share{time: weight})
		memory += weight
		knownWork += holders[i].Utilization.Value
		if holders[i].state() == unjudged {
			unjudgedMemory += weight
		}
	}

	// Work of the card that nobody is known to have done is that of the holders without a figure.
	otherWork := max(0, holders[0].CardUtilization.Value-knownWork)
	var work float64
	for i := range holders {
		shares[i].energy = holders[i].Utilization.Value
		if holders[i].state() == unjudged {
			shares[i].energy = otherWork * shares[i].time / unjudgedMemory
		}
		work += shares[i].energy
	}

	for i := range shares {
		shares[i].time /= memory
		if work > 0 {
			shares[i].energy /= work
		} else {
			shares[i].energy = shares[i].time
		}
	}
	return shares
}
