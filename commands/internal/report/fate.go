package report

import (
	"path"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/smi"
)

// Fate is what became of a job's ranks, as far as gpu record read it.
type Fate struct {
	Ranks []Rank `json:"ranks"`
	// SuspectRank died first or stood apart in a hang: in the last attempt, or else in the last that failed.
	SuspectRank smi.Optional[int]          `json:"suspect_rank"`
	Restarts    smi.Optional[int]          `json:"restarts"`
	Death       smi.Optional[phases.Cause] `json:"death"`
	// Groups is where the job stood in its hang, or in the standstill that its last failure followed.
	Groups []where.Group `json:"groups"`
}

// Rank is a main process of the job's last attempt. It has no number unless a launcher gave it one.
type Rank struct {
	Rank smi.Optional[int] `json:"rank"`
	PID  int               `json:"pid"`
	GPUs []int             `json:"gpus"`
	At   *pystack.Frame    `json:"at"` // where it stood in a hang
	Call string            `json:"call,omitempty"`
}

func (r *Run) tellFate() {
	model := r.Model
	r.Ranks = []Rank{}
	for _, p := range model.Ranks {
		r.Ranks = append(r.Ranks, Rank{Rank: p.Rank, PID: p.PID, GPUs: append([]int{}, p.GPUs...)})
	}
	r.Groups = []where.Group{}
	switch last := len(model.Restarts) - 1; {
	case model.Hang != nil:
		r.Groups = append(r.Groups, model.Hang.Groups...)
		r.placeRanks(r.Groups)
	case r.Outcome == Failed && r.stuckBefore(r.endOf(r.death())) != nil:
		r.Groups = model.Stuck.Groups
		r.placeRanks(r.Groups)
	case last >= 0 && r.stuckBefore(&model.Restarts[last]) != nil:
		r.Groups = model.Stuck.Groups
	}
	r.Restarts = smi.Optional[int]{Value: len(model.Restarts), Known: len(model.Ranks)+len(model.Restarts) > 0}
	if d := r.death(); d != nil && d.Cause != "" && d.Cause != phases.OtherKill {
		r.Death = smi.Some(d.Cause)
	}
	r.SuspectRank = r.suspect().Rank
	if script := r.script(); script != "" {
		r.Program = smi.Some(script)
	}
}

func (r *Run) placeRanks(groups []where.Group) {
	for _, g := range groups {
		for _, m := range g.Members {
			if m.Role != where.Main {
				continue
			}
			r.Ranks = slices.DeleteFunc(r.Ranks, func(known Rank) bool { return known.PID == m.PID && known.Rank == m.Rank })
			r.Ranks = append(r.Ranks, Rank{Rank: m.Rank, PID: m.PID, GPUs: m.GPUs, At: &g.At, Call: g.Call})
		}
	}
	slices.SortStableFunc(r.Ranks, func(a, b Rank) int { return a.Rank.Value - b.Rank.Value })
}

// script is what all the ranks run, which says more than the name of their launcher. Without numbers
// they may be one step of many, so then it only replaces a command that is no script, such as uv.
func (r *Run) script() (name string) {
	for _, p := range r.Model.Ranks {
		saysMore := p.Rank.Known || path.Ext(p.Program) == ".py" && path.Ext(r.Program.Value) == ""
		if !saysMore || name != "" && p.Program != name {
			return ""
		}
		name = p.Program
	}
	return name
}

// death returns how the last attempt failed, unless the job went on after that.
func (r *Run) death() *phases.Death {
	d := r.Model.Death
	end := r.Model.To
	if r.Outcome == Hung {
		end = r.Model.Hang.From
	}
	if d == nil || r.Outcome == Succeeded || r.Outcome != Failed && end-d.At > minute {
		return nil
	}
	return d
}

func (r *Run) diedOf(cause phases.Cause) bool { return r.Death == smi.Some(cause) }

// suspect is zero unless the evidence names a process.
func (r *Run) suspect() where.Member {
	d := r.death()
	switch last := len(r.Model.Restarts) - 1; {
	case r.Outcome == Hung && (d == nil || d.First == nil || d.At > r.Model.Hang.From+phases.Teardown):
		apart, _ := where.Suspect(r.Model.Hang.Groups) // whoever died later died of the hang
		return apart
	case r.Outcome == Failed && (d == nil || d.First == nil) && r.stuckBefore(r.endOf(d)) == nil && !r.diedOf(phases.CollectiveTimeout):
		return where.Member{Rank: r.firstFailedLog()}
	case r.endedBadly(), d != nil:
		return r.suspectIn(r.endOf(d))
	case last >= 0:
		return r.suspectIn(&r.Model.Restarts[last])
	}
	return where.Member{}
}

// endOf stands in for a death of which nothing was logged.
func (r *Run) endOf(d *phases.Death) *phases.Death {
	if d == nil {
		return &phases.Death{At: r.Model.To}
	}
	return d
}

func (r *Run) suspectIn(d *phases.Death) (suspect where.Member) {
	if d.First != nil {
		return where.Member{PID: d.First.PID, Role: where.Role(d.First.Role), Rank: d.First.Rank, GPUs: d.First.GPUs}
	}
	// A job that was ended from outside may have been caught in an ordinary wait.
	if stuck := r.stuckBefore(d); stuck != nil && (stuck.Ended && stuck.Seconds() >= phases.Teardown || d.Cause == phases.CollectiveTimeout) {
		suspect, _ = where.Suspect(stuck.Groups)
	}
	return suspect
}

// stuckBefore returns the standstill in which ranks waited for each other until an attempt ended.
func (r *Run) stuckBefore(d *phases.Death) *phases.Stuck {
	s := r.Model.Stuck
	if !s.LedTo(d.At) {
		return nil
	}
	if _, oneApart := where.Suspect(s.Groups); !oneApart && !where.WaitsForPeer(s.Groups) {
		return nil
	}
	return s
}
