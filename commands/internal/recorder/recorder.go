// Package recorder logs the cards while a job runs, and has the same text summarised as it goes.
package recorder

import (
	"cmp"
	"context"
	"syscall"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/job"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/ranks"
	"github.com/gpu-toolbox/gpu/commands/internal/watchdog"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// Options say what to record, and where.
type Options struct {
	Client *smi.Client
	Host   ledger.Host
	// Discover finds the cards to record. Beside a job it is tried until it succeeds.
	Discover func(context.Context) (Discovery, error)
	// Warn tells the user of trouble as it happens. It must be safe for concurrent use.
	Warn func(string)

	Name      string // with {gpu}, a file for each card
	IfTaken   IfTaken
	Recording smilog.Recording
	Fields    []string      // further --query-gpu fields
	Duration  time.Duration // 0 for no limit
	// HangTimeout, unless it is 0, ends a job that has made no progress for this long.
	HangTimeout time.Duration
}

// Discovery is what nvidia-smi has said before the recording.
type Discovery struct {
	Cards    []smi.Card
	Extra    []string // the header cells of [Options.Fields]
	Warnings []string
}

// Result is a finished recording.
type Result struct {
	Loaded   Loaded   // empty if there was no sample
	Files    []string // the logs that are there
	Warnings []string // all that went to [Options.Warn]
	Troubled bool     // nvidia-smi or the disk failed, which has been said
	Exit     int      // the job's status; 0 for a followed process, unless it timed out

	Interrupted bool // the job died of SIGINT
}

// Recorder makes one recording.
type Recorder struct {
	Options
	logs  logSet
	tree  *job.Tree
	ranks *ranks.Watch
	leak  leakWatch
	cards []smi.Card // nil until they are known

	warnings   []string
	smiFailed  bool
	diskFailed bool
	sampled    bool
	durationUp bool
	hangWarned bool
	timedOut   bool
	started    time.Time
	lastSample time.Time
}

// New returns a recorder that has created nothing yet.
func New(o Options) *Recorder {
	r := &Recorder{Options: o, tree: job.NewTree(o.Host)}
	r.ranks = ranks.New(r.tree, o.Recording.Interval, cmp.Or(o.HangTimeout, watchdog.Patience))
	r.logs = logSet{name: o.Name, ifTaken: o.IfTaken, recording: o.Recording, warn: r.warn}
	return r
}

// Open creates the logs, as far as the cards are known.
func (r *Recorder) Open(found Discovery) error {
	err := r.logs.prepare()
	if err == nil {
		err = r.setCards(found)
	}
	if err != nil {
		r.logs.discard()
	}
	return err
}

func (r *Recorder) setCards(found Discovery) error {
	r.cards = found.Cards
	for _, warning := range found.Warnings {
		r.warn(warning)
	}
	return r.logs.setCards(found)
}

// RunJob starts a command and records until it ends. The only error is a [job.StartError]: once the
// job has started, trouble is a warning.
func (r *Recorder) RunJob(ctx context.Context, command []string) (Result, error) {
	if r.HangTimeout > 0 {
		r.tree.AdoptOrphans()
	}
	r.ranks.ExpectOurStderr()
	r.logs.note(smilog.EventStarted, "")
	running, startErr := job.Start(command)
	if startErr != nil {
		r.logs.discard()
		return Result{}, startErr
	}
	defer running.Release()
	r.tree.LeaveOut(running.Witnesses())
	if root, err := r.Host.Lookup(running.PID()); err == nil {
		r.follow(root)
	}

	ctx, jobEnded := context.WithCancel(ctx)
	status := make(chan int, 1)
	go func() {
		exit := running.Wait()
		jobEnded()
		r.ranks.End(ranks.Ending{Status: smi.Some(exit), Killed: running.EndedBy(syscall.SIGKILL)})
		status <- exit
	}()
	if r.HangTimeout > 0 {
		go running.ReapOrphans(ctx)
	}
	r.sample(ctx, r.goOnAfter)
	exit := statusTimedOut
	if r.timedOut {
		r.endJob()
	} else {
		exit = <-status
	}

	result, err := r.end(smi.Some(exit))
	result.Interrupted = !r.timedOut && running.EndedBy(syscall.SIGINT)
	if err != nil {
		r.goOnAfter(err)
	}
	return r.withWarnings(result), nil
}

// RunAlone records until ctx ends, the duration is up, or the followed process ends, if there is
// one. With no job to put first, a failure of nvidia-smi or the disk ends the recording too. It is
// returned beside what was recorded until then.
func (r *Recorder) RunAlone(ctx context.Context, followed *procinfo.Process) (Result, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if followed != nil {
		r.follow(*followed)
		go func() {
			r.waitForExit(ctx, *followed)
			stop()
		}()
	}
	r.logs.note(smilog.EventStarted, "")
	var failure error
	r.sample(ctx, func(err error) bool {
		failure = err
		r.noteFailure(err)
		return false
	})
	if !r.sampled {
		r.ranks.End(ranks.Ending{})
		r.logs.discard()
		noSample := &smi.Error{Kind: smi.NoAnswer, Message: "the recording ended before nvidia-smi gave a sample"}
		return Result{}, cmp.Or[error](failure, noSample)
	}
	var exit smi.Optional[int]
	if r.timedOut {
		r.endJob()
		exit = smi.Some(statusTimedOut)
	}
	result, err := r.end(exit)
	return r.withWarnings(result), cmp.Or(failure, err)
}

func (r *Recorder) follow(root procinfo.Process) {
	r.tree.SetRoot(root)
	if !r.Recording.Demo {
		r.ranks.Start(root)
	}
}

func (r *Recorder) waitForExit(ctx context.Context, p procinfo.Process) {
	for pause.For(ctx, min(r.Recording.Interval, 250*time.Millisecond)) {
		now, err := r.Host.Lookup(p.PID)
		if err != nil || now.Start != p.Start || now.Exited() {
			return
		}
	}
}

func (r *Recorder) end(exit smi.Optional[int]) (Result, error) {
	r.ranks.End(ranks.Ending{})
	r.takeState()
	r.logs.note(smilog.EventEnded, "")
	files, err := r.logs.end(exit)
	result := Result{Files: files, Exit: exit.Value}
	if loaded := r.logs.loaded(); r.sampled {
		result.Loaded = loaded
	}
	return result, err
}

func (r *Recorder) withWarnings(result Result) Result {
	result.Warnings = r.warnings
	result.Troubled = r.smiFailed || r.diskFailed
	return result
}
