package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// The rules in this file say what gpu record read beside the job.

// causeText follows "the job".
func causeText(cause phases.Cause) string {
	switch cause {
	case phases.HostOutOfMemory:
		return "ran out of host memory"
	case phases.GPUOutOfMemory:
		return "ran out of GPU memory"
	case phases.CollectiveTimeout:
		return "timed out in a collective"
	case phases.TimeLimit:
		return "reached its time limit"
	}
	return "failed"
}

// blame points a claim to the suspect and its card.
func (r *Run) blame(c *claim) *claim {
	suspect := r.suspect()
	c.rank = suspect.Rank
	at := slices.IndexFunc(r.Cards, func(card *Card) bool {
		if suspect.Rank.Known {
			return card.UsedByJob() && slices.Contains(card.Ranks, suspect.Rank.Value)
		}
		return len(r.Hosts) <= 1 && slices.Contains(suspect.GPUs, card.Index.Value)
	})
	if at >= 0 {
		c.card = r.Cards[at]
	}
	return c
}

// withStacks makes the claim of a hang say where the job stood.
func (r *Run) withStacks(c *claim) *claim {
	h := r.Model.Hang
	c.account = words.Sentences(r.leavers(), words.Capital(where.Sentence(h.Groups)))
	if d := r.death(); d != nil && (d.First != nil || r.diedOf(phases.GPUOutOfMemory)) && d.At <= h.From+phases.Teardown {
		c.account = words.Sentences(r.deathText(d), c.account)
	}
	c.advice = "No progress was seen from " + r.timeText(h.From-r.Model.From)
	if clock := r.clockAt(h.From); clock != "" {
		c.advice += " (" + clock + ")"
	}
	c.advice += " on."
	if lost := r.lostCard(r.Cards); lost != nil {
		c.advice = words.Sentences(c.advice, words.Capital(NameCards(lost)), "had become unreadable, which may be the cause.")
	}
	return r.blame(c)
}

// withGlimpse adds where a job was seen that still moved while its cards showed a hang.
func (r *Run) withGlimpse(c *claim) *claim {
	if c == nil || len(r.Model.Hang.Groups) > 0 {
		return c
	}
	var seen []smilog.Process
	for _, l := range r.Model.Logs {
		if e, found := l.Event(smilog.EventSpin); found && l.At(e.Time) > r.Model.Hang.From {
			seen = append(seen, e.Processes...)
		}
	}
	for _, g := range where.FromLog(seen) {
		c.advice = words.Sentences(c.advice, fmt.Sprintf("One look found %s at %s.", where.Name(g.Members), g.Place))
	}
	return c
}

// leavers names the ranks that had finished before the others hung or failed.
func (r *Run) leavers() string {
	var left []where.Member
	for _, p := range r.Model.Ranks {
		if p.Exit.Known && p.Rank.Known {
			left = append(left, where.Member{Role: where.Main, Rank: p.Rank, GPUs: p.GPUs})
		}
	}
	if len(left) == 0 {
		return ""
	}
	return words.Capital(where.Name(left)) + " had already left, with exit status 0."
}

func nameProcess(p *smilog.Process) string {
	member := where.Member{PID: p.PID, Role: where.Main, Rank: p.Rank, GPUs: p.GPUs}
	if where.Role(p.Role) == where.Main {
		return where.Name([]where.Member{member})
	}
	noun := "process"
	if where.Role(p.Role) == where.Worker {
		noun = "worker"
	}
	if p.Rank.Known {
		return fmt.Sprintf("a %s of rank %d (PID %d)", noun, p.Rank.Value, p.PID)
	}
	return fmt.Sprintf("a %s of the job (PID %d)", noun, p.PID)
}

// deathText says who went first and why, as far as either is known.
func (r *Run) deathText(d *phases.Death) string {
	when := r.when(d.At)
	if d.Cause == phases.HostOutOfMemory {
		victim := "a process of the job"
		if d.First != nil {
			victim = nameProcess(d.First)
		}
		return words.Sentences(fmt.Sprintf("The kernel killed %s %s, for lack of host memory.", victim, when), r.hostMemoryBefore(d.At))
	}
	var who, why string
	if d.First != nil {
		how := fmt.Sprint("exited first, with status ", d.First.Exit.Value)
		if signal, _ := signalOf(d.First.Exit.Value); signal != "" {
			how = "went first, by " + signal
		}
		who = fmt.Sprintf("%s %s %s.", words.Capital(nameProcess(d.First)), how, when)
	}
	switch d.Cause {
	case phases.GPUOutOfMemory:
		why = "The job's stderr says that CUDA ran out of memory."
	case phases.CollectiveTimeout:
		why = "The job's stderr says that a collective timed out, waiting for some rank."
	case phases.TimeLimit:
		why = "The job's stderr says that Slurm cancelled it at its time limit."
	case phases.OtherKill:
		why = "The kernel's OOM killer did not send that signal."
	}
	return words.Sentences(who, why)
}

// lastStand says where the ranks had waited until an attempt ended, if they had.
func (r *Run) lastStand(d *phases.Death) string {
	s := r.stuckBefore(d)
	if s == nil {
		return ""
	}
	return fmt.Sprintf("Nothing had moved for %s: %s", r.timeText(min(s.To, d.At)-s.From), where.Sentence(s.Groups))
}

// explainFailure puts what was read in the place of what an exit status suggests.
func (r *Run) explainFailure(c *claim) {
	d := r.endOf(r.death())
	if r.Death.Known {
		c.brief = "the job " + causeText(d.Cause)
		c.figures = " after " + r.timeText(d.At-r.Model.From)
	}
	read := r.deathText(d)
	switch {
	case d.Cause == phases.HostOutOfMemory:
		c.account = read
		c.advice = ""
	case d.First != nil && d.Cause == "":
		_, meaning := signalOf(d.First.Exit.Value)
		c.account = read
		c.advice = cmp.Or(meaning, "It may only have lost a peer, so look for the earliest error of any rank.")
	case d.First != nil:
		c.account = read
		c.advice = ""
	case read != "":
		c.advice = read
	}
	c.advice = words.Sentences(r.leavers(), c.advice, r.lastStand(d))
	if d.First != nil || r.stuckBefore(d) != nil {
		c.at = d.At
		r.blame(c)
	}
}

// restarted is a finding even if the job then succeeded: it lost work, and may again.
func (r *Run) restarted() *claim {
	restarts := r.Model.Restarts
	if len(restarts) == 0 {
		return nil
	}
	last := &restarts[len(restarts)-1]
	c := &claim{id: Restarted, severity: Warning, at: last.At, wholeRun: true, brief: "the job was restarted"}
	c.figures = " once"
	switch {
	case len(restarts) > 1:
		c.figures = fmt.Sprintf(" %d times, the last %s", len(restarts), r.when(last.At))
	case last.First == nil:
		c.figures += ", " + r.when(last.At)
	}
	c.advice = words.Sentences(r.deathText(last), r.lastStand(last))
	if r.endedBadly() {
		c.rank = r.suspectIn(last).Rank
		return c
	}
	return r.blame(c)
}
