package commands

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/cardstatus"
	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/screen"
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
	replay := &cardstatus.Replay{Chosen: o.isChosen}
	if _, onScreen := o.fullScreen(); onScreen {
		replay.Interval = time.Duration(float64(time.Second) / o.speed)
	}
	read := make(chan logs.Notes, 1)
	play := func(ctx context.Context, send func(cardstatus.Round) bool) error {
		loaded := logs.Load([]logs.Source{source}, o.reading, func(log *logs.Reader) struct{} {
			replay.Play(ctx, log, send)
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
	}
	monitor := &cardstatus.Monitor{Options: o.judging, Sight: cardstatus.HostAsLogged}
	name := "replay " + filepath.Base(source.Name)
	err := refresh(ctx, o.App, play, &replayView{boundScreen: o.newScreen(monitor, name), replay: replay, name: name})
	if len(read) > 0 {
		o.logDocument(<-read) // for its warnings, which the screen would have wiped
	}
	return err
}

// replayView shows the rounds of a log.
type replayView struct {
	*boundScreen
	replay *cardstatus.Replay
	name   string
	round  cardstatus.Round
}

func (v *replayView) Update(round cardstatus.Round) {
	v.round = round
	v.monitor.AddRound(round)
	if round.Demo {
		v.live.Source = "DEMO " + v.name
	}
	switch {
	case !round.Time.IsZero():
		v.live.Clock = round.Time.Format(time.TimeOnly)
	case round.Number > 0:
		v.live.Clock = fmt.Sprint("sample ", round.Number)
	}
	if round.Last {
		v.live.Alerts = append([]string{"End of the log. Press q to quit."}, round.Warnings...)
	}
}

func (v *replayView) Press(key screen.Key) {
	v.boundScreen.Press(key)
	v.replay.Paused.Store(v.live.Paused)
}

// Report leaves the warnings on stderr to the end of the replay.
func (v *replayView) Report() (printable, []string) {
	statuses := v.monitor.StatusesIn(v.round)
	if len(statuses) == 0 {
		return nil, nil
	}
	return view.Bound{Document: view.NewDocument(v.round.Demo, v.round.Warnings), Time: v.round.Time, GPUs: statuses, Brief: true}, nil
}
