package phases

import (
	"cmp"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// Cause is why an attempt died, as gpu record read it. It is empty if that is not known.
type Cause string

// The causes. Each may bring about those after it, on other ranks.
const (
	HostOutOfMemory   Cause = "host_out_of_memory"
	TimeLimit         Cause = "time_limit"
	GPUOutOfMemory    Cause = "gpu_out_of_memory"
	OtherKill         Cause = "killed" // by a SIGKILL that was not the kernel's
	CollectiveTimeout Cause = "collective_timeout"
)

// RootCause returns the one of some causes from which the others follow.
func RootCause(causes ...Cause) Cause {
	for _, cause := range []Cause{HostOutOfMemory, TimeLimit, GPUOutOfMemory, OtherKill, CollectiveTimeout} {
		if slices.Contains(causes, cause) {
			return cause
		}
	}
	return ""
}

// IsEndedFromOutside reports the status that a shell gives for SIGHUP, SIGINT, SIGKILL or SIGTERM.
func IsEndedFromOutside(status int) bool { return slices.Contains([]int{129, 130, 137, 143}, status) }

// Teardown is the seconds within which a rank exits once it has given up.
const Teardown = 15

// Story is what gpu record read beside the job. It is empty for any other log.
type Story struct {
	Ranks    []smilog.Process // of the last attempt; without a launcher they have no numbers
	Restarts []Death          // of the attempts before that
	Death    *Death
	Stuck    *Stuck // the last time that the job made no progress, whatever came of it
}

// Death is how an attempt failed.
type Death struct {
	At    float64
	Cause Cause
	First *smilog.Process // that failed before the others, or that the kernel killed
}

// Stuck is a time without progress, with the stacks.
type Stuck struct {
	track.Window
	Ended  bool // the job was seen to move again, if only to exit
	Groups []where.Group
}

// LedTo reports whether the job stood still until an attempt's end.
func (s *Stuck) LedTo(end float64) bool { return s != nil && s.From < end && end-s.To <= Teardown }

// recorders returns a log of each gpu record that followed the job. One that writes a log for each
// card puts its events into all of them.
func (r *Run) recorders() (logs []*Log) {
	type recorder struct {
		host    string
		rank    int
		started int64
	}
	met := map[recorder]bool{}
	for _, l := range r.Logs {
		started, _ := l.Event(smilog.EventStarted)
		if key := (recorder{l.Host, l.Rank.Value, started.Time.UnixNano()}); l.FollowsJob && !met[key] {
			met[key] = true
			logs = append(logs, l)
		}
	}
	return logs
}

func (r *Run) readStory() {
	logs := r.recorders()
	var deaths []Death
	for _, l := range logs {
		ranks, _ := l.Event(smilog.EventRanks)
		r.Ranks = append(r.Ranks, ranks.Processes...)
		if restarts := l.deaths(smilog.EventRestart); len(restarts) > len(r.Restarts) {
			r.Restarts = restarts // each host's launcher restarts with the others
		}
		deaths = append(deaths, l.deaths(smilog.EventDeath)...)
	}
	slices.SortStableFunc(r.Ranks, func(a, b smilog.Process) int { return cmp.Compare(a.Rank.Value, b.Rank.Value) })
	slices.SortStableFunc(r.Restarts, func(a, b Death) int { return cmp.Compare(a.At, b.At) })
	for _, d := range deaths {
		if r.Death == nil || d.outranks(r.Death) {
			r.Death = &d
		}
	}
	r.Stuck = r.stuckIn(logs)
}

func (l *Log) deaths(kind smilog.EventKind) (deaths []Death) {
	for _, e := range l.Events {
		if e.Kind != kind {
			continue
		}
		d := Death{At: l.At(e.Time), Cause: RootCause(Cause(e.Text))}
		if len(e.Processes) > 0 {
			d.First = &e.Processes[0]
		}
		deaths = append(deaths, d)
	}
	return deaths
}

// outranks compares what two recorders saw of one death. A launcher kills the ranks that outlast it.
func (d Death) outranks(other *Death) bool {
	if d.Cause == other.Cause || d.Cause == OtherKill || other.Cause == OtherKill {
		return d.At < other.At
	}
	return d.Cause == RootCause(d.Cause, other.Cause)
}

// stuckIn returns the time in which every recorder's part of the job stood still, or had ended.
func (r *Run) stuckIn(logs []*Log) *Stuck {
	s := &Stuck{Window: r.Window}
	var stacks []smilog.Process
	lastOthers := r.From
	for _, l := range logs {
		stuck, found := l.Event(smilog.EventStuck)
		if !found {
			lastOthers = max(lastOthers, l.Span.To)
			continue
		}
		stacks = append(stacks, stuck.Processes...)
		s.From = max(s.From, l.At(stuck.Time))
		if moved, found := l.Event(smilog.EventMoved); found {
			s.To = min(s.To, l.At(moved.Time))
			s.Ended = true
		}
	}
	if s.Seconds() <= 0 || lastOthers > s.From+Teardown {
		return nil
	}
	if s.Groups = where.FromLog(stacks); len(s.Groups) == 0 {
		return nil
	}
	return s
}

// ranksOn returns the ranks that a log's launcher put on a card.
func (l *Log) ranksOn(c *Card) (ranks []int) {
	event, _ := l.Event(smilog.EventRanks)
	for _, p := range event.Processes {
		if p.Rank.Known && c.Index.Known && slices.Contains(p.GPUs, c.Index.Value) {
			ranks = append(ranks, p.Rank.Value)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ranks)))
}

