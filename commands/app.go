// Package commands is the command line of gpu: a file for each subcommand, which checks its flags,
// makes a call into the logic and prints the report. It is not meant for use by other programs.
package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/gpu-toolbox/gpu/commands/internal/demo"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/screen"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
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
		hint := "see `" + cmd.CommandPath() + " --help`"
		message, similar, suggested := strings.Cut(err.Error(), "\n\nDid you mean this?")
		if suggested {
			hint = "did you mean " + strings.Join(strings.Fields(similar), " or ") + "?"
		}
		err = wrongCall("%s", message).try(hint)
	}
	return a.complain(err)
}

// connect chooses between the real machine and the simulated one.
func (a *App) connect() {
	a.client, a.host = &smi.Client{Path: cmp.Or(a.smiPath, os.Getenv("GPU_NVIDIA_SMI")), Timeout: a.timeout}, procinfo.System{}
	if a.debug {
		a.client.Debug = cleanWriter{a.stderr}
	}
	if a.demo {
		machine := demo.New()
		a.client.Simulate, a.host = machine.NvidiaSMI, machine
	}
}

// cleanWriter keeps the process names in raw output from driving the terminal.
type cleanWriter struct{ io.Writer }

func (w cleanWriter) Write(p []byte) (int, error) {
	lines := strings.Split(string(p), "\n")
	for i := range lines {
		lines[i] = view.Clean(strings.TrimSuffix(lines[i], "\r"))
	}
	_, err := io.WriteString(w.Writer, strings.Join(lines, "\n"))
	return len(p), err
}

func (a *App) remarkf(format string, args ...any) {
	fmt.Fprintln(a.stderr, "gpu: "+view.Clean(fmt.Sprintf(format, args...)))
}

func (a *App) warn(warnings ...string) {
	for _, warning := range warnings {
		a.remarkf("warning: %s", warning)
	}
}

// terminal returns the stream as a file if it is a terminal.
func terminal[Stream any](stream Stream) (*os.File, bool) {
	file, ok := any(stream).(*os.File)
	return file, ok && term.IsTerminal(int(file.Fd()))
}

// fullScreen returns standard output if a table should take over the terminal.
func (a *App) fullScreen() (*os.File, bool) {
	file, ok := terminal(a.stdout)
	return file, ok && a.format == formatTable && os.Getenv("TERM") != "dumb"
}

func (a *App) style(w io.Writer) view.Style {
	locale := strings.ToUpper(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	s := view.Style{
		Color:   a.color == "always",
		Unicode: strings.Contains(strings.ReplaceAll(locale, "-", ""), "UTF8") || runtime.GOOS == "windows",
		Width:   80,
	}
	if file, ok := terminal(w); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			s.Width = width
		}
		if a.color == "auto" && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
			s.Color = screen.EnableEscapes(file)
		}
	}
	return s
}

// report is a result that can be printed in every form. JSON comes from its fields.
type report interface {
	Table(view.Style) string
	CSV() string
}

func (a *App) print(r report, streaming bool) (err error) {
	var text string
	switch exposed, hasMetrics := r.(interface{ Prometheus() string }); {
	case a.format == formatJSON:
		text, err = view.JSON(r, streaming)
	case a.format == formatCSV:
		text = r.CSV()
	case a.format == formatPrometheus && hasMetrics:
		text = exposed.Prometheus()
	default:
		text = r.Table(a.style(a.stdout))
	}
	if err == nil {
		_, err = io.WriteString(a.stdout, text)
	}
	return err
}

// printNext prints one of a series of reports, in which CSV has its header once.
func (a *App) printNext(r report, first bool) error {
	if a.format != formatCSV || first {
		return a.print(r, true)
	}
	_, rows, _ := strings.Cut(r.CSV(), "\n")
	_, err := io.WriteString(a.stdout, rows)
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
