package job

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gpu-toolbox/gpu/procinfo"
)

const (
	// killPatience is how long SIGKILL gets. A process that outlasts it is stuck in the kernel.
	killPatience = 5 * time.Second
	pollInterval = 100 * time.Millisecond
)

// Host is the machine's processes.
type Host interface {
	PIDs() ([]int, error)
	Lookup(pid int) (procinfo.Process, error)
	Origin(procinfo.Process) procinfo.Origin
	Signal(procinfo.Process, syscall.Signal) error
}

// identity tells a process from a later one with the same PID.
type identity struct {
	pid   int
	start uint64
}

func identify(p procinfo.Process) identity { return identity{p.PID, p.Start} }

// Tree is a job's processes: its first one, and all that descend from it. Once it has its root,
// it is safe for concurrent use.
type Tree struct {
	host Host
	mu   sync.Mutex // for members and listed
	// members holds those met so far, which stay the job's when their parent has gone.
	members map[identity]bool
	// began is the start of the first process. No older one can be the job's.
	began uint64
	// adopts means that the job's orphans become our children, and that only nvidia-smi does besides.
	adopts bool
	ours   []int        // the PIDs of children that are no orphans
	listed map[int]bool // the machine's PIDs at the last call of Newcomers
}

// NewTree returns a tree without any process.
func NewTree(host Host) *Tree {
	return &Tree{host: host, members: map[identity]bool{}}
}

// SetRoot makes a process and its descendants the job's.
func (t *Tree) SetRoot(p procinfo.Process) {
	t.members[identify(p)] = true
	t.began = p.Start
}

// AdoptOrphans keeps the processes of a job that is about to start within reach when their parent
// ends, where the system allows it. It does nothing if we have children already, as when a shell
// has replaced itself with us, since their orphans could not be told from the job's.
func (t *Tree) AdoptOrphans() {
	hasChildren := slices.ContainsFunc(visibleProcesses(t.host), func(p procinfo.Process) bool {
		return p.Parent == os.Getpid() && !p.Exited()
	})
	if !hasChildren {
		t.adopts = becomeSubreaper()
	}
}

// LeaveOut keeps children of our own from being taken for adopted orphans.
func (t *Tree) LeaveOut(pids []int) { t.ours = pids }

// Newcomers returns the job's processes that have appeared since the last call. It reads only the
// processes that are new to the machine, so it can be called often. That also keeps those which are
// not adopted known when their parent has ended.
func (t *Tree) Newcomers() (found []procinfo.Process) {
	pids, err := t.host.PIDs()
	if err != nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	listed := make(map[int]bool, len(pids))
	for _, pid := range pids {
		listed[pid] = true
		if t.listed[pid] {
			continue
		}
		if p, err := t.host.Lookup(pid); err == nil && t.has(p) {
			found = append(found, p)
		}
	}
	// One that is in neither list may have started a moment ago.
	maps.DeleteFunc(t.members, func(id identity, _ bool) bool { return t.listed[id.pid] && !listed[id.pid] })
	t.listed = listed
	return found
}

// Has reports whether a process is the job's.
func (t *Tree) Has(p procinfo.Process) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.has(p)
}

func (t *Tree) has(p procinfo.Process) bool {
	self := os.Getpid()
	var walked []int // stale parent ids can form a loop on Windows
	ancestor := p
	for ancestor.PID != self && ancestor.Start >= t.began && !slices.Contains(walked, ancestor.PID) {
		adopted := t.adopts && ancestor.Parent == self && !slices.Contains(t.ours, ancestor.PID)
		if adopted || t.members[identify(ancestor)] {
			t.members[identify(p)] = true
			return true
		}
		walked = append(walked, ancestor.PID)
		parent, err := t.host.Lookup(ancestor.Parent)
		if err != nil || parent.Start > ancestor.Start { // a younger one only has the parent's PID
			return false
		}
		ancestor = parent
	}
	return false
}

// Living returns the job's processes that have not exited.
func (t *Tree) Living() []procinfo.Process {
	return slices.DeleteFunc(visibleProcesses(t.host), func(p procinfo.Process) bool {
		return p.Exited() || !t.Has(p)
	})
}

// End sends SIGTERM to every process of the job, and SIGKILL to those that are there after the grace.
// A process that starts meanwhile may be saving the job's work, so it gets the rest of the grace.
//
// We must have no nvidia-smi running, which would be taken for an adopted orphan.
func (t *Tree) End(grace time.Duration) error {
	for _, turn := range t.turns() {
		_ = t.signal(turn, syscall.SIGTERM) // SIGKILL would fail in the same way, and is reported
		deadline := time.Now().Add(grace)
		for len(turn) > 0 && len(t.Living()) > 0 && time.Now().Before(deadline) {
			time.Sleep(pollInterval)
		}
	}

	deadline := time.Now().Add(killPatience)
	for {
		left := t.Living()
		if len(left) == 0 {
			return nil
		}
		killErr := t.signal(left, syscall.SIGKILL)
		if time.Now().After(deadline) {
			return survivorError(left, killErr)
		}
		time.Sleep(pollInterval)
	}
}

// turns puts a process second if both it and an ancestor handle SIGTERM. A launcher such as torchrun
// passes the signal on, and a rank that gets a second one may give up its checkpoint.
func (t *Tree) turns() (turns [2][]procinfo.Process) {
	living := t.Living()
	handlers := NewTree(t.host)
	handles := map[int]bool{}
	for _, p := range living {
		handles[p.PID] = t.host.Origin(p).HandlesTerm
		if handles[p.PID] {
			handlers.members[identify(p)] = true
		}
	}
	for _, p := range living {
		parent, err := t.host.Lookup(p.Parent)
		if err == nil && handles[p.PID] && handlers.Has(parent) {
			turns[1] = append(turns[1], p)
		} else {
			turns[0] = append(turns[0], p)
		}
	}
	return turns
}

// signal goes on after a failure, and returns the last.
func (t *Tree) signal(processes []procinfo.Process, sig syscall.Signal) (failure error) {
	for _, p := range processes {
		err := t.host.Signal(p, sig)
		if err != nil && !errors.Is(err, procinfo.ErrGone) {
			failure = err
		}
	}
	return failure
}

func survivorError(left []procinfo.Process, cause error) error {
	var pids []int
	for _, p := range left {
		pids = append(pids, p.PID)
	}
	if cause == nil {
		return fmt.Errorf("the job's processes %v are still there after SIGKILL, and may be stuck in the driver", pids)
	}
	return fmt.Errorf("cannot end the job's processes %v: %w", pids, cause)
}

func visibleProcesses(host Host) []procinfo.Process {
	processes, _ := procinfo.All(host) // without a list, there is nothing that could be signalled safely
	return processes
}
