package commands

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

func addFieldsFlag(cmd *cobra.Command, reading *smilog.Options) {
	cmd.Flags().StringSliceVar(&reading.Fields, "fields", nil, "column `names` for a log without a header")
}

func checkFields(reading smilog.Options) error {
	if err := reading.Check(); err != nil {
		return wrongCall("%v", err)
	}
	return nil
}

// loadLogs is [logs.Load] with its progress on a terminal, and its errors on stderr.
func loadLogs[T any](a *App, sources []logs.Source, reading smilog.Options, digest func(*logs.Reader) T) logs.Loaded[T] {
	sources, endProgress := a.showProgress(sources)
	loaded := logs.Load(sources, reading, digest)
	endProgress()
	for _, err := range loaded.Errors {
		a.complain(err)
	}
	return loaded
}

// logDocument prints the warnings of some logs with further remarks, and returns the head of their report.
func (a *App) logDocument(notes logs.Notes, remarks ...string) view.Document {
	warnings := slices.Concat(notes.Warnings, remarks)
	if notes.Demo && !a.demo {
		warnings = append(warnings, "these logs come from the demo, not from a real machine")
	}
	a.warn(warnings...)
	for _, err := range notes.Errors {
		warnings = append(warnings, err.Error())
	}
	return view.NewDocument(notes.Demo, warnings)
}

// unreadLogs fails a command that could not read every log. The errors have been printed already.
func unreadLogs(notes logs.Notes) error {
	if len(notes.Errors) > 0 {
		return &failure{status: exitNotDone}
	}
	return nil
}

// showProgress draws a bar on a terminal while the returned sources are read, until end is called.
func (a *App) showProgress(sources []logs.Source) (measured []logs.Source, end func()) {
	if _, ok := terminal(a.stderr); !ok {
		return sources, func() {}
	}
	measured, meter := logs.Measure(sources)
	stop := make(chan struct{})
	stopped := make(chan struct{})
	go func() {
		a.drawProgress(meter, stop)
		close(stopped)
	}()
	return measured, func() {
		close(stop)
		<-stopped
	}
}

func (a *App) drawProgress(meter *logs.Meter, stop <-chan struct{}) {
	const (
		patience  = 500 * time.Millisecond // most logs are read sooner, and need no bar
		refresh   = 200 * time.Millisecond
		clearLine = "\r\x1b[K"
	)
	select {
	case <-stop:
		return
	case <-time.After(patience):
	}
	for {
		fmt.Fprint(a.stderr, clearLine, view.Progress(a.style(a.stderr), meter.Done(), meter.Total))
		select {
		case <-stop:
			fmt.Fprint(a.stderr, clearLine)
			return
		case <-time.After(refresh):
		}
	}
}
