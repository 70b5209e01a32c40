package ranks

import (
	"cmp"
	"os"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// process is one of the job's.
type process struct {
	procinfo.Process
	activity procinfo.Activity
	launch   where.Launch
	gpus     []int // which it keeps when it leaves them, as it does to exit
	member   where.Member

	python     *pystack.Process
	reads      int
	stack      pystack.Stack
	stackErr   error
	waits      bool      // its main thread does, so its other threads and its children speak for it
	inScriptAt time.Time // when it was last seen not to have begun its exit

	effort effort

	inherited int64 // see [procinfo.Sharing]

	exits chan exit // nil unless its exit is awaited
	exit  *exit     // nil while it lives
}

func (w *Watch) add(found procinfo.Process) *process {
	p := &process{Process: found, python: w.reader.Open(found)}
	w.processes = append(w.processes, p)
	w.recast = true
	return p
}

// takeCensus brings the list of processes up to date.
func (w *Watch) takeCensus() {
	w.addNewcomers()
	w.processes = slices.DeleteFunc(w.processes, func(p *process) bool { return !w.refresh(p) })
	w.placeOnCards()
}

func (w *Watch) addNewcomers() {
	for _, found := range w.tree.Newcomers() {
		if found.PID != w.root.PID {
			w.add(found)
		}
	}
}

// refresh reports whether a process is still to be followed.
func (w *Watch) refresh(p *process) bool {
	now, err := w.system.Activity(p.Process)
	if err != nil {
		p.settleExit()
	}
	if err != nil || p != w.root && w.isMonitor(p, now) {
		p.python.Close()
		w.recast = true
		return false
	}
	before := p.activity
	p.activity = now
	w.recast = w.recast || p.Name != now.Name || p.Parent != now.Parent
	p.Name = now.Name
	p.Parent = now.Parent
	// One that is exiting has no image, and stays what it was.
	if before.Name == "" || now.Image != 0 && now.Image != before.Image || now.Forked != before.Forked {
		w.meet(p)
	}
	return true
}

// isMonitor reports an nvidia-smi, which writes whatever the job does. Ours, under any name, look like
// adopted orphans, but lead a process group and no session.
func (w *Watch) isMonitor(p *process, now procinfo.Activity) bool {
	if now.Name == "nvidia-smi" {
		return true
	}
	if w.isOnlooker || now.Group == p.activity.Group || now.Group == now.Session || now.Group == w.root.PID {
		return false
	}
	leader, err := w.system.Lookup(now.Group)
	return err == nil && leader.Parent == os.Getpid()
}

// meet takes a process that is new, or has become another program.
func (w *Watch) meet(p *process) {
	p.python.Close()
	p.python = w.reader.Open(p.Process)
	p.reads = 0
	p.stack = nil
	p.stackErr = nil
	p.inherited = 0
	w.recast = true
	if p.activity.Forked {
		p.inherited = p.activity.Anonymous
		if parent := w.find(p.Parent); parent != nil {
			p.inherited = min(p.inherited, parent.activity.Anonymous)
		}
		return
	}
	go func(of procinfo.Process) {
		launch := where.ReadLaunch(w.system, of)
		w.mu.Lock()
		defer w.mu.Unlock()
		p.launch = launch
		w.recast = true
	}(p.Process)
}

func (w *Watch) find(pid int) *process {
	if at := slices.IndexFunc(w.processes, func(p *process) bool { return p.PID == pid }); at >= 0 {
		return w.processes[at]
	}
	return nil
}

func (w *Watch) placeOnCards() {
	for _, p := range w.processes {
		if gpus := w.cards.Of[p.PID]; len(gpus) > 0 && !slices.Equal(gpus, p.gpus) {
			p.gpus = gpus
			w.recast = true
		}
	}
}

// castRoles finds out which processes are the main ones, if anything has changed.
func (w *Watch) castRoles() {
	if !w.recast {
		return
	}
	w.recast = false
	described := make([]where.Process, len(w.processes))
	for i, p := range w.processes {
		described[i] = where.Process{
			PID:      p.PID,
			Parent:   p.Parent,
			Name:     p.Name,
			GPUs:     p.gpus,
			Launch:   p.launch,
			Forked:   p.activity.Forked,
			Sighting: where.Sighting{Stack: p.stack, Err: p.stackErr},
		}
	}
	members := where.Members(described)
	for i, p := range w.processes {
		// A rank shows less and less of itself as it exits. It stays one, unless it was only a wrapper.
		wraps := func(child *process) bool {
			return child.Parent == p.PID && members[slices.Index(w.processes, child)].Role == where.Main
		}
		if !w.isRank(p) || members[i].Role == where.Main || members[i].Role == where.Launcher || slices.ContainsFunc(w.processes, wraps) {
			p.member = members[i]
		}
	}
	if !w.isOnlooker {
		w.enrolRanks()
	}
}

func (w *Watch) those(keep func(*process) bool) (kept []*process) {
	for _, p := range w.processes {
		if keep(p) {
			kept = append(kept, p)
		}
	}
	return kept
}

func (p *process) isMain() bool { return p.member.Role == where.Main }

// mains are the ranks, or the job's one process.
func (w *Watch) mains() []*process { return w.those((*process).isMain) }

// isLaunched reports a rank that has its number from a launcher within the job.
func (w *Watch) isLaunched(p *process) bool { return p.member.Rank.Known && p.launch.Settings != w.own }

// mainOf returns the main process that is or has started p, if there is one.
func (w *Watch) mainOf(p *process) *process {
	for range w.processes { // which bounds a loop of stale parents
		if p == nil || p.isMain() {
			return p
		}
		p = w.find(p.Parent)
	}
	return nil
}

// logged describes a process for the log.
func (p *process) logged() smilog.Process {
	return smilog.Process{PID: p.PID, Rank: p.member.Rank, Role: string(cmp.Or(p.member.Role, where.Helper)), GPUs: p.gpus}
}

func (p *process) program() string { return words.Program(p.launch.Command, p.Name) }
