package commands

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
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
	const (
		patience  = 500 * time.Millisecond // most logs are read sooner, and need no bar
		refresh   = 200 * time.Millisecond
		clearLine = "\r\x1b[K"
	)
	if _, ok := terminal(a.stderr); !ok {
		return sources, func() {}
	}
	measured, meter := logs.Measure(sources)
	ctx, stop := context.WithCancel(context.Background())
	var drawing sync.WaitGroup
	drawing.Go(func() {
		if !pause.For(ctx, patience) {
			return
		}
		for again := true; again; again = pause.For(ctx, refresh) {
			fmt.Fprint(a.stderr, clearLine, view.Progress(a.style(a.stderr), meter.Done(), meter.Total))
		}
		fmt.Fprint(a.stderr, clearLine)
	})
	return measured, func() {
		stop()
		drawing.Wait()
	}
}
