package commands

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/cardstatus"
	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/smi"
)

func (o *boundOptions) runLogs(ctx context.Context, args []string) error {
	switch {
	case o.format == formatPrometheus:
		return wrongCall("--format prometheus is for the live machine, not for a log")
	case o.metrics != nil:
		return wrongCall("--metrics is for the live machine: a log is judged by the counters that it has")
	}
	o.judging.Counters = verdict.AllCounters()
	sources := logs.Find(args, o.stdin)
	switch {
	case !o.watch:
		return o.review(sources)
	case len(sources) != 1:
		return wrongCall("--watch replays one log, not %d", len(sources))
	}
	return o.replay(ctx, sources[0])
}

func (o *boundOptions) isChosen(id smi.Identity) bool { return named(o.gpus, id) }

func (o *boundOptions) review(sources []logs.Source) error {
	loaded := loadLogs(o.App, sources, o.reading, phases.Read)
	if len(loaded.Cards) == 0 {
		return unreadLogs(loaded.Notes)
	}
	if err := checkNamed(o.gpus, logs.Identities(loaded.Cards), "the logs have"); err != nil {
		return err
	}
	runs, _ := buildReport(loaded.Results, o.isChosen, o.judging.Thresholds)
	answer := view.Bound{Document: o.logDocument(loaded.Notes), GPUs: cardstatus.Review(&runs, &o.judging)}
	if err := o.print(answer, false); err != nil {
		return err
	}
	return unreadLogs(loaded.Notes)
}

// replay paces a log on the screen. Into a pipe it goes as fast as it can be read.
func (o *boundOptions) replay(ctx context.Context, source logs.Source) error {
	read := make(chan logs.Notes, 1)
	err := o.refresh(ctx, func(ctx context.Context, send func(reading) bool) error {
		loaded := logs.Load([]logs.Source{source}, o.reading, func(log *logs.Reader) struct{} {
			o.play(log, "replay "+filepath.Base(source.Name), send)
			return struct{}{}
		})
		read <- loaded.Notes
		switch {
		case ctx.Err() != nil:
			return nil
		case len(loaded.Errors) > 0:
			return loaded.Errors[0]
		}
		return checkNamed(o.gpus, logs.Identities(loaded.Cards), "the log has")
	})
	if len(read) > 0 {
		o.logDocument(<-read) // for its warnings, which the screen would have wiped
	}
	return err
}

func (o *boundOptions) play(log *logs.Reader, name string, send func(reading) bool) {
	monitor := &cardstatus.Monitor{Options: o.judging, Sight: cardstatus.HostAsLogged}
	_, monitor.Detailed = o.fullScreen()
	number := 0
	for round := range monitor.Replay(log, o.isChosen) {
		number++
		live := &view.Live{Source: name, Thresholds: o.judging.Thresholds}
		var warnings []string
		switch {
		case round.Last:
			live.Place = "End of the log"
			warnings = log.Warnings() // which are complete only now
		case round.Time.IsZero():
			live.Place = fmt.Sprint("sample ", number)
		}
		report := view.Bound{Document: view.NewDocument(log.Demo(), warnings), Time: round.Time, GPUs: round.Statuses, Live: live}
		if !send(reading{report: report, stays: time.Duration(float64(time.Second) / o.speed)}) {
			return
		}
	}
}
