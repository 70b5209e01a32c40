package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/job"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/recorder"
	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/smi"
)

// jobPatience is the longest that a hung nvidia-smi may delay a job's start, or a hung disk its end.
const jobPatience = 2 * time.Second

// discover finds the cards to record and checks the extra fields.
func (o *recordOptions) discover(ctx context.Context) (cards []smi.Card, err error) {
	cards, warnings, err := o.workingCards(ctx)
	if err != nil {
		return nil, err
	}
	if len(o.fields) > 0 {
		o.recorder.Recording.Extra, err = o.client.Headers(ctx, cards[0], o.fields)
		if e, ok := errors.AsType[*smi.Error](err); ok && e.Kind == smi.UnknownField {
			return nil, wrongCall("%v", e).try(e.Hint())
		} else if err != nil {
			return nil, err
		}
	}
	for _, warning := range warnings {
		o.warnOnce(warning)
	}
	return cards, nil
}

// open creates the logs, as far as the cards are known, and checks the place of the page.
func (o *recordOptions) open(cards []smi.Card) error {
	if o.html != "" {
		if err := recorder.CheckFolder(o.html); err != nil {
			return notDone("cannot write the page: %v", err)
		}
	}
	err := o.recorder.Prepare()
	if err == nil {
		err = o.recorder.Begin(cards)
	}
	if err != nil {
		o.recorder.Discard()
	}
	o.lastSample = time.Now()
	return unusable(err)
}

// noteSilence reports an end that went unrecorded and has not yet run into the timeout.
func (o *recordOptions) noteSilence() {
	if silence := time.Since(o.lastSample); silence > 2*o.interval+3*time.Second && !o.smiFailed {
		o.smiFailed = true
		o.warnOnce(fmt.Sprintf("nvidia-smi gave no sample for the last %v, which the log and the report lack", silence.Round(time.Second)))
	}
}

// sample records until ctx ends or the duration is up. Each trouble goes to failed, and ends the
// recording if that returns false.
func (o *recordOptions) sample(ctx context.Context, cards []smi.Card, root int, failed func(error) bool) {
	ctx, cancel := context.WithCancel(ctx)
	ticks := o.client.Watch(ctx, smi.WatchOptions{
		Cards: cards, Interval: o.interval, Counters: verdict.DefaultCounters(), Fields: o.fields, Processes: root != 0,
	})
	defer drain(cancel, ticks)
	tree := recorder.NewTree(o.host, root)
	for tick := range ticks {
		err := tick.Err
		if len(tick.Samples) > 0 {
			if tick.Err != nil {
				o.warnOnce(tick.Err.Error())
			}
			if root != 0 {
				tree.Note(tick)
			}
			o.lastSample, err = tick.Samples[0].Time, o.recorder.Write(tick.Samples)
		}
		if err != nil && !failed(err) {
			return
		}
	}
}

func (o *recordOptions) limited(ctx context.Context) (context.Context, context.CancelFunc) {
	if o.duration > 0 {
		return context.WithTimeout(ctx, o.duration)
	}
	return context.WithCancel(ctx)
}

// runAlone records without a command, so whatever stops the recording is an error.
func (o *recordOptions) runAlone(ctx context.Context) error {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	if o.pid != 0 {
		followed, err := o.followed()
		if err != nil {
			return err
		}
		go func() {
			for pause.For(ctx, min(o.interval, 250*time.Millisecond)) {
				if now, err := o.host.Lookup(o.pid); err != nil || now.Start != followed.Start || now.Exited() {
					stop()
				}
			}
		}()
	}
	cards, err := o.discover(ctx)
	if errors.Is(err, context.Canceled) {
		return notDone("the recording ended before nvidia-smi answered")
	} else if err != nil {
		return err
	}
	if err := o.open(cards); err != nil {
		return err
	}
	if _, ok := terminal(o.stderr); ok && !o.quiet {
		o.remarkf("recording to %s; Ctrl-C ends it", o.recorder.Name)
	}
	limited, cancel := o.limited(ctx)
	defer cancel()
	o.sample(limited, cards, o.pid, func(trouble error) bool {
		err = trouble
		return false
	})
	if !o.recorder.Sampled() {
		o.recorder.Discard()
		return cmp.Or[error](err, &smi.Error{Kind: smi.NoAnswer, Message: "the recording ended before nvidia-smi gave a sample"})
	}
	if err == nil {
		o.noteSilence()
	}
	result, endErr := o.recorder.End(smi.Optional[int]{})
	if o.format == formatTable || o.output == "-" {
		o.stdout = o.stderr
	}
	return cmp.Or(err, endErr, o.conclude(result))
}

