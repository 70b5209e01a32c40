package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/claim"
	"github.com/gpu-toolbox/gpu/commands/internal/demo"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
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
func (a *App) request(folder claim.Folder, count int, memory int64, limit time.Duration) claim.Request {
	names := map[uint32]string{} // finding one can take a call of getent
	return claim.Request{
		Folder:   folder,
		Count:    count,
		Memory:   memory,
		Limit:    limit,
		First:    a.firstLook,
		Look:     a.look,
		Announce: a.announceWait,
		UserName: func(uid uint32) string {
			if names[uid] == "" {
				names[uid] = a.host.UserNames([]uint32{uid})[uid]
			}
			return names[uid]
		},
	}
}

func (a *App) announceWait(reason string) { a.remarkf("waiting: %s", reason) }

// readWholeMachine fails if the cards' health could not be read, unless this driver never gives it.
func (a *App) readWholeMachine(ctx context.Context) (*ledger.Ledger, error) {
	survey, err := occupancy.Source{Client: a.client, Host: a.host, Choose: chooser(nil)}.Survey(ctx)
	if err == nil && !smi.IsKind(survey.HealthErr, smi.Unsupported) && !smi.IsKind(survey.HealthErr, smi.UnknownField) {
		err = survey.HealthErr
	}
	return survey.Ledger, err
}

func (a *App) look(ctx context.Context) ([]claim.Card, error) {
	l, err := a.readWholeMachine(ctx)
	if err != nil {
		return nil, err
	}
	return claim.CardsOf(l), nil
}

func (a *App) firstLook(ctx context.Context) (all, permitted []claim.Card, err error) {
	l, err := a.readWholeMachine(ctx)
	if err != nil {
		return nil, nil, err
	}
	cards := l.Cards()
	chosen, err := pickCards(a.gpus, cards)
	if err != nil {
		return nil, nil, err
	}
	visible, err := visibleCards(cards)
	if err != nil {
		return nil, nil, wrongCall("%v", err).try("unset it, or list UUIDs in it as `nvidia-smi -L` prints them")
	}
	if len(chosen) == len(cards) { // or they may be of cards that were left out on purpose
		a.warn(l.Warnings...)
	}
	screens, _ := a.client.ActiveDisplays(ctx, smi.Working(cards)) // without it, a desktop's processes still tell
	all = claim.CardsOf(l)
	for i, card := range cards {
		all[i].Screen = all[i].Screen || slices.Contains(screens, card.Index)
		if slices.Contains(chosen, card) && slices.Contains(visible, card) {
			permitted = append(permitted, all[i])
		}
	}
	return all, permitted, nil
}

// takeCards waits for cards. A signal that would end the job ends the wait, and leaves nothing behind.
func takeCards(ctx context.Context, request claim.Request) (*claim.Claim, error) {
	signals := make(chan os.Signal, 1)
	for _, sig := range []os.Signal{syscall.SIGTERM, os.Interrupt, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	received := make(chan os.Signal)
	go func() {
		sig := <-signals
		cancel()
		received <- sig
	}()
	claimed, err := request.Take(ctx)
	signal.Stop(signals)
	close(signals)
	if sig, signalled := (<-received).(syscall.Signal); signalled {
		if claimed != nil {
			claimed.Release()
		}
		return nil, endedBy(sig)
	}
	if shortage, ok := errors.AsType[*claim.Shortage](err); ok && !shortage.Never && request.Limit > 0 {
		return nil, fmt.Errorf("gave up waiting: %w", err)
	}
	return claimed, err
}

// endedBy dies of Ctrl-C, since a shell goes on to its next command after one that only exits.
func endedBy(sig syscall.Signal) error {
	const signalled = 128
	if self, err := os.FindProcess(os.Getpid()); err == nil && sig == syscall.SIGINT && self.Signal(sig) == nil {
		time.Sleep(time.Second) // it is on its way
	}
	return &failure{status: signalled + int(sig)}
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