// PIDs returns those of the recorded job's main processes that were last on the card.
func (c *Card) PIDs() (pids []int) {
	event, _ := c.Log.Event(smilog.EventRanks)
	for _, p := range event.Processes {
		if c.Index.Known && slices.Contains(p.GPUs, c.Index.Value) {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

// attempts divides the run at its restarts.
func (r *Run) attempts() (windows []track.Window) {
	from := r.From
	for _, restart := range r.Restarts {
		w := track.Window{From: from, To: restart.At}.Within(r.Window)
		windows = append(windows, w)
		from = w.To
	}
	return append(windows, track.Window{From: from, To: r.To})
}

// hangOfStacks returns the standstill that the stacks show, if the job never came back from it.
func (r *Run) hangOfStacks(work track.Window) *Standstill {
	s := r.Stuck
	end := r.To
	if r.Death != nil && s != nil && r.Death.At > s.From {
		end = r.Death.At
	}
	attempts := r.attempts()
	if !s.LedTo(end) || r.Succeeded() || s.From < attempts[len(attempts)-1].From || work.To > s.To+r.Slack() {
		return nil
	}
	hang := &Standstill{Window: track.Window{From: s.From, To: r.To}, Groups: s.Groups}
	for _, m := range r.Members {
		if sum := m.Track.Sum(s.Window); sum.State().IsFlatOut() {
			hang.Waiting = append(hang.Waiting, m)
		}
	}
	_, _, timedOut := r.Event(smilog.EventHangTimeout)
	gaveUp := r.Death != nil && r.Death.Cause == CollectiveTimeout
	waits := where.WaitsForPeer(s.Groups) || len(hang.Waiting) > 0
	hang.Certain = gaveUp || waits // otherwise it may have been one long sleep
	endedFromOutside := slices.ContainsFunc(r.Logs, func(l *Log) bool { return IsEndedFromOutside(l.Exit.Value) })
	switch {
	case timedOut, gaveUp:
		return hang
	case s.Ended && !r.Failed() && r.Death == nil:
		return nil
	case waits && s.Seconds() >= max(leastStandstill, min(Patience, work.Seconds()/2)):
		return hang
	case s.Seconds() >= Patience && (!s.Ended || endedFromOutside):
		return hang // though a server without requests stands just so
	}
	return nil
}
