package smi

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// VisibleDevices is the variable that tells a CUDA program which cards to use. nvidia-smi ignores it.
const VisibleDevices = "CUDA_VISIBLE_DEVICES"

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
	// ListFault is why its process list could not be read. Only a [Snapshot] knows.
	ListFault string
	// Fault is why the card gives no readings at all. Only Index and BusID are then reliable.
	Fault string
	// NeedsReset means that the driver answers "GPU requires reset" in the place of a reading.
	// Such a card may still report its memory and processes.
	NeedsReset bool
}

// cardFields has the temperature only because a card that needs a reset says so in its place.
const cardFields = "index,uuid,pci.bus_id,%scount,mig.mode.current,memory.total,memory.used,temperature.gpu,name"

// The driver's words for a card that cannot work.
const (
	gpuIsLost     = "GPU is lost"
	requiresReset = "GPU requires reset"
)

// Cards lists the machine's GPUs by index, including those that are lost or closed to us.
// It is an error if none of them works, and the faulty ones then come with the error.
func (c *Client) Cards(ctx context.Context) ([]Card, error) {
	cards, count, err := c.queryCards(ctx, nil)
	if err != nil && !IsKind(err, CardLost) && !IsKind(err, NoGPUs) {
		return nil, err
	}
	if len(cards) == 0 || len(cards) < count {
		cards, err = c.addMissingCards(ctx, cards)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case len(cards) == 0:
		return nil, &Error{NoGPUs, "no GPUs were found"}
	case len(Working(cards)) > 0:
		return cards, nil
	case IsKind(cards[0].Err(), NoPermission):
		return cards, &Error{NoPermission, "no permission to use any GPU"}
	}
	return cards, cards[0].Err()
}

// addMissingCards completes the answer to a query. One card that cannot be opened fails the whole
// query, and one that we may not open is left out of it. Only -L names them.
func (c *Client) addMissingCards(ctx context.Context, cards []Card) ([]Card, error) {
	out, err := c.query(ctx, "-L")
	good, faulty := parseList(out)
	if err != nil && len(good)+len(faulty) == 0 {
		return nil, err
	}
	if len(cards) == 0 && len(good) > 0 {
		cards, _, err = c.queryCards(ctx, good)
		if err != nil {
			return nil, err
		}
	}
	for _, card := range faulty {
		if !slices.ContainsFunc(cards, func(other Card) bool { return other.Index == card.Index }) {
			card.UUID = kernelUUID(os.DirFS(kernelCards), card.BusID)
			cards = append(cards, card)
		}
	}
	slices.SortFunc(cards, func(a, b Card) int { return a.Index - b.Index })
	return cards, nil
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

// queryCards asks for the driver's version under each name that it has had, and at last without
// it. Driver 610 deprecates driver_version, and one unknown field fails a whole query.
func (c *Client) queryCards(ctx context.Context, among []Card) (cards []Card, count int, err error) {
	var out string
	for _, versionField := range []string{"driver_version,", "kmd_version,", ""} {
		args := []string{"--query-gpu=" + fmt.Sprintf(cardFields, versionField), "--format=csv"}
		out, err = c.query(ctx, append(args, only(among)...)...)
		if !IsKind(err, UnknownField) {
			break
		}
	}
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
		if card, ok := parseCard(t, row); ok {
			cards = append(cards, card)
			count, _ = strconv.Atoi(t.cell(row, "count"))
		}
	}
	return cards, count, nil
}

func parseCard(t table, row []string) (Card, bool) {
	index, err := strconv.Atoi(t.cell(row, "index"))
	if err != nil {
		return Card{}, false
	}
	used := t.cell(row, "memory.used")
	card := Card{
		Index:       index,
		UUID:        known(t.cell(row, "uuid")),
		BusID:       known(t.cell(row, "pci.bus_id")),
		Name:        known(t.cell(row, "name")),
		Driver:      known(cmp.Or(t.cell(row, "driver_version"), t.cell(row, "kmd_version"))),
		MIG:         t.cell(row, "mig.mode.current") == "Enabled",
		MemoryUsed:  mebibytes(used),
		MemoryTotal: mebibytes(t.cell(row, "memory.total")),
		MemoryFault: faultIn(used),
		Fault:       faultIn(t.cell(row, "uuid")),
		NeedsReset:  slices.Contains(row, "["+requiresReset+"]"),
	}
	if card.MemoryFault == gpuIsLost || card.MemoryFault == requiresReset {
		card.Fault = card.MemoryFault
	}
	return card, true
}

// parseList reads -L, in which an error stands in the place of each card that fails.
func parseList(out string) (good, faulty []Card) {
	next := 0
	for line := range strings.Lines(out) {
		if _, err := fmt.Sscanf(line, "GPU %d:", &next); err == nil {
			good = append(good, Card{Index: next})
			next++
		} else if strings.HasPrefix(line, "Unable to determine") {
			faulty = append(faulty, parseFaultyCard(next, line))
			next++
		}
	}
	return good, faulty
}

// parseFaultyCard reads "Unable to determine the device handle for GPU0000:11:00.0: Unknown Error".
func parseFaultyCard(index int, line string) Card {
	where, why, _ := strings.Cut(strings.TrimSpace(line), ": ")
	if !strings.Contains(where, ":") { // newer drivers write "for GPU1: 0000:11:00.0: Unknown Error"
		where, why, _ = strings.Cut(why, ": ")
	}
	why, _, _ = strings.Cut(why, ".")
	lastWord := where[strings.LastIndex(where, " ")+1:]
	return Card{
		Index:      index,
		BusID:      strings.TrimPrefix(lastWord, "GPU"),
		Fault:      cmp.Or(why, "Unknown Error"),
		NeedsReset: why == requiresReset,
	}
}