// runJob puts the job first: once it has started, trouble is a warning and its status is ours.
func (o *recordOptions) runJob(ctx context.Context, command []string) error {
	var cards []smi.Card
	if len(o.gpus) > 0 || len(o.fields) > 0 || o.recorder.PerCard() { // only nvidia-smi can tell whether the call is good
		brief, cancel := context.WithTimeout(ctx, jobPatience)
		defer cancel()
		var err error
		cards, err = o.discover(brief)
		if _, wrong := errors.AsType[*failure](err); wrong {
			return err
		}
	}
	if err := o.open(cards); err != nil {
		return err
	}
	running, startErr := job.Start(command)
	if startErr != nil {
		o.recorder.Discard()
		return &failure{status: startErr.Status, message: startErr.Error()}
	}

	recording, stop := o.limited(ctx)
	defer stop()
	status, ended := make(chan int, 1), make(chan recorder.Result, 1)
	go func() {
		o.recordJob(recording, cards, running.PID())
		o.noteSilence()
		result, err := o.recorder.End(smi.Some(<-status))
		if err != nil {
			o.troubled(err)
		}
		ended <- result
	}()
	exit := running.Wait()
	status <- exit
	stop()
	select {
	case result := <-ended:
		o.stdout = o.stderr // the real one belongs to the job
		if err := o.conclude(result); err != nil {
			o.warn(err.Error())
		}
	case <-time.After(jobPatience):
		o.warn("the disk does not answer, so the log may be incomplete")
	}
	return &failure{status: exit}
}

func (o *recordOptions) recordJob(ctx context.Context, cards []smi.Card, root int) {
	for delay := time.Second; cards == nil; delay = min(2*delay, time.Minute) {
		var err error
		if cards, err = o.discover(ctx); err == nil {
			if err := o.recorder.Begin(cards); err != nil {
				o.troubled(unusable(err))
			}
			break
		}
		if !errors.Is(err, ctx.Err()) {
			o.troubled(err)
		}
		if !pause.For(ctx, delay) {
			return
		}
	}
	o.sample(ctx, cards, root, func(err error) bool {
		o.troubled(err)
		return true
	})
}

// troubled warns once about nvidia-smi and once about the disk, however the words vary.
func (o *recordOptions) troubled(err error) {
	warned := &o.diskFailed
	if _, ok := errors.AsType[*smi.Error](err); ok {
		warned = &o.smiFailed
	}
	if !*warned {
		*warned = true
		o.warnOnce(fmt.Sprintf("%v; the job goes on", err))
	}
}

func (o *recordOptions) conclude(result recorder.Result) error {
	if len(result.GPUs) == 0 {
		if !o.quiet && !o.smiFailed && !o.diskFailed {
			o.remarkf("the job ended before the first sample, so there is nothing to report")
		}
		return nil
	}
	report, remarks := summary.Build(result.GPUs, nil)
	r := view.Analysis{Document: view.NewDocument(o.demo, append(o.warned, remarks...)), Report: report}
	if o.quiet {
		return writePage(o.html, r)
	}
	if o.format == formatTable {
		fmt.Fprintln(o.stderr)
		o.warn(remarks...)
	}
	if err := cmp.Or(o.print(r, false), writePage(o.html, r)); err != nil {
		return err
	}
	if o.format == formatTable {
		fmt.Fprintf(o.stderr, "\nLog: %s\n", view.Clean(strings.Join(result.Files, " ")))
	}
	return nil
}
