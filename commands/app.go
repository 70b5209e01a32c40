// Package commands is the command line of gpu: a file for each subcommand, which checks its flags,
// makes a call into the logic and prints the report. It is not meant for use by other programs.
package commands

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/demo"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// App is one run of the program: its streams, and the flags that every command has.
type App struct {
	Version string

	stdin          io.Reader
	stdout, stderr io.Writer

	format, color, smiPath string
	json, demo, debug      bool
	gpus                   []string
	timeout                time.Duration

	started bool // the command line has been accepted
	client  *smi.Client
	host    ledger.Host
}

// NewApp returns an App on the process's standard streams.
func NewApp() *App { return &App{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr} }

// Run carries out a command line and returns the exit status.
func (a *App) Run(args []string) int {
	root := NewRoot(a)
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if err == nil {
		return exitOK
	}
	if _, ours := errors.AsType[*failure](err); !ours && !a.started {
		err = rejectedCall(cmd, err)
	}
	return a.complain(err)
}

// rejectedCall gives cobra's complaint about a command line the form of our own errors.
func rejectedCall(cmd *cobra.Command, err error) error {
	hint := "see `" + cmd.CommandPath() + " --help`"
	message, similar, suggested := strings.Cut(err.Error(), "\n\nDid you mean this?")
	if suggested {
		hint = "did you mean " + strings.Join(strings.Fields(similar), " or ") + "?"
	}
	return wrongCall("%s", message).try(hint)
}

// connect chooses between the real machine and the simulated one.
func (a *App) connect() {
	a.client = &smi.Client{Path: cmp.Or(a.smiPath, os.Getenv("GPU_NVIDIA_SMI")), Timeout: a.timeout}
	a.host = procinfo.System{}
	if a.debug {
		a.client.Debug = cleanWriter{a.stderr}
	}
	if a.demo {
		machine := demo.New()
		a.client.Simulate = machine.NvidiaSMI
		a.host = machine
	}
}

// untilInterrupted is for commands that have something to finish when they are told to stop.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	signals := []os.Signal{syscall.SIGTERM}
	for _, sig := range []os.Signal{os.Interrupt, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(sig) {
			signals = append(signals, sig)
		}
	}
	return signal.NotifyContext(ctx, signals...)
}
