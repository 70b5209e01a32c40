package commands

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/claim"
	"github.com/gpu-toolbox/gpu/commands/internal/job"
	"github.com/gpu-toolbox/gpu/commands/internal/recorder"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// jobPatience is the longest that a hung nvidia-smi may delay a job's start.
const jobPatience = 2 * time.Second

// discover finds the cards to record and checks the extra fields.
func (o *recordOptions) discover(ctx context.Context) (recorder.Discovery, error) {
	if o.known != nil && len(o.fields) == 0 {
		return recorder.Discovery{Cards: o.known}, nil
	}
	cards, warnings, err := o.workingCards(ctx)
	if err != nil {
		return recorder.Discovery{}, err
	}
	found := recorder.Discovery{Cards: cards, Warnings: warnings}
	if len(o.fields) == 0 {
		return found, nil
	}
	found.Extra, err = o.client.Headers(ctx, cards[0], o.fields)
	if e, ok := errors.AsType[*smi.Error](err); ok && e.Kind == smi.UnknownField {
		err = wrongCall("%v", e).try(e.Hint())
	}
	if err != nil {
		return recorder.Discovery{}, err
	}
	return found, nil
}

// discoverBriefly fails only for a wrong call, which nobody but nvidia-smi can tell.
func (o *recordOptions) discoverBriefly(ctx context.Context) (recorder.Discovery, error) {
	brief, cancel := context.WithTimeout(ctx, jobPatience)
	defer cancel()
	found, err := o.discover(brief)
	if _, wrong := errors.AsType[*failure](err); wrong {
		return found, err
	}
	return found, nil
}

func (o *recordOptions) checkPageFolder() error {
	if o.report.html == "" {
		return nil
	}
	if err := recorder.CheckFolder(o.report.html); err != nil {
		return notDone("cannot write the page: %v", err)
	}
	return nil
}

// open checks the place of the page, creates the logs, and retires the page of an earlier job.
func (o *recordOptions) open(options recorder.Options, found recorder.Discovery) (*recorder.Recorder, error) {
	if err := o.checkPageFolder(); err != nil {
		return nil, err
	}
	r := recorder.New(options)
	if err := r.Open(found); err != nil {
		return nil, err
	}
	if options.Recording.FollowsJob {
		o.retirePage()
	}
	return r, nil
}

func (o *recordOptions) retirePage() {
	o.pageIsRetired = true
	if err := retirePage(o.report.html, time.Now()); err != nil {
		o.warn("an earlier run's page is still there: " + err.Error())
	}
}

// retiringPage makes a command that fails to start its job retire the page too. A wrong call changes nothing.
func (o *recordOptions) retiringPage(run func(context.Context, []string) error) func(context.Context, []string) error {
	return func(ctx context.Context, command []string) error {
		err := run(ctx, command)
		f, ours := errors.AsType[*failure](err)
		isWrongCall := ours && f.status == exitWrongCall
		if err != nil && !isWrongCall && len(command) > 0 && !o.pageIsRetired {
			o.retirePage()
		}
		return err
	}
}

// runAlone records without a command, so whatever stops the recording is an error.
func (o *recordOptions) runAlone(ctx context.Context, options recorder.Options) error {
	var followed *procinfo.Process
	if o.pid != 0 {
		p, err := o.host.ProcessOf(o.pid) // nvidia-smi may have shown the id of a thread
		if err != nil || p.Exited() {
			return wrongCall("there is no process %d that you can see", o.pid)
		}
		followed = &p
		options.Recording.Program = words.Program(p.Name, "") // the short name can be the start of a title
	}
	asking, answered := untilInterrupted(ctx)
	found, err := o.discover(asking)
	answered() // so that Ctrl-C ends the program if the disk hangs while the log is opened
	if errors.Is(err, context.Canceled) {
		return notDone("the recording ended before nvidia-smi answered")
	} else if err != nil {
		return err
	}
	r, err := o.open(options, found)
	if err != nil {
		return err
	}
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	if _, ok := terminal(o.stderr); ok && !o.quiet {
		o.remarkf("recording to %s; Ctrl-C ends it", options.Name)
	}
	result, recordErr := r.RunAlone(ctx, followed)
	time.AfterFunc(job.ReportPatience, stop)
	if recordErr != nil && len(result.Loaded.Cards) == 0 {
		return recordErr
	}
	if o.format == formatTable || o.output == recorder.StandardOutput {
		o.stdout = o.stderr
	}
	reportErr := o.conclude(result)
	if result.Exit != exitOK {
		return o.jobStatus(result.Exit, cmp.Or(recordErr, reportErr))
	}
	return cmp.Or(recordErr, reportErr)
}

// runJob puts the job first: once it has started, trouble is a warning and its status is ours.
// If the job has a claim, that ends with the job, before the report.
func (o *recordOptions) runJob(ctx context.Context, options recorder.Options, command []string, claimed *claim.Claim) error {
	var found recorder.Discovery
	if len(o.gpus) > 0 || len(o.fields) > 0 || recorder.PerCard(options.Name) {
		var err error
		if found, err = o.discoverBriefly(ctx); err != nil {
			return err
		}
	}
	r, err := o.open(options, found)
	if err != nil {
		return err
	}
	if claimed != nil {
		r.Observe(func(samples []smi.Sample) { claimed.Observe(samples, o.interval) })
	}
	result, err := r.RunJob(ctx, command)
	if claimed != nil {
		o.release(ctx, claimed)
	}
	if notStarted, ok := errors.AsType[*job.StartError](err); ok {
		return &failure{status: notStarted.Status, message: notStarted.Error()}
	}
	o.Interrupted = result.Interrupted
	o.stdout = o.stderr // the real one belongs to the job
	return o.jobStatus(result.Exit, o.conclude(result))
}
