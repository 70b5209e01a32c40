package smi

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"
)

// Fault is something wrong with a card that its administrator should know of.
type Fault string

// The faults, gravest first.
const (
	FaultLost             Fault = "lost"
	FaultNeedsReset       Fault = "needs_reset"
	FaultReadingsFail     Fault = "readings_fail"
	FaultFabric           Fault = "fabric_not_ready"
	FaultRemapFailed      Fault = "row_remap_failed"
	FaultECC              Fault = "uncorrected_ecc"
	FaultOverheating      Fault = "overheating"
	FaultHardwareSlowdown Fault = "hardware_slowdown"
)

const (
	// warmCelsius is where an idle card's report of heat is believed. Laptops report it when cool.
	warmCelsius = 80
	// hotCelsius is too hot for any card, whether or not it says that it is slowing down.
	hotCelsius = 95
	// blink is longer than the flash of hardware slowdown that a change of clock can cause, and than
	// the one "Unknown Error" that a healthy laptop card gave as it changed its power state.
	blink = 200 * time.Millisecond
)

// Health is a card's faults, with the readings that were taken to find them.
type Health struct {
	Faults []Fault
	// ResetEvidence is what the driver said, if it said that the card needs a reset.
	ResetEvidence string
	// ReadingError names a reading that ends in an error, and the error.
	ReadingError string
	// ComputeProhibited means that the card's compute mode lets no job start, which is no fault.
	ComputeProhibited bool
	// Readings has the utilisation, the temperature, the power and its limit, the clock and its
	// top, and the clock reasons.
	Readings Sample
}

// Health checks cards, and gives the answers by index. A check that the driver or a card lacks is
// left out. With an error it still returns what it learnt.
func (c *Client) Health(ctx context.Context, cards []Card) (map[int]Health, error) {
	answers := healthAnswers{}
	for _, card := range cards {
		answers[card.Index] = new(healthAnswer)
	}
	err := c.askHealth(ctx, Working(cards), answers)
	health := make(map[int]Health, len(cards))
	for _, card := range cards {
		answer := answers[card.Index]
		if card.NeedsReset {
			answer.ResetEvidence = requiresReset
		} else if IsKind(card.Err(), CardLost) {
			answer.lost = true // a card that has fallen off the bus often says only "Unknown Error"
		}
		answer.Readings.dropImpossiblePower()
		answer.Faults = answer.faults()
		health[card.Index] = answer.Health
	}
	return health, err
}

// healthAnswers holds each card's answer by index.
type healthAnswers map[int]*healthAnswer

func (answers healthAnswers) note(cells []healthCell) {
	for _, cell := range cells {
		answers[cell.gpu].note(cell.field, cell.text)
	}
}

// healthAnswer is what the driver said about one card.
type healthAnswer struct {
	Health
	lost         bool
	fabricIsDown bool
	remapFailed  bool
	eccErrors    bool
}

func (a *healthAnswer) faults() []Fault {
	throttling, _ := a.Readings.Throttling()
	faults := []Fault{}
	for _, check := range []struct {
		fault Fault
		found bool
	}{
		{FaultLost, a.lost},
		{FaultNeedsReset, a.ResetEvidence != ""},
		{FaultReadingsFail, a.ReadingError != ""},
		{FaultFabric, a.fabricIsDown},
		{FaultRemapFailed, a.remapFailed},
		{FaultECC, a.eccErrors},
		{FaultOverheating, a.isOverheating(throttling)},
		{FaultHardwareSlowdown, throttling.Hardware},
	} {
		if check.found {
			faults = append(faults, check.fault)
		}
	}
	return faults
}

func (a *healthAnswer) isOverheating(throttling Throttling) bool {
	celsius, _ := a.Readings.Get(Temperature)
	utilization, _ := a.Readings.Get(Utilization)
	if celsius >= hotCelsius {
		return true
	}
	// A busy card's memory can overheat while its core is cool, and few cards give that temperature.
	return throttling.Heat && (throttling.Hardware || celsius >= warmCelsius || utilization > 0)
}

// mayBeBlinking reports a failed reading, or a hardware slowdown for which the card gives no cause.
func (a *healthAnswer) mayBeBlinking() bool {
	reasons, _ := a.Readings.Get(ClockReasons)
	return a.ReadingError != "" || uint64(reasons)&(ReasonSlowdown|ReasonHardwareThermal|ReasonPowerBrake) == ReasonSlowdown
}

// note takes one cell of a query.
func (a *healthAnswer) note(field, cell string) {
	if fault := faultIn(cell); fault != "" {
		a.noteError(field, fault)
		return
	}
	first, _, _ := strings.Cut(cell, " ")
	count, _ := strconv.Atoi(first)
	isSet := cell == "Yes" || count > 0
	switch field {
	case eccField:
		a.eccErrors = isSet
	case computeModeField:
		a.ComputeProhibited = cell == "Prohibited"
	case remapFailedField:
		a.remapFailed = isSet
	case remapPendingField, retirePendingField, resetRequiredField, drainAndResetField:
		if isSet {
			a.ResetEvidence = field + " is " + cell
		}
	case recoveryField:
		action := strings.ToLower(cell)
		if strings.Contains(action, "reset") || strings.Contains(action, "reboot") {
			a.ResetEvidence = field + " is " + cell
		}
	case fabricStateField, fabricStatusField:
		a.fabricIsDown = a.fabricIsDown || saysFabricIsDown(cell)
	case reasonsField:
		if mask, err := strconv.ParseUint(first, 0, 64); err == nil {
			a.Readings.Set(ClockReasons, float64(mask))
		}
	default:
		reading, isReading := fieldNamed(field)
		if value, err := strconv.ParseFloat(first, 64); isReading && err == nil {
			a.Readings.Set(reading, value)
		}
	}
}

// noteError takes the error that stands in a cell. Some say only that the reading is not to be had
// by this user or from this driver, and healthy cards give those.
func (a *healthAnswer) noteError(field, fault string) {
	switch fault {
	case gpuIsLost:
		a.lost = true
	case requiresReset:
		a.ResetEvidence = requiresReset
	case "Insufficient Permissions", "Function Not Found", "Argument version mismatch", "vGPU ECC not supported",
		"Requested functionality has been deprecated":
	default:
		a.ReadingError = cmp.Or(a.ReadingError, field+": "+fault)
	}
}

// saysFabricIsDown reads the state or the status of a card's registration with the NVLink fabric.
// Until that has succeeded, CUDA does not start. Drivers 535 and 550 begin the cell with "state" or "status".
func saysFabricIsDown(cell string) bool {
	switch strings.TrimSpace(strings.TrimPrefix(strings.TrimPrefix(cell, "state"), "status")) {
	case "Completed", "Success", "N/A", "[N/A]", "Not Supported", "[Not Supported]":
		return false
	}
	return true
}
