package reclaim

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// stopFirst names the process that has started a job again, and says what else would end with it.
func stopFirst(l *ledger.Ledger, parent int) string {
	var others []int
	for _, p := range l.Table().Descendants(parent, nil) {
		if l.Listed(p.PID) {
			_, gpus := l.CardsOf(p)
			others = append(others, gpus...)
		}
	}
	advice := nameOf(l, parent) + "; stop that first (--pid ends it, and everything under it)"
	if len(others) > 0 {
		advice += ", but it also has jobs on GPU " + words.Ranges(distinct(others))
	}
	return advice
}

// supervisedJob is what must be known of a target, before it dies, to recognise a new copy of it.
type supervisedJob struct {
	ledger.Owner
	devices   string     // its [smi.VisibleDevices]
	ancestors []ancestor // nearest first
}

type ancestor struct {
	procinfo.Process
	mayRestart bool
}

// supervisedJobs describes the listed targets. Workers and orphans have nobody to restart them.
func supervisedJobs(l *ledger.Ledger, plan []Action) (jobs []supervisedJob) {
	var processes []procinfo.Process
	for _, a := range Targets(plan) {
		if a.wasListed {
			processes = append(processes, a.Process)
			jobs = append(jobs, supervisedJob{Owner: a.Owner, ancestors: ancestorsOf(l, a.Process)})
		}
	}
	for i, env := range l.Environments(processes) {
		jobs[i].devices = env.Get(smi.VisibleDevices)
	}
	return jobs
}

func ancestorsOf(l *ledger.Ledger, child procinfo.Process) (line []ancestor) {
	for _, parent := range l.Table().Above(child) {
		line = append(line, ancestor{parent, mayRestart(l, parent, child)})
		child = parent
	}
	return line
}

// mayRestart reports whether a parent could start its child again of its own accord.
func mayRestart(l *ledger.Ledger, parent, child procinfo.Process) bool {
	if parent.PID == 1 && !l.Self.Contained {
		return l.Host().Origin(child).Session == child.PID // a service; init has only adopted the rest
	}
	return !isAtPrompt(l, parent)
}

// supervisor returns the job's nearest living ancestor, and how many generations up it is.
// That need not be the parent: a wrapper script dies with its job, and is started again with it.
func (j supervisedJob) supervisor(host ledger.Host) (found ancestor, depth int) {
	for i, a := range j.ancestors {
		if isAlive(host, a.Process) {
			return a, i + 1
		}
	}
	return ancestor{}, 0
}

// watchSupervisors gives the jobs' parents time to restart them, for as long as one that might
// is alive. It reports whether it waited at all.
func watchSupervisors(ctx context.Context, host ledger.Host, jobs []supervisedJob, limit time.Duration) (waited bool) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	mayBeRestarted := func(j supervisedJob) bool {
		supervisor, _ := j.supervisor(host)
		return supervisor.mayRestart
	}
	for slices.ContainsFunc(jobs, mayBeRestarted) {
		waited = true
		if !pause.For(ctx, processPoll) {
			break
		}
	}
	return waited
}

// restarts finds new copies of the ended jobs. One can take many seconds to appear on the card,
// which would meanwhile look free.
func restarts(before *ledger.Ledger, result Result, jobs []supervisedJob) (found []Action) {
	after := result.After.Ledger
	position := positions(result.Actions)
	newcomers := slices.DeleteFunc(slices.Clone(after.Table().All), func(p procinfo.Process) bool {
		_, explained := position[p.PID]
		return explained || p.Exited() || before.Table().Has(p)
	})
	for _, newcomer := range after.Owners(newcomers) {
		for _, job := range jobs {
			if !result.Actions[position[job.PID]].Outcome.Ended() {
				continue
			}
			if by, ok := job.restartedAs(after, newcomer); ok {
				found = append(found, newAction(newcomer, Respawned, "restarted by "+stopFirst(after, by)))
				break
			}
		}
	}
	return found
}

// restartedAs reports whether a new process has taken the job's place, and who started it.
func (j supervisedJob) restartedAs(l *ledger.Ledger, newcomer ledger.Owner) (by int, ok bool) {
	if newcomer.Command != j.Command || newcomer.UID != j.UID {
		return 0, false
	}
	supervisor, depth := j.supervisor(l.Host())
	above := l.Table().Above(newcomer.Process)
	if depth == 0 || len(above) < depth || above[depth-1].PID != supervisor.PID {
		return 0, false
	}
	return supervisor.PID, !j.isForAnotherCard(l, newcomer.Process)
}

// isForAnotherCard goes by the best evidence that a new process has given so far.
func (j supervisedJob) isForAnotherCard(l *ledger.Ledger, p procinfo.Process) bool {
	if chosen, others := l.CardsOf(p); l.Listed(p.PID) || len(chosen) == 0 && len(others) > 0 {
		return len(chosen) == 0
	}
	devices := l.Environments([]procinfo.Process{p})[0].Get(smi.VisibleDevices)
	return devices != j.devices
}
