package where

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// Job is where the processes of one job are.
type Job struct {
	Program string // chosen by the job: untrusted
	User    string
	GPUs    []int
	Groups  []Group
	Unread  []Unread
}

// Unread is the processes of one role that could not be read for one reason.
type Unread struct {
	Members []Member `json:"processes"`
	Obstacle
}

// Survey is one look at some jobs of a machine.
type Survey struct {
	Machine *Machine
	Open    func(procinfo.Process) Source
	// Resting watches some cards for about a second, and says of each whether it had nothing to
	// do, or spun all the time. It leaves out any other.
	Resting func(ctx context.Context, gpus []int) map[int]bool
	// Everyone asks for launchers, helpers and idle workers too.
	Everyone bool
}

// Run looks at the jobs, each given as its PIDs. One with a suspect comes first.
func (s Survey) Run(ctx context.Context, jobs [][]int) []Job {
	processes := s.Machine.Processes(slices.Concat(jobs...))
	var sources []Source
	for _, p := range processes {
		source := s.Open(s.Machine.living[p.PID])
		defer source.Close()
		sources = append(sources, source)
	}
	answer := make(chan map[int]bool)
	go func() { answer <- s.Resting(ctx, s.cardsOf(slices.Concat(jobs...))) }()
	sightings := Look(ctx, sources)
	resting := <-answer
	for i, p := range processes {
		processes[i].Sighting = sightings[i]
		if len(p.GPUs) == 1 {
			rests, known := resting[p.GPUs[0]]
			processes[i].Rests = smi.Optional[bool]{Value: rests, Known: known}
		}
	}

	var apart, others []Job
	for _, pids := range jobs {
		job := s.report(processes[:len(pids)])
		processes = processes[len(pids):]
		if _, found := Suspect(job.Groups); found {
			apart = append(apart, job)
		} else {
			others = append(others, job)
		}
	}
	return append(apart, others...)
}

func (s Survey) cardsOf(pids []int) (gpus []int) {
	for _, pid := range pids {
		gpus = append(gpus, s.Machine.gpus[pid]...)
	}
	slices.Sort(gpus)
	return slices.Compact(gpus)
}

func (s Survey) report(processes []Process) Job {
	m := s.Machine
	members := Members(processes)
	first := processes[max(0, slices.IndexFunc(members, func(m Member) bool { return m.Role == Main }))].PID
	uid := m.living[first].UID
	head := m.head(first)
	job := Job{
		Program: cmp.Or(words.Program(m.learnt[head].Command, m.living[head].Name), m.living[head].Name),
		User:    m.host.UserNames([]uint32{uid})[uid],
		Groups:  Groups(processes),
	}
	var pids []int
	for i, p := range processes {
		pids = append(pids, p.PID)
		// A job has many a shell and many a passing helper, which nobody asked about.
		isAside := errors.Is(p.Err, pystack.ErrNotPython) || errors.Is(p.Err, procinfo.ErrGone)
		if p.Err != nil && (members[i].Role == Main || s.Everyone && !isAside) {
			job.addUnread(members[i], Explain(p.Err, m.living[p.PID].UID, m.host.Self()))
		}
	}
	if len(job.Groups) == 0 && len(job.Unread) == 0 {
		members[0].Role = Main
		job.addUnread(members[0], Explain(processes[0].Err, uid, m.host.Self()))
	}
	job.GPUs = s.cardsOf(pids)
	if !s.Everyone {
		job.Groups = Telling(job.Groups, processes)
	}
	return job
}

func (j *Job) addUnread(member Member, o Obstacle) {
	at := slices.IndexFunc(j.Unread, func(u Unread) bool { return u.Obstacle == o && u.Members[0].Role == member.Role })
	if at < 0 {
		at = len(j.Unread)
		j.Unread = append(j.Unread, Unread{Obstacle: o})
	}
	j.Unread[at].Members = append(j.Unread[at].Members, member)
}

// Telling keeps what explains a job: its main processes, whatever else is on a card, and the workers
// for which a main process waits.
func Telling(groups []Group, processes []Process) (kept []Group) {
	job := family{}
	for _, p := range processes {
		job[p.PID] = p
	}
	waiting := job.where(func(p Process) bool { return PlaceOf(p.Stack).Call == DataLoader })
	for _, g := range groups {
		g.Members = slices.DeleteFunc(slices.Clone(g.Members), func(m Member) bool {
			isAwaited := m.Role == Worker && job.isUnder(job[m.PID], waiting, func(Process) bool { return true })
			return m.Role != Main && len(m.GPUs) == 0 && !isAwaited
		})
		if len(g.Members) > 0 {
			kept = append(kept, g)
		}
	}
	return kept
}
