package smi

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Card is one GPU and its memory.
type Card struct {
	Index  int
	UUID   string
	BusID  string
	Name   string
	Driver string
	MIG    bool

	MemoryUsed, MemoryTotal Optional[int64] // bytes
	// MemoryFault is why the memory could not be read. It is empty for a card that has no
	// memory of its own to report, such as a GB10.
	MemoryFault string
	// Fault is why the card gives no readings at all. Only Index and BusID are then reliable.
	Fault string
}

const cardFields = "index,uuid,pci.bus_id,driver_version,count,mig.mode.current,memory.total,memory.used,name"

// Cards lists the machine's GPUs by index, including those that are lost or closed to us.
// It is an error if none of them works.
func (c *Client) Cards(ctx context.Context) ([]Card, error) {
	cards, count, err := c.queryCards(ctx, nil)
	if err != nil && !isKind(err, CardLost) && !isKind(err, NoGPUs) {
		return nil, err
	}
	if err != nil || len(cards) == 0 || len(cards) < count {
		// One card that cannot be opened fails the query, and one that we may not open is
		// left out of it. Only -L names them.
		out, listErr := c.query(ctx, "-L")
		good, faulty := parseList(out)
		switch {
		case len(good)+len(faulty) == 0 && listErr != nil:
			return nil, listErr
		case err != nil && len(good) > 0:
			if cards, _, err = c.queryCards(ctx, good); err != nil {
				return nil, err
			}
		}
		for _, card := range faulty {
			if !slices.ContainsFunc(cards, func(known Card) bool { return known.Index == card.Index }) {
				cards = append(cards, card)
			}
		}
		slices.SortFunc(cards, func(a, b Card) int { return a.Index - b.Index })
	}
	switch {
	case len(cards) == 0:
		return nil, &Error{NoGPUs, "no GPUs were found"}
	case len(Working(cards)) > 0:
		return cards, nil
	case strings.Contains(cards[0].Fault, "Permissions"):
		return nil, &Error{NoPermission, "no permission to use any GPU"}
	}
	return nil, cards[0].Err()
}

// Err returns the card's fault as an error, or nil if it works.
func (c Card) Err() error {
	if c.Fault == "" {
		return nil
	}
	kind := CardLost
	if strings.Contains(c.Fault, "Permissions") {
		kind = NoPermission
	}
	return &Error{kind, fmt.Sprintf("GPU %d (%s) cannot be read: %s", c.Index, c.BusID, c.Fault)}
}

// Working returns the cards that have no fault.
func Working(cards []Card) []Card {
	return slices.DeleteFunc(slices.Clone(cards), func(c Card) bool { return c.Fault != "" })
}

// only returns the arguments that limit a call to these cards, or none for nil.
func only(cards []Card) []string {
	if cards == nil {
		return nil
	}
	indexes := make([]string, len(cards))
	for i, card := range cards {
		indexes[i] = strconv.Itoa(card.Index)
	}
	return []string{"-i", strings.Join(indexes, ",")}
}

func (c *Client) queryCards(ctx context.Context, among []Card) (cards []Card, count int, err error) {
	out, err := c.query(ctx, append([]string{"--query-gpu=" + cardFields, "--format=csv"}, only(among)...)...)
	if err != nil {
		return nil, 0, err
	}
	return parseCards(out)
}

// parseCards also returns how many cards the driver says there are.
func parseCards(out string) (cards []Card, count int, err error) {
	t, ok := parseTable(out, "index")
	if !ok {
		return nil, 0, unreadable(out)
	}
	for _, row := range t.rows {
		index, err := strconv.Atoi(t.cell(row, "index"))
		if err != nil {
			continue
		}
		count, _ = strconv.Atoi(t.cell(row, "count"))
		used := t.cell(row, "memory.used")
		card := Card{
			Index:       index,
			UUID:        known(t.cell(row, "uuid")),
			BusID:       known(t.cell(row, "pci.bus_id")),
			Name:        known(t.cell(row, "name")),
			Driver:      known(t.cell(row, "driver_version")),
			MIG:         t.cell(row, "mig.mode.current") == "Enabled",
			MemoryUsed:  mebibytes(used),
			MemoryTotal: mebibytes(t.cell(row, "memory.total")),
			MemoryFault: faultIn(used),
		}
		if card.Fault = faultIn(t.cell(row, "uuid")); strings.HasPrefix(card.MemoryFault, "GPU ") {
			card.Fault = card.MemoryFault // "GPU is lost", "GPU requires reset"
		}
		cards = append(cards, card)
	}
	return cards, count, nil
}

// parseList reads -L, in which an error stands in the place of each card that fails.
func parseList(out string) (good, faulty []Card) {
	next := 0
	for line := range strings.Lines(out) {
		if _, err := fmt.Sscanf(line, "GPU %d:", &next); err == nil {
			good = append(good, Card{Index: next})
			next++
		} else if strings.HasPrefix(line, "Unable to determine") {
			where, why, _ := strings.Cut(strings.TrimSpace(line), ": ")
			if strings.Count(where, ":") == 0 { // "for GPU1: 0000:11:00.0: Unknown Error"
				where, why, _ = strings.Cut(why, ": ")
			}
			why, _, _ = strings.Cut(why, ".")
			bus := strings.TrimPrefix(where[strings.LastIndex(where, " ")+1:], "GPU")
			faulty = append(faulty, Card{Index: next, BusID: bus, Fault: cmp.Or(why, "Unknown Error")})
			next++
		}
	}
	return good, faulty
}
