package ledger

import (
	"slices"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// Table is every process that we can see, as a tree.
type Table struct {
	All      []procinfo.Process
	byPID    map[int]procinfo.Process
	children map[int][]procinfo.Process
}

// Table reads the whole process table, the first time that it is needed.
func (l *Ledger) Table() *Table { return l.table() }

func (l *Ledger) readTable() *Table {
	t := &Table{byPID: map[int]procinfo.Process{}, children: map[int][]procinfo.Process{}}
	all, err := procinfo.All(l.host)
	if err != nil {
		l.warnf("cannot list this machine's processes: %v", err)
	}
	t.All = all
	for _, p := range all {
		t.byPID[p.PID] = p
		t.children[p.Parent] = append(t.children[p.Parent], p)
	}
	return t
}

// Living returns the process that had this PID when the table was read, unless it had exited.
func (t *Table) Living(pid int) (procinfo.Process, bool) {
	p, ok := t.byPID[pid]
	return p, ok && !p.Exited()
}

// Has reports whether this very process was there when the table was read.
func (t *Table) Has(p procinfo.Process) bool {
	found, ok := t.byPID[p.PID]
	return ok && found.Start == p.Start
}

// Above returns a process's parent, its parent and so on, as far as we can see.
func (t *Table) Above(p procinfo.Process) (line []procinfo.Process) {
	for {
		parent, ok := t.byPID[p.Parent]
		if !ok || slices.Contains(line, parent) { // stale parent ids can form a loop on Windows
			return line
		}
		line = append(line, parent)
		p = parent
	}
}

// Descendants returns what is below a PID, leaving out each branch whose top is pruned.
func (t *Table) Descendants(pid int, prune func(procinfo.Process) bool) (found []procinfo.Process) {
	seen := map[int]bool{pid: true}
	for queue := []int{pid}; len(queue) > 0; queue = queue[1:] {
		for _, child := range t.children[queue[0]] {
			if seen[child.PID] || prune != nil && prune(child) {
				continue
			}
			seen[child.PID] = true
			found = append(found, child)
			queue = append(queue, child.PID)
		}
	}
	return found
}

// Ancestors returns the PID, its parent and so on upwards, as far as we can see.
func Ancestors(host Host, pid int) (line []int) {
	for pid > 0 && !slices.Contains(line, pid) {
		line = append(line, pid)
		p, err := host.Lookup(pid)
		if err != nil {
			break
		}
		pid = p.Parent
	}
	return line
}
