package ranks

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// attempt is the ranks that run together, whether or not they have numbers.
type attempt struct {
	ranks  []*process // with those that have exited
	logged []smilog.Process
}

// exit is how a process ended.
type exit struct {
	at      time.Time
	isExact bool // otherwise that is when we noticed
	status  int  // as a shell gives it, or unknownStatus
}

const unknownStatus = -1

// awaitExit has the kernel tell us of the exit, since a launcher ends the other ranks within milliseconds.
func (w *Watch) awaitExit(p *process) {
	exits := make(chan exit, 1)
	p.exits = exits
	go func(of procinfo.Process) {
		defer close(exits)
		if status, exited := w.system.AwaitExit(w.ctx, of); exited {
			exits <- exit{at: time.Now(), isExact: true, status: status}
		}
	}(p.Process)
}

// settleExit takes a process that is known to have exited.
func (p *process) settleExit() {
	const patience = 200 * time.Millisecond
	if p.exit != nil {
		return
	}
	p.exit = &exit{at: time.Now(), status: unknownStatus}
	if p.exits == nil {
		return
	}
	select {
	case told, ok := <-p.exits:
		if ok {
			p.exit = &told
		}
	case <-time.After(patience):
	}
}

// isRank leaves out a process that is only the main one for want of any other, such as a launcher
// that is still starting.
func (w *Watch) isRank(p *process) bool { return p.isMain() && (len(p.gpus) > 0 || w.isLaunched(p)) }

// enrolRanks follows the roles into the attempt, and logs the ranks when there is news of them.
func (w *Watch) enrolRanks() {
	a := &w.attempt
	a.ranks = slices.DeleteFunc(a.ranks, func(p *process) bool { return p.exit == nil && !w.isRank(p) })
	for _, p := range w.those(w.isRank) {
		if slices.Contains(a.ranks, p) {
			continue
		}
		if before := a.predecessor(p); before != nil {
			w.beginAttempt(before, p)
		}
		a.ranks = append(a.ranks, p)
		w.progress(time.Now())
		if p.exits == nil {
			w.awaitExit(p)
			go w.stderr.add(w.system.StandardError(p.PID))
		}
	}
	if described := a.describe(time.Time{}); len(described) > 0 && !reflect.DeepEqual(described, a.logged) {
		a.logged = described
		w.note(smilog.EventRanks, time.Now(), "", described...)
	}
}

// noteLeavers logs the ranks again if any had finished by some time, as one does that runs out of data.
func (w *Watch) noteLeavers(by time.Time) {
	if described := w.attempt.describe(by); slices.ContainsFunc(described, func(p smilog.Process) bool { return p.Exit.Known }) {
		w.note(smilog.EventRanks, by, "", described...)
	}
}

func (a *attempt) describe(finishedBy time.Time) (described []smilog.Process) {
	for _, p := range a.ranks {
		logged := p.logged()
		logged.Program = p.program()
		logged.Exit.Known = p.exit != nil && p.exit.status == 0 && p.exit.at.Before(finishedBy)
		described = append(described, logged)
	}
	slices.SortFunc(described, func(a, b smilog.Process) int { return cmp.Or(a.Rank.Value-b.Rank.Value, a.PID-b.PID) })
	return described
}

// predecessor returns a rank that has exited, and whose place a new one takes.
func (a *attempt) predecessor(p *process) *process {
	for _, before := range a.ranks {
		if before.exit != nil && (before.member.Rank == p.member.Rank || !before.member.Rank.Known) {
			return before
		}
	}
	return nil
}

// beginAttempt tells a restart from the next step of a script, which runs another command or follows a success.
func (w *Watch) beginAttempt(before, next *process) {
	const mostUnseen = 100
	restarts := min(next.launch.Restarts-before.launch.Restarts, mostUnseen)
	if next.member.Rank.Known && next.launch.Command == before.launch.Command && len(w.attempt.failed()) > 0 {
		restarts = max(restarts, 1)
	}
	if restarts > 0 {
		d := w.explain(before.exit, false)
		for range restarts - 1 {
			w.note(smilog.EventRestart, d.at, "")
		}
		w.note(smilog.EventRestart, d.at, string(d.cause), d.first...)
	}
	w.stderr.forget()
	w.endStandstill(time.Now())
	w.standstill = nil
	w.attempt.ranks = slices.DeleteFunc(w.attempt.ranks, func(p *process) bool { return p.exit != nil })
}

// failed returns the ranks that are known to have ended badly, the earliest first.
func (a *attempt) failed() []*process {
	failed := slices.DeleteFunc(slices.Clone(a.ranks), func(p *process) bool { return p.exit == nil || p.exit.status <= 0 })
	slices.SortFunc(failed, func(a, b *process) int { return a.exit.at.Compare(b.exit.at) })
	return failed
}
