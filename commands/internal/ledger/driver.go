package ledger

import (
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
)

// driverBefore reports whether the card's driver is known to be older than major.minor.
func driverBefore(card smi.Card, major, minor int) bool {
	version := make([]int, 2)
	_, err := fmt.Sscanf(card.Driver, "%d.%d", &version[0], &version[1])
	return err == nil && slices.Compare(version, []int{major, minor}) < 0
}

// translatesPIDs reports whether the driver gives a container its own PIDs, and leaves out the rest.
func translatesPIDs(card smi.Card) bool {
	return card.Driver != "" && !driverBefore(card, 535, 113)
}

// countsReserveAsUsed reports whether the driver has no separate figure for the memory that it reserves.
func countsReserveAsUsed(card smi.Card) bool { return driverBefore(card, 510, 0) }
