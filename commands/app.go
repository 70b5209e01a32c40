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
	"github.com/spf13/pflag"

	"github.com/gpu-toolbox/gpu/commands/internal/demo"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// App is one run of the program: its streams, and the flags that every command has.
type App struct {
	Version string
	// Interrupted is set by [App.Run] if the job that it ran died of SIGINT.
	Interrupted bool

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
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		flag := invalid.GetFlag()
		return wrongCall("--%s takes %s, not %q", flag.Name, kindOfValue(flag), invalid.GetValue()).try(hint)
	}
	message, similar, suggested := strings.Cut(err.Error(), "\n\nDid you mean this?")
	if suggested {
		hint = "did you mean " + strings.Join(strings.Fields(similar), " or ") + "?"
	}
	return wrongCall("%s", message).try(hint)
}

func kindOfValue(flag *pflag.Flag) string {
	switch flag.Value.Type() {
	case "duration":
		return "a time such as 30s, 10m or 24h"
	case "float64":
		return "a number without a unit"
	case "int":
		return "a whole number"
	case "intSlice":
		return "whole numbers"
	case "bool":
		return "true or false"
	}
	return "another value"
}

// noArguments is for the commands that take cards only through --gpu.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return wrongCall("%s takes no arguments, but got %q", cmd.CommandPath(), args[0]).try("choose cards with -i, as in -i 0,2-3")
}

// connect chooses between the real machine and the simulated one.
func (a *App) connect() {
	a.client = &smi.Client{Path: cmp.Or(a.smiPath, os.Getenv("GPU_NVIDIA_SMI")), Timeout: a.timeout}
	if a.debug {
		a.client.Debug = cleanWriter{a.stderr}
	}
	if a.demo && a.host == nil { // a host of the demo's lab has its machine already
		a.host = demo.New()
	}
	if machine, simulated := a.host.(*demo.Machine); simulated {
		a.client.Simulate = machine.NvidiaSMI
	} else {
		a.host = procinfo.System{}
	}
}

// checkProgram makes sure that an nvidia-smi named by the flag exists. One named by the variable
// need not, since a profile sets that on machines without a driver too.
func (a *App) checkProgram() error {
	if a.smiPath == "" {
		return nil
	}
	_, err := a.client.Locate()
	return err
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
