// Package ranks stands beside a recorded job and reads what the cards cannot show: which processes
// are its ranks, whether it makes progress, how much host memory it has, and why it died.
//
// It only reads. What it learns goes into the log as events, of which the report is a function.
package ranks

import (
	"context"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/job"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const (
	// glanceGap is the mean time between glances, which read what cannot wait for the next look at
	// all the processes. Each gap is random, so as not to keep time with a loop of the job.
	glanceGap = 100 * time.Millisecond
	// lookGap is the longest between looks, but for a job so large that they would cost over 0.5% of a core.
	lookGap           = time.Second
	lookGapPerProcess = 10 * time.Millisecond
	// samplesToJudge is how often a main thread should be seen at one place before the job is taken to
	// have hung. That finds a line which has a twentieth of its time.
	samplesToJudge = 100
	// suspendedAfter is more than a busy machine keeps us waiting. Ctrl-Z and a scheduler stop us with the job.
	suspendedAfter = 2 * time.Second
)

// Cards is what the cards show of the job.
type Cards struct {
	// Of holds, by PID, the cards on which each of the job's processes has more than a stray context.
	// It is empty if the driver does not list the job.
	Of      map[int][]int
	FlatOut []int        // the job's cards that may be waiting in a collective
	Rest    map[int]bool // by index, whether each of the job's cards has nothing to do
	Quiet   bool         // none of them is plainly at work
	// StillFor is how long the job's cards have done no real work, or it has had none. It can leap
	// up, since it takes some samples to tell a spin from work.
	StillFor time.Duration
	Absent   bool // it has none
	Begun    bool // they have worked for the job, or are flat out now
}

// State is what the processes show of the job.
type State struct {
	// Read means that stacks decide whether it makes progress. Otherwise any output is progress.
	Read          bool
	Memory, Limit smi.Optional[int64] // of the host, in bytes
	Events        []smilog.Event      // since the last State
}

// Watch follows one job. It is safe for concurrent use.
type Watch struct {
	system   procinfo.System
	reader   pystack.Reader
	tree     *job.Tree
	interval time.Duration
	stackGap time.Duration      // between samples of main threads that seem to stand still
	enough   time.Duration      // work to count as progress
	own      where.RankSettings // which the job inherits from us
	ctx      context.Context
	stop     context.CancelFunc
	stderr   tails
	// isOnlooker leaves out all that is only for the log.
	isOnlooker bool

	mu        sync.Mutex
	root      *process
	processes []*process // the living, each with the handle of its stacks
	recast    bool       // their roles may have changed
	cards     Cards
	events    []smilog.Event

	lookedAt   time.Time
	sampledAt  time.Time
	progressAt time.Time
	standstill *standstill // the latest
	spinLogged bool
	attempt    attempt
	memory     hostMemory
	kills      oomKills
}

// New returns a watch for a job that may not have started yet. It looks about as often as the
// cards are sampled, and sees any progress well within the time for which the job may stand still.
func New(tree *job.Tree, interval, patience time.Duration) *Watch {
	w := &Watch{tree: tree, own: where.ParseLaunch(os.Environ()).Settings}
	w.interval = min(interval, lookGap, patience/4)
	w.stackGap = patience / samplesToJudge
	w.enough = min(realWork, max(patience/20, leastWork))
	w.ctx, w.stop = context.WithCancel(context.Background())
	return w
}

// ExpectOurStderr notes where our stderr ends, before a job that inherits it is started.
func (w *Watch) ExpectOurStderr() { w.stderr.add(w.system.StandardError(os.Getpid())) }

// Start follows the job whose first process this is, until [Watch.End].
func (w *Watch) Start(root procinfo.Process) {
	w.root = w.add(root)
	w.lookedAt = time.Now()
	w.progressAt = w.lookedAt
	w.kills.follow(w.system, root.PID)
	go w.stderr.keepRecent(w.ctx, w.system.StandardError(root.PID))
	go w.run()
}

func (w *Watch) run() {
	var due time.Time
	for last := time.Now(); ; {
		w.mu.Lock()
		now := time.Now()
		if now.Sub(last) > suspendedAfter {
			w.progress(now)
		}
		last = now
		if w.ctx.Err() == nil {
			w.checkKills()
			if now.Before(due) {
				w.glance(now)
			} else {
				w.look(now)
				due = now.Add(w.gapOfLooks() - glanceGap/2)
			}
		}
		w.mu.Unlock()
		if !pause.For(w.ctx, glanceGap/2+rand.N(glanceGap)) {
			return
		}
	}
}

func (w *Watch) gapOfLooks() time.Duration {
	return max(w.interval, time.Duration(len(w.processes))*lookGapPerProcess)
}

func (w *Watch) look(now time.Time) {
	w.takeCensus()
	w.sampleStacks(now, w.worthReading())
	w.castRoles()
	if !w.isOnlooker {
		w.measureMemory(now)
	}
	w.judge(now)
	w.lookedAt = now
}

// glance catches a main thread that spends only a little of its time at another line.
func (w *Watch) glance(now time.Time) {
	w.castRoles()
	if now.Sub(w.sampledAt) >= w.stackGap && !w.isExcused() {
		w.sampleStacks(now, w.mains())
	}
}

// Tell takes what the cards show now.
func (w *Watch) Tell(cards Cards) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if cards.StillFor < w.cards.StillFor {
		w.progress(time.Now())
	}
	w.cards = cards
	w.placeOnCards()
}

// State returns what was seen at the latest look.
func (w *Watch) State() State {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := State{Read: w.stacksDecide(), Memory: w.memory.used, Limit: w.memory.limit, Events: w.events}
	w.events = nil
	return s
}

// StillFor is how long the job is known to have made no progress, on the cards or off them.
func (w *Watch) StillFor() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stillFor()
}

// Processes returns those of the job that were living at the latest look.
func (w *Watch) Processes() (living []procinfo.Process) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range w.processes {
		living = append(living, p.Process)
	}
	return living
}

func (w *Watch) note(kind smilog.EventKind, at time.Time, text string, processes ...smilog.Process) {
	if !w.isOnlooker {
		w.events = append(w.events, smilog.Event{Kind: kind, Time: at, Text: text, Processes: processes})
	}
}
