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
	c.account = where.Sentence(h.Groups)
	if d := r.death(); d != nil && d.First != nil && d.At <= h.From+phases.Teardown {
		c.account = words.Sentences(r.deathText(d), words.Capital(c.account))
	}
	c.advice = "The job made no progress from " + r.timeText(h.From-r.Model.From)
	if clock := r.clockAt(h.From); clock != "" {
		c.advice += " (" + clock + ")"
	}
	c.advice += " on."
	if lost := r.lostCard(r.Cards); lost != nil {
		c.advice = words.Sentences(c.advice, words.Capital(NameCards(lost)), "had become unreadable, which may be the cause.")
	}
	return r.blame(c)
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
		how := fmt.Sprint("with exit status ", d.First.Exit.Value)
		if signal, _ := signalOf(d.First.Exit.Value); signal != "" {
			how = "by " + signal
		}
		who = fmt.Sprintf("%s went first, %s %s.", words.Capital(nameProcess(d.First)), how, when)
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
		c.advice = cmp.Or(meaning, "Its own output should say why.")
	case d.First != nil:
		c.account = read
		c.advice = ""
	case read != "":
		c.advice = read
	}
	c.advice = words.Sentences(c.advice, r.lastStand(d))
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
