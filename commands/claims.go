package commands

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/claim"
	"github.com/gpu-toolbox/gpu/commands/internal/demo"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/smi"
)

// claims returns the claims on a ledger's cards. The demo's are simulated too.
func (a *App) claims(l *ledger.Ledger) ledger.Claims {
	if machine, ok := a.host.(*demo.Machine); ok {
		return machine.Claims(l)
	}
	return claim.Shared().Read(l)
}

// claimFolder returns none for the demo, and with an error.
func (a *App) claimFolder() (claim.Folder, error) {
	if a.demo {
		return "", nil
	}
	folder := claim.Shared()
	if err := folder.Prepare(); err != nil {
		return "", err
	}
	return folder, nil
}

// request is how `run` and `free --pick` both ask for cards.
func (k *looker) request(folder claim.Folder, count int, memory int64, limit time.Duration) claim.Request {
	names := map[uint32]string{} // finding one can take a call of getent
	return claim.Request{
		Wait:   k.waitFor(limit),
		Folder: folder,
		Count:  count,
		Memory: memory,
		Named:  len(k.gpus) > 0 || os.Getenv(smi.VisibleDevices) != "",
		First:  k.firstLook,
		Look:   k.look,
		UserName: func(uid uint32) string {
			if names[uid] == "" {
				names[uid] = k.host.UserNames([]uint32{uid})[uid]
			}
			return names[uid]
		},
	}
}

func (a *App) waitFor(limit time.Duration) claim.Wait {
	return claim.Wait{Limit: limit, Announce: func(reason string) { a.remarkf("waiting: %s", reason) }}
}

// looker reads the whole machine, time after time.
type looker struct {
	*App
	cards    []smi.Card // at the last look
	screens  []int      // the cards that drive one
	warnings []string
	warned   bool
}

// look fails if the cards' health could not be read, unless this driver never gives it. Without
// persistence mode a call can take over a second, so it asks about the cards of the last look at once.
func (k *looker) look(ctx context.Context) ([]claim.Card, error) {
	var (
		health    map[int]smi.Health
		healthErr error
		asking    sync.WaitGroup
	)
	askHealth := func() { health, healthErr = k.client.Health(ctx, k.cards) }
	asking.Go(askHealth)
	l, err := ledger.ReadEvenIfLost(ctx, k.client, k.host, chooser(nil))
	asking.Wait()
	if err != nil {
		return nil, err
	}
	same := slices.EqualFunc(k.cards, l.Cards(), func(was, now smi.Card) bool {
		was.MemoryUsed = now.MemoryUsed
		return was == now
	})
	if k.cards = l.Cards(); !same {
		asking.Go(askHealth)
		k.screens, _ = k.client.ActiveDisplays(ctx, smi.Working(k.cards)) // without it, a desktop's processes still tell
		asking.Wait()
	}
	if healthErr != nil && !smi.IsKind(healthErr, smi.Unsupported) && !smi.IsKind(healthErr, smi.UnknownField) {
		return nil, healthErr
	}
	l.ApplyHealth(health, healthErr)
	k.warnings = l.Warnings
	return claim.CardsOf(l), nil
}

func (k *looker) firstLook(ctx context.Context) ([]claim.Card, error) {
	cards, err := k.look(ctx)
	if err != nil {
		return nil, err
	}
	chosen, err := pickCards(k.gpus, k.cards)
	if err != nil {
		return nil, err
	}
	visible, err := visibleCards(k.cards)
	if err != nil {
		return nil, wrongCall("%v", err).try("unset it, or list UUIDs in it as `nvidia-smi -L` prints them")
	}
	if !k.warned && len(chosen) == len(cards) { // or they may be of cards that were left out on purpose
		k.warn(k.warnings...)
	}
	k.warned = true
	for i, card := range k.cards {
		if slices.Contains(k.screens, card.Index) {
			cards[i].Screen = true
			cards[i].ForDisplay = ledger.IsForDisplay(card, true, k.cards)
		}
		if !slices.Contains(chosen, card) {
			cards[i].Barred = "is not one that you named"
		} else if !slices.Contains(visible, card) {
			cards[i].Barred = "is not in " + smi.VisibleDevices
		}
	}
	return cards, nil
}

// parseMemory reads the value of --memory, if it was given, as bytes.
func parseMemory(cmd *cobra.Command) (int64, error) {
	flag := cmd.Flags().Lookup("memory")
	if !flag.Changed {
		return 0, nil
	}
	text := flag.Value.String()
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	var unit float64
	switch strings.ToUpper(text[len(digits):]) {
	case "M", "MB", "MIB":
		unit = 1 << 20
	case "G", "GB", "GIB":
		unit = 1 << 30
	case "T", "TB", "TIB":
		unit = 1 << 40
	}
	bytes := number * unit
	if err != nil || !isWithin(bytes-1, 1<<60) {
		return 0, wrongCall("--memory takes a size with its unit, such as 40G, not %q", text)
	}
	return int64(bytes), nil
}
