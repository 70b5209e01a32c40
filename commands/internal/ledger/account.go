package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// What a free card may still have in use.
const (
	// largestAllowance is about the size of one bare CUDA context on a large card. Less
	// unattributed memory than that is not worth hunting.
	largestAllowance = 512 << 20
	// allowancePercent keeps the allowance in proportion on a small card.
	allowancePercent = 5
	// sparedLimit is what the processes that we never signal may hold together. It covers a desktop.
	sparedLimit = 2 << 30
)

const (
	// busyPercent is more utilisation than a monitor causes.
	busyPercent = 10
	// leastDesktop is well above the 4 MiB that Xorg takes on every card that it does not draw on.
	leastDesktop = 32 << 20
)

// GPU is one card's account.
type GPU struct {
	Index        int                 `json:"index"`
	UUID         string              `json:"uuid"`
	Name         string              `json:"name"`
	Used         smi.Optional[int64] `json:"memory_used_bytes"`
	Total        smi.Optional[int64] `json:"memory_total_bytes"`
	Unattributed smi.Optional[int64] `json:"unattributed_bytes"`
	Allowance    int64               `json:"allowance_bytes"` // unattributed memory that counts as the driver's
	Free         bool                `json:"free"`
	Reason       string              `json:"reason,omitempty"` // why it is not free
	MIG          bool                `json:"mig"`
	// Unreadable means that we cannot tell what is on the card.
	Unreadable bool `json:"unreadable"`
	NeedsReset bool `json:"needs_reset"`
	// Claim is nil for a card that nobody has claimed.
	Claim *Claim `json:"claim"`
	// OnlyClaimed means that nothing but its claim keeps it from being free.
	OnlyClaimed bool `json:"-"`
	// Desktop means that it draws one.
	Desktop bool `json:"-"`
	// ForDisplay means that it is there for nothing else.
	ForDisplay bool `json:"-"`
	// KeptFor names the waiter whose it is once that has enough cards.
	KeptFor string `json:"-"`
	// Leftover is the memory that no living process here is listed with.
	Leftover int64 `json:"-"`
	// Health is what the health check has found, which need not keep the card from being free.
	Health smi.Health `json:"-"`

	listsLeftover bool
}

// Unexplained reports whether more memory is unattributed than the driver would take for itself.
func (g GPU) Unexplained() bool { return g.Unattributed.Value > g.Allowance }

// HasLeftovers reports whether a card has memory that no living process here is listed with.
func (g GPU) HasLeftovers() bool { return !g.Free && (g.Unexplained() || g.listsLeftover) }

// BlindSpot says what cannot be read of a card, or nothing if all of it can.
func (l *Ledger) BlindSpot(gpu int) string {
	at := slices.IndexFunc(l.cards, func(c smi.Card) bool { return c.Index == gpu })
	switch card := l.cards[at]; {
	case card.Fault != "":
		return "it cannot be read: " + card.Fault
	case card.ListFault != "":
		return "its process list cannot be read: " + card.ListFault
	case card.MemoryFault != "":
		return "its memory cannot be read: " + card.MemoryFault
	}
	return ""
}

