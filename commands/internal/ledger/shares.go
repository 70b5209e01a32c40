package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// A program that works on another card often touches card 0 as well, and gets a CUDA context there.
const (
	// largestContext leaves room above the 0.6 GiB of an H200's, since older CUDA loads all its kernels at once.
	largestContext = 2 << 30
	// realShareFactor keeps a small job that is spread evenly from passing for a context.
	realShareFactor = 3
	// contextsPercent is how much of a free card they may hold together. Seven ranks' take 15% of a 24 GiB card.
	contextsPercent = 25
	// pmonPatience is many times what one round takes. Where there is no process list, pmon never ends.
	pmonPatience = 3 * time.Second
)

// LooksLikeContext judges a process's memory on one card by its memory on another, and nothing else.
func LooksLikeContext(here, elsewhere int64) bool {
	return fitsContext(here) && here*realShareFactor <= elsewhere
}

func fitsContext(bytes int64) bool { return bytes > 0 && bytes <= largestContext }

// work is where the machine computes. What cannot be read is left out.
type work struct {
	busy map[int]bool // by card
	// unexplained has the busy cards on which nothing is larger than a context.
	unexplained map[int]bool
	processes   []smi.ProcessActivity
}

// markShares sets OtherGPUs and ContextOnly. It asks the driver only if some share could be a context.
func (l *Ledger) markShares(ctx context.Context) {
	byPID := map[int][]*Entry{}
	for i, e := range l.listed {
		if !e.IsDead() {
			byPID[e.PID] = append(byPID[e.PID], &l.listed[i])
		}
	}
	maps.DeleteFunc(byPID, func(_ int, shares []*Entry) bool { return len(shares) == 1 })
	inQuestion := map[int]bool{} // by card
	for _, e := range l.listed {
		if byPID[e.PID] != nil && fitsContext(e.Memory.Value) && e.Spared == "" {
			inQuestion[e.GPU] = true
		}
	}
	w := l.readWork(ctx, inQuestion)
	for _, shares := range byPID {
		for _, e := range shares {
			e.ContextOnly = w.isContext(e, shares)
			for _, other := range shares {
				if other != e && !e.ContextOnly {
					other.OtherGPUs = append(other.OtherGPUs, e.GPU)
				}
			}
		}
	}
}

// readWork runs pmon, which is slow, only where a share that is in question may be what keeps its card busy.
func (l *Ledger) readWork(ctx context.Context, inQuestion map[int]bool) work {
	w := work{busy: map[int]bool{}, unexplained: map[int]bool{}}
	if len(inQuestion) == 0 {
		return w
	}
	cards := smi.Working(l.cards)
	for gpu, percent := range l.client.Utilizations(ctx, cards) {
		w.busy[gpu] = percent >= busyPercent
		hasLargeShare := slices.ContainsFunc(l.listed, func(e Entry) bool { return e.GPU == gpu && e.Memory.Value > largestContext })
		if inQuestion[gpu] && w.busy[gpu] && !hasLargeShare {
			w.unexplained[gpu] = true
		}
	}
	if len(w.unexplained) > 0 {
		ctx, cancel := context.WithTimeout(ctx, pmonPatience)
		defer cancel()
		w.processes = l.client.ProcessActivities(ctx, slices.DeleteFunc(cards, func(c smi.Card) bool { return c.ListFault != "" }))
	}
	return w
}

// isContext goes by where the process computes, then by which cards are busy, and last by sizes.
func (w work) isContext(e *Entry, shares []*Entry) bool {
	if !fitsContext(e.Memory.Value) {
		return false
	}
	worksOn := func(share *Entry) bool {
		return slices.ContainsFunc(w.processes, func(p smi.ProcessActivity) bool {
			return p.Worked && p.GPU == share.GPU && share.IsKnownAs(p.PID)
		})
	}
	if slices.ContainsFunc(shares, worksOn) {
		return !worksOn(e)
	}
	return slices.ContainsFunc(shares, func(other *Entry) bool {
		worksThere := w.busy[other.GPU] && !w.unexplained[e.GPU] && other.Memory.Value > e.Memory.Value
		return worksThere || LooksLikeContext(e.Memory.Value, other.Memory.Value)
	})
}

// UnseenShare names a card that was not chosen and whose list cannot be read, if a process that
// holds no more than a context here may have its real share there.
func (l *Ledger) UnseenShare(e Entry) (gpu int, possible bool) {
	for _, card := range l.cards {
		_, chosen := l.GPU(card.Index)
		if chosen || card.ListFault == "" || !fitsContext(e.Memory.Value) {
			continue
		}
		if open, _ := l.OpenCards(e.Process); !open.Any || slices.Contains(open.Others, card.Index) {
			return card.Index, true
		}
	}
	return 0, false
}

// contextExcess says what the contexts on a card hold, if that is more than a free card allows.
func contextExcess(entries []Entry, card smi.Card) string {
	var total int64
	for _, e := range entries {
		if e.ContextOnly {
			total += e.Memory.Value
		}
	}
	if !card.MemoryTotal.Known || total*100 <= card.MemoryTotal.Value*contextsPercent {
		return ""
	}
	return fmt.Sprintf("%s is held by the contexts of processes that work on other cards", words.Size(total))
}
