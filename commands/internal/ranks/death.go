package ranks

import (
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const (
	// Exits that are closer than this may have reached us in either order.
	sameMoment = 5 * time.Millisecond
	// Ranks that all meet the same error exit within this long of each other.
	sameError = time.Second

	signalBase    = 128
	statusAborted = signalBase + 6
)

// Ending is how the job's first process ended. It is zero if that lives on, or is not our child.
type Ending struct {
	Status smi.Optional[int]
	Killed bool // by SIGKILL, rather than passing on a status of 137
}

// death is how an attempt ended.
type death struct {
	at    time.Time
	cause phases.Cause
	first []smilog.Process // one, if it is known
}

// End stops the watch, and leaves the last events for [Watch.State]. Only the first call counts.
func (w *Watch) End(e Ending) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.stop()
	if w.root == nil || w.ctx.Err() != nil {
		return
	}
	now := time.Now()
	if e.Status.Known {
		w.root.exit = &exit{at: now, isExact: true, status: e.Status.Value}
	}
	w.checkKills()
	for _, p := range w.processes {
		if _, err := w.system.Activity(p.Process); err != nil {
			p.settleExit()
		}
		p.python.Close()
	}
	if w.root.exit != nil && !phases.IsEndedFromOutside(w.root.exit.status) {
		w.endStandstill(now)
	}

	if e.Status.Value != 0 || !e.Status.Known && (len(w.attempt.failed()) > 0 || w.standstill.lasts() && w.standstill.crashed) {
		end := w.root.exit
		if end == nil {
			end = &exit{at: now, status: unknownStatus}
		}
		d := w.explain(end, e.Killed)
		if d.cause != "" || len(w.attempt.failed()) > 0 {
			w.noteLeavers(d.at)
			w.note(smilog.EventDeath, d.at, string(d.cause), d.first...)
		}
	}
}

// explain says why an attempt failed, and logs the standstill that led up to that.
func (w *Watch) explain(end *exit, wasKilled bool) death {
	d := death{at: end.at}
	failed := w.attempt.failed()
	if len(failed) > 0 {
		d.at = failed[0].exit.at
	}
	troubleBegan := d.at
	if w.standstill.reaches(d.at) {
		w.logStandstill()
		troubleBegan = w.standstill.from
		if w.standstill.crashed {
			return death{at: troubleBegan, cause: phases.GPUOutOfMemory}
		}
	}
	victim := w.kills.victim
	w.kills.victim = nil
	if victim != nil && victim.explains(troubleBegan, d.at) && (!wasKilled || victim.PID == w.root.PID || w.standstill.lasts()) {
		return death{at: victim.at, cause: phases.HostOutOfMemory, first: []smilog.Process{victim.Process}}
	}

	status := end.status
	if own := slices.IndexFunc(failed, func(p *process) bool { return !p.wasTold() }); own >= 0 {
		status = failed[own].exit.status
	} else if len(failed) > 0 {
		status = failed[0].exit.status
	}
	texts := w.stderr.read()
	if first := w.firstToFail(); first != nil && !lostPeer(texts, first.member.Rank.Value) {
		logged := first.logged()
		logged.Exit = smi.Some(first.exit.status)
		d.first = []smilog.Process{logged}
	}
	// What a job wrote of an error says nothing if something else then ended it.
	if said := causeInAll(texts); said == phases.TimeLimit || !phases.IsEndedFromOutside(status) {
		d.cause = said
	}
	if d.cause == phases.CollectiveTimeout {
		d.first = nil // it only waited
	}
	isKilled := wasKilled || len(failed) > 0 && status == procinfo.StatusKilled
	if d.cause == "" && isKilled && w.kills.wouldShow(d.at) {
		d.cause = phases.OtherKill
	}
	return d
}

// wasTold reports an exit by one of the signals with which a launcher or a user ends all the ranks.
func (p *process) wasTold() bool {
	return phases.IsEndedFromOutside(p.exit.status) && p.exit.status != procinfo.StatusKilled
}

// firstToFail names a rank only if the others are seen to have followed it.
func (w *Watch) firstToFail() *process {
	failed := w.attempt.failed()
	at := slices.IndexFunc(failed, func(p *process) bool { return !p.wasTold() })
	if at < 0 || len(w.attempt.ranks) < 2 {
		return nil
	}
	first := failed[at]
	// No rank is killed or crashes for another's sake, whereas it aborts or exits when it loses a peer.
	isStruck := first.exit.status > signalBase && first.exit.status != statusAborted
	if !isStruck && (first.launch.WorldSize > len(w.attempt.ranks) || w.onlyWaited(first)) {
		return nil
	}
	for _, other := range w.attempt.ranks {
		if other != first && !other.follows(first, isStruck) {
			return nil
		}
	}
	return first
}

// onlyWaited reports a rank that gave up during a standstill in which it was not the one apart.
func (w *Watch) onlyWaited(p *process) bool {
	s := w.standstill
	if s == nil || s.from.After(p.exit.at) || !s.lasts() && p.exit.at.Sub(s.to) > phases.Teardown*time.Second {
		return false
	}
	suspect, _ := where.Suspect(where.FromLog(s.stacks))
	return suspect.PID != p.PID
}

func (p *process) follows(first *process, isStruck bool) bool {
	// Otherwise the first may have failed for want of a peer that had finished, as with uneven inputs.
	if isStruck && p.exit != nil && p.exit.status == 0 {
		return true
	}
	// One that raises can be slower to exit than the peer that it takes with it.
	if !isStruck && !p.inScriptAt.IsZero() && p.inScriptAt.Before(first.inScriptAt) {
		return false
	}
	if p.exit == nil {
		return true
	}
	later := p.exit.at.Sub(first.exit.at)
	switch {
	case !p.exit.isExact:
		return false
	case p.wasTold(), isStruck && p.exit.status != first.exit.status:
		return later > -sameMoment
	}
	return later > sameError
}
