package commands

import (
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/board"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/screen"
	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

func (o *boundOptions) runLogs(ctx context.Context, args []string) error {
	switch {
	case o.format == formatPrometheus:
		return wrongCall("--format prometheus is for the live machine, not for a log")
	case o.metrics != nil:
		return wrongCall("--metrics is for the live machine: a log is judged by the counters that it has")
	}
	sources := o.findLogs(args)
	if o.watch && len(sources) > 1 {
		return wrongCall("--watch replays one log, not %d", len(sources))
	}
	if o.watch {
		return sources[0].With(o.reading, func(log *smilog.Reader) error { return o.replay(ctx, sources[0].Name, log) })
	}

	var (
		statuses         []board.Status
		cards            []smi.Identity
		warnings, failed []string
	)
	for _, source := range sources {
		err := source.With(o.reading, func(log *smilog.Reader) error {
			reviewed, err := o.board.Review(log, func(position int) smi.Identity { return numbered(log, position, source.Name) })
			for i, status := range reviewed {
				id := numbered(log, i, source.Name)
				if cards, status.File = append(cards, id), source.Name; named(o.gpus, id) {
					statuses = append(statuses, status)
				}
			}
			if err == nil {
				warnings = append(warnings, summary.About(source.Name, log.Warnings())...)
			}
			return err
		})
		if err != nil {
			o.complain(err)
			failed = append(failed, err.Error())
		}
	}
	if len(cards) > 0 {
		if err := checkNamed(o.gpus, cards, "the logs have"); err != nil {
			return err
		}
		o.warn(warnings...)
		if err := o.print(view.Bound{Document: view.NewDocument(false, append(warnings, failed...)), GPUs: statuses}, false); err != nil {
			return err
		}
	}
	if len(failed) > 0 {
		return &failure{status: exitNotDone}
	}
	return nil
}

// numbered gives a card the index that analyze gives it. A lone card that nothing numbers is GPU 0.
func numbered(log *smilog.Reader, position int, name string) smi.Identity {
	id := log.Cards()[position].Identity
	id.Index = smi.Some(summary.IndexOf(log, position, name).Value)
	return id
}

type loggedSample struct {
	card   int
	id     smi.Identity
	sample smi.Sample
}

// rounds groups a log's samples of the chosen cards: a round ends where a card comes again.
// Only then are its cards numbered, since that depends on how many there are.
func (o *boundOptions) rounds(log *smilog.Reader, name string) iter.Seq[[]loggedSample] {
	return func(yield func([]loggedSample) bool) {
		var (
			round []loggedSample
			shown []int
		)
		flush := func() bool {
			var chosen []loggedSample
			for _, s := range round {
				if s.id = numbered(log, s.card, name); !named(o.gpus, s.id) {
					continue
				}
				if !slices.Contains(shown, s.card) {
					shown = append(shown, s.card)
				}
				s.card = slices.Index(shown, s.card)
				chosen = append(chosen, s)
			}
			round = round[:0]
			return len(chosen) == 0 || yield(chosen)
		}
		for log.Next() {
			if slices.ContainsFunc(round, func(s loggedSample) bool { return s.card == log.Card() }) && !flush() {
				return
			}
			s := *log.Sample()
			if recording, ok := log.Recording(); ok { // show the times that the log shows
				s.Time = s.Time.In(time.FixedZone("", int(recording.UTCOffset.Seconds())))
			}
			round = append(round, loggedSample{card: log.Card(), sample: s})
		}
		flush()
	}
}

func (o *boundOptions) enter(round []loggedSample) time.Time {
	for i := range round {
		if round[i].card == o.board.Len() {
			o.board.Expect(round[i].id)
		}
		o.board.Add(round[i].card, &round[i].sample)
	}
	return round[0].sample.Time
}

// replay paces a log on the screen. Into a pipe it goes as fast as it can be read.
func (o *boundOptions) replay(ctx context.Context, name string, log *smilog.Reader) error {
	out, ok := o.fullScreen()
	if !ok {
		first := true
		for round := range o.rounds(log, name) {
			r := view.Bound{Document: view.NewDocument(false, nil), Time: o.enter(round), Brief: true}
			r.GPUs = o.board.Statuses()
			if err := o.printNext(r, first); err != nil {
				return err
			}
			first = false
		}
		return o.endOfReplay(log, name)
	}

	ctx, stop := untilInterrupted(ctx)
	defer stop()
	s := o.newScreen(nil)
	s.live.Source = "replay " + filepath.Base(name)
	ended := make(chan error, 1)
	err := screen.Run(ctx, out, func(ctx context.Context, changed func(func())) screen.Model {
		go func() {
			count := 0
			for round := range o.rounds(log, name) {
				count++
				clock := fmt.Sprint("sample ", count)
				if at := round[0].sample.Time; !at.IsZero() {
					clock = at.Format(time.TimeOnly)
				}
				changed(func() {
					o.enter(round)
					s.live.Clock = clock
				})
				for waited := false; !waited || s.paused.Load(); waited = true {
					if !pause.For(ctx, time.Duration(float64(time.Second)/o.speed)) {
						return
					}
				}
			}
			if err := o.endOfReplay(log, name); err != nil {
				ended <- err
				stop()
			}
			changed(func() { s.live.Alert = "End of the log. Press q to quit." })
		}()
		return s
	})
	if len(ended) > 0 {
		return <-ended
	}
	return err
}

func (o *boundOptions) endOfReplay(log *smilog.Reader, name string) error {
	if err := log.Err(); err != nil {
		return err
	}
	var cards []smi.Identity
	for i := range log.Cards() {
		cards = append(cards, numbered(log, i, name))
	}
	return checkNamed(o.gpus, cards, "the log has")
}
