package ledger

import (
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
)

// driverVersion returns the first two numbers of the card's driver version, if it is known.
func driverVersion(card smi.Card) (version []int, known bool) {
	var major, minor int
	_, err := fmt.Sscanf(card.Driver, "%d.%d", &major, &minor)
	return []int{major, minor}, err == nil
}

// translatesPIDs reports whether the driver gives a container its own PIDs, and leaves out the rest.
func translatesPIDs(card smi.Card) bool {
	version, known := driverVersion(card)
	return known && slices.Compare(version, []int{535, 113}) >= 0
}

// listsNoThreads reports whether the driver always records the process that opened a card.
func listsNoThreads(card smi.Card) bool {
	version, known := driverVersion(card)
	return known && version[0] >= 580
}

// countsReserveAsUsed reports whether the driver has no separate figure for the memory that it reserves.
func countsReserveAsUsed(card smi.Card) bool {
	version, known := driverVersion(card)
	return known && version[0] < 510
}