func (l *Ledger) account(card smi.Card) GPU {
	g := GPU{
		Index:     card.Index,
		UUID:      card.UUID,
		Name:      card.Name,
		MIG:       card.MIG,
		Used:      card.MemoryUsed,
		Total:     card.MemoryTotal,
		Allowance: allowance(card),
	}
	entries := l.On(card.Index)
	var jobs []Entry
	rest := g.Used.Value // what no process is listed with
	unsized := false
	for _, e := range entries {
		rest = max(0, rest-e.Memory.Value) // the parts are rounded, and read a moment apart
		unsized = unsized || !e.Memory.Known
		if e.Spared == "" && !e.ContextOnly {
			jobs = append(jobs, e)
		}
		if e.Spared != "" && strings.Contains(e.Type, "G") && (!e.Memory.Known || e.Memory.Value >= leastDesktop) {
			g.Desktop = true
		}
		if e.Standing == Exited || e.Standing == Foreign || e.State == procinfo.Zombie {
			g.listsLeftover = true
			g.Leftover += e.Memory.Value
		}
	}
	if gap := accountingGap(card, unsized); gap != "" {
		l.warnf("%s", gap)
	} else {
		g.Unattributed = smi.Some(rest)
		g.Leftover += rest
	}

	switch blindSpot := l.BlindSpot(card.Index); {
	case len(jobs) > 0:
		g.Reason = jobsReason(jobs)
	case blindSpot != "":
		g.Reason = blindSpot
		g.Unreadable = true
	case unsized: // as on Windows, where the rest is the spared processes'
		g.Reason = SparedExcess(entries, rest)
	case g.Unexplained():
		g.Reason = cmp.Or(SparedExcess(entries, 0), fmt.Sprintf("%d MiB is held by no listed process", rest>>20))
	default:
		g.Reason = cmp.Or(SparedExcess(entries, 0), contextExcess(entries, card))
	}
	if card.NeedsReset {
		g.Reason = `it needs a reset (the driver answers "GPU requires reset")`
	}
	g.ForDisplay = IsForDisplay(card, g.Desktop, l.cards)
	g.NeedsReset = card.NeedsReset
	g.Free = g.Reason == ""
	return g
}

// accountingGap says why a card's memory cannot be divided among its processes, if it cannot.
func accountingGap(card smi.Card, unsized bool) string {
	switch {
	case card.Fault != "":
		return card.Err().Error()
	case card.ListFault != "":
		return fmt.Sprintf("GPU %d: its process list cannot be read (%s), so its users are missing", card.Index, card.ListFault)
	case card.MemoryFault != "":
		return fmt.Sprintf("GPU %d: its memory cannot be read (%s)", card.Index, card.MemoryFault)
	case !card.MemoryUsed.Known:
		return fmt.Sprintf("GPU %d reports no memory total; if it shares the host's memory, as a GB10 does, do not add GPU memory to host memory", card.Index)
	case unsized:
		return fmt.Sprintf("GPU %d: the driver gives no memory for each process, as under WSL and WDDM", card.Index)
	}
	return ""
}

func jobsReason(jobs []Entry) string {
	switch {
	case !slices.ContainsFunc(jobs, func(e Entry) bool { return !e.IsDead() }):
		return fmt.Sprintf("the memory of process %d, which has exited, is still on it", jobs[0].PID)
	case len(jobs) == 1:
		return "1 compute process is on it"
	}
	return fmt.Sprintf("%d compute processes are on it", len(jobs))
}

// SparedExcess says who holds the memory and why they were spared, if the spared among these
// processes hold more than a free card allows. Unsized is the memory of those that have no figure.
func SparedExcess(entries []Entry, unsized int64) string {
	spared := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Spared == "" })
	total := unsized
	for _, e := range spared {
		total += e.Memory.Value
	}
	if total <= sparedLimit {
		return ""
	}
	if unsized > sparedLimit && len(spared) > 1 {
		return fmt.Sprintf("%s is held by %d processes that are spared (such as %d: %s), and the driver does not say by which",
			words.Size(total), len(spared), spared[0].PID, spared[0].Spared)
	}
	largest := slices.MaxFunc(spared, func(a, b Entry) int { return cmp.Compare(a.Memory.Value, b.Memory.Value) })
	who := fmt.Sprintf("process %d (%s), which is spared: %s", largest.PID, cmp.Or(largest.Process.Name, largest.Name()), largest.Spared)
	if len(spared) == 1 {
		return words.Size(total) + " is held by " + who
	}
	return fmt.Sprintf("%s is held by %d spared processes, above all by %s", words.Size(total), len(spared), who)
}

// allowance is how much unattributed memory counts as the driver's own.
func allowance(card smi.Card) int64 {
	bytes := int64(largestAllowance)
	if card.MemoryTotal.Known {
		mebibytes := card.MemoryTotal.Value * allowancePercent / 100 >> 20
		bytes = min(bytes, mebibytes<<20)
	}
	if countsReserveAsUsed(card) {
		bytes *= 2
	}
	return bytes
}
