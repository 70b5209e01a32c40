package smi

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	reasonsField       = "clocks_throttle_reasons.active"
	computeModeField   = "compute_mode"
	eccField           = "ecc.errors.uncorrected.volatile.total" // since the driver loaded; the aggregate is history
	retirePendingField = "retired_pages.pending"
	resetRequiredField = "reset_status.reset_required"
	drainAndResetField = "reset_status.drain_and_reset_recommended"
	recoveryField      = "gpu_recovery_action"
	fabricStateField   = "fabric.state"
	fabricStatusField  = "fabric.status"
	remapPendingField  = "remapped_rows.pending"
	remapFailedField   = "remapped_rows.failure"
)

// healthFields leaves out the fields that the driver is known to lack, since each costs another call.
// It leaves out the fan too, whose reading ends in "Unknown Error" on cards that go on working.
// The memory's utilisation fails only with the card's, and an error in its temperature prints as N/A.
func healthFields(driver string) []string {
	fields := []string{
		"memory.used", "utilization.gpu", "temperature.gpu", "power.draw", "enforced.power.limit", "clocks.sm", "clocks.max.sm",
		reasonsField, computeModeField, eccField, retirePendingField,
	}
	major, _, _ := strings.Cut(driver, ".")
	version, err := strconv.Atoi(major)
	if err != nil || version > 470 {
		fields = append(fields, fabricStateField, fabricStatusField)
	}
	if err != nil || version > 470 && version < 590 {
		fields = append(fields, resetRequiredField, drainAndResetField)
	}
	if err != nil || version > 555 {
		fields = append(fields, recoveryField)
	}
	return fields
}

// askHealth asks a second time about the cards whose fault may be a blink.
func (c *Client) askHealth(ctx context.Context, cards []Card, answers healthAnswers) error {
	cells, err := c.healthCells(ctx, cards)
	answers.note(cells)
	doubtful := slices.DeleteFunc(slices.Clone(cards), func(card Card) bool {
		return !answers[card.Index].mayBeBlinking()
	})
	if len(doubtful) == 0 {
		return err
	}
	time.Sleep(blink)
	// If this fails, the first answers stand.
	if cells, failure := c.healthCells(ctx, doubtful); failure == nil {
		for _, cell := range cells {
			answers[cell.gpu] = new(healthAnswer)
		}
		answers.note(cells)
	}
	return err
}

// healthCells makes two calls at once. Row remapping has a query of its own, which every driver has
// and which also answers under MIG.
func (c *Client) healthCells(ctx context.Context, cards []Card) ([]healthCell, error) {
	if len(cards) == 0 {
		return nil, nil
	}
	var (
		remaps []healthCell
		wait   sync.WaitGroup
	)
	wait.Go(func() {
		// Some builds refuse this query, which costs only its checks.
		remaps, _ = c.queryCells(ctx, "--query-remapped-rows=gpu_bus_id", []string{remapPendingField, remapFailedField}, cards)
	})
	cells, err := c.queryCells(ctx, "--query-gpu=pci.bus_id", healthFields(cards[0].Driver), cards)
	wait.Wait()
	return slices.Concat(cells, remaps, c.listCells(ctx, cards)), err
}

// listCells asks again for the process lists that have failed, and gives each failure as a cell.
func (c *Client) listCells(ctx context.Context, cards []Card) (cells []healthCell) {
	failed := slices.DeleteFunc(slices.Clone(cards), func(card Card) bool { return card.ListFault == "" })
	if len(failed) == 0 {
		return nil
	}
	out, _ := c.query(ctx, append([]string{computeQuery, "--format=csv"}, only(failed)...)...)
	_, faults, _ := parseCompute(out, failed) // no answer is no evidence of a fault
	for gpu, fault := range faults {
		cells = append(cells, healthCell{gpu, "process list", "[" + fault + "]"})
	}
	return cells
}

type healthCell struct {
	gpu   int
	field string
	text  string
}

// queryCells adds fields to a query that begins with the bus id. One field that the driver lacks
// fails the whole query, so it is dropped and the rest are asked for again.
func (c *Client) queryCells(ctx context.Context, query string, fields []string, cards []Card) ([]healthCell, error) {
	args := append([]string{query + "," + strings.Join(fields, ","), "--format=csv"}, only(cards)...)
	out, err := c.query(ctx, args...)
	if err != nil {
		refused := slices.IndexFunc(fields, func(field string) bool { return strings.Contains(err.Error(), strconv.Quote(field)) })
		if !IsKind(err, UnknownField) || refused < 0 || len(fields) == 1 {
			return nil, err
		}
		return c.queryCells(ctx, query, slices.Delete(slices.Clone(fields), refused, refused+1), cards)
	}
	var cells []healthCell
	for line := range strings.Lines(out) {
		row := splitCells(line, -1)
		gpu := indexOfBus(cards, row[0])
		if gpu < 0 || len(row) != 1+len(fields) {
			continue
		}
		for i, field := range fields {
			cells = append(cells, healthCell{gpu, field, row[1+i]})
		}
	}
	if len(cells) == 0 {
		return nil, unreadable(out)
	}
	return cells, nil
}
