package claim

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Card is one of the machine's cards, as a job that wants one sees it.
type Card struct {
	Index  int
	UUID   string
	Model  string
	Memory int64 // bytes; 0 if it reports none
	Jobs   int   // the processes that have a real share of it
	Screen bool  // it draws a desktop
	// ForDisplay means that it is there for nothing else.
	ForDisplay bool

	// Each of these completes "GPU 0" with why it is no place for a job, or is empty.
	Busy   string // that may pass
	Unfit  string // that takes an administrator
	Barred string // that is about the job

	mayRecover bool // its fault may be a failed query
	locked     bool // by a process that has no ticket
}

// load ranks the cards within a job, which may be in use.
func (c Card) load() int {
	if c.Busy != "" {
		return 1 + c.Jobs
	}
	return 0
}

// worth puts the smallest card first, which leaves the large to those who need them, and a desktop's last.
func (c Card) worth() int64 {
	if c.Screen || c.ForDisplay {
		return math.MaxInt64
	}
	return soldAs(c.Memory)
}

// CardsOf describes the cards of a ledger whose health has been checked.
func CardsOf(l *ledger.Ledger) []Card {
	var cards []Card
	for _, g := range l.GPUs {
		card := Card{Index: g.Index, UUID: g.UUID, Model: g.Name, Memory: g.Total.Value, Screen: g.Desktop, ForDisplay: g.ForDisplay}
		var users []string
		for _, e := range l.On(g.Index) {
			if e.Spared == "" && !e.ContextOnly {
				card.Jobs++
				if !e.IsDead() && !slices.Contains(users, e.Name()) {
					users = append(users, e.Name())
				}
			}
		}
		switch {
		case len(users) > 0:
			card.Busy = "is in use by " + words.List(users)
		case !g.Free:
			card.Busy = "is not free: " + g.Reason
		case g.Obstacle() != ledger.IsDisplayCard:
			card.Busy = g.Obstacle()
		}
		// The driver says this of a card that has fallen off the bus, and of one that changes its power state.
		card.mayRecover = strings.Contains(g.Reason, "Unknown Error")
		switch {
		case g.MIG, g.Health.ComputeProhibited, slices.ContainsFunc(g.Health.Faults, lasts):
			card.Unfit = g.Obstacle()
		case g.UUID == "", g.NeedsReset:
			card.Unfit = cmp.Or(card.Busy, "has no UUID")
		}
		cards = append(cards, card)
	}
	return cards
}

// lasts is false of heat, which goes with the job that makes it, and of a fabric, which is late after a boot.
func lasts(fault smi.Fault) bool {
	return fault != smi.FaultOverheating && fault != smi.FaultHardwareSlowdown && fault != smi.FaultFabric
}

func uuidsOf(cards []Card) (uuids []string) {
	for _, card := range cards {
		if card.UUID != "" {
			uuids = append(uuids, card.UUID)
		}
	}
	return uuids
}

func cardWith(cards []Card, uuid string) (Card, bool) {
	at := slices.IndexFunc(cards, func(card Card) bool { return card.UUID == uuid })
	if at < 0 {
		return Card{}, false
	}
	return cards[at], true
}

// soldAs is the size by which people know a card. ECC takes a sixteenth of a 48 GB L40S, and an
// 80 GB H100 shows 79.6 GiB.
func soldAs(memory int64) int64 {
	const step = 4 << 30
	rounded := (memory + step - 1) / step * step
	if rounded-memory <= rounded*7/100 {
		return rounded
	}
	return memory
}

// sizeProblem completes "GPU 0" if the card may be smaller than a job needs.
func sizeProblem(card Card, least int64) string {
	switch {
	case soldAs(card.Memory) >= least:
		return ""
	case card.Memory == 0:
		return "does not report its size"
	}
	return "has only " + words.Size(card.Memory)
}
