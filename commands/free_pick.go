package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/claim"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

const holdCommand = "hold"

func (o *freeOptions) runPick(ctx context.Context) error {
	// Where claims cannot be kept, as on Windows, a script still gets its answer.
	folder, unheld := o.claimFolder()
	folder.UndoPick()
	claimed, err := (&looker{App: o.App}).request(folder, o.pick, o.memory, o.waitLimit).Take(ctx)
	if _, short := errors.AsType[*claim.Shortage](err); short && o.format == formatJSON {
		return errors.Join(o.show(ctx, nil), err)
	} else if err != nil {
		return err
	}
	defer claimed.Release()
	if o.format == formatJSON {
		err = o.show(ctx, strings.Split(claimed.UUIDs(), ","))
	} else {
		_, err = fmt.Fprintln(o.stdout, words.Clean(claimed.UUIDs()))
	}
	if err != nil {
		return err
	}
	if folder != "" {
		unheld = o.handOver(claimed, true)
	}
	if unheld != nil {
		o.warn("the cards are not held, so another call may pick them too: " + unheld.Error())
	}
	return nil
}

func (a *App) handOver(claimed *claim.Claim, picked bool) error {
	self, selfErr := os.Executable()
	smiPath, smiErr := a.client.Locate()
	smiPath, pathErr := filepath.Abs(smiPath)
	if err := errors.Join(selfErr, smiErr, pathErr); err != nil {
		return err
	}
	return claimed.HandOver(exec.Command(self, holdCommand, "--nvidia-smi", smiPath, "--timeout", a.timeout.String()), picked)
}

// newHold is the process that `free --pick` leaves behind, as does a `run` whose job outlives its command.
func newHold(a *App) *cobra.Command {
	return &cobra.Command{
		Use:    holdCommand,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			ctx, stop := untilInterrupted(ctx)
			defer stop()
			return claim.Hold(ctx, a.stdin, a.stdout, (&looker{App: a}).look, claim.HoldLimit)
		}),
	}
}
