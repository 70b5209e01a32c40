package ledger

import (
	"slices"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// Table is every process that we can see, as a tree.
type Table struct {
	All      []procinfo.Process
	children map[int][]procinfo.Process
}

// Table reads the whole process table, the first time that it is needed.
func (l *Ledger) Table() *Table {
	l.tableOnce.Do(l.readTable)
	return l.table
}

func (l *Ledger) readTable() {
	l.table = &Table{children: map[int][]procinfo.Process{}}
	pids, err := l.host.PIDs()
	if err != nil {
		l.warnf("cannot list this machine's processes: %v", err)
	}
	for _, pid := range pids {
		if p, err := l.host.Lookup(pid); err == nil {
			l.table.All = append(l.table.All, p)
			l.table.children[p.Parent] = append(l.table.children[p.Parent], p)
		}
	}
}

// Has reports whether this very process was there when the table was read.
func (t *Table) Has(p procinfo.Process) bool {
	return slices.ContainsFunc(t.All, func(q procinfo.Process) bool { return q.PID == p.PID && q.Start == p.Start })
}

// Descendants returns what is below a PID, leaving out each branch whose top is pruned.
func (t *Table) Descendants(pid int, prune func(procinfo.Process) bool) (found []procinfo.Process) {
	seen := map[int]bool{pid: true} // stale parent ids can form a loop on Windows
	for queue := []int{pid}; len(queue) > 0; queue = queue[1:] {
		for _, child := range t.children[queue[0]] {
			if !seen[child.PID] && (prune == nil || !prune(child)) {
				seen[child.PID] = true
				found, queue = append(found, child), append(queue, child.PID)
			}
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
