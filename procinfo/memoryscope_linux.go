package procinfo

import (
	"path"
	"strings"
)

// MemoryScope is where a process's memory is limited and where the kernel counts the processes that
// it kills for lack of it: the process's cgroup, or else the machine. Scopes can be compared.
type MemoryScope struct {
	root    string // empty, except in tests
	group   cgroup
	counter string // the file that has oom_kill
}

// MemoryScope returns false for a process that has gone.
func (System) MemoryScope(pid int) (MemoryScope, bool) { return readMemoryScope("", pid) }

func readMemoryScope(root string, pid int) (MemoryScope, bool) {
	files := kernelFiles{root: root}
	cgroups := files.read(procPath(pid, "cgroup"))
	s := MemoryScope{root: root, group: parseCgroup(cgroups, "memory"), counter: "/proc/vmstat"}
	// Under version 2, a group for which the controller is not turned on is counted with its parent.
	for _, g := range s.group.withAncestors() {
		if file := g.memoryFile("memory.oom_control", "memory.events"); strings.Contains(files.read(file), "oom_kill ") {
			s.counter = file
			break
		}
	}
	return s, cgroups != ""
}

func (g cgroup) memoryFile(inVersion1, inVersion2 string) string {
	if g.version1 {
		return path.Join(cgroupRoot, "memory", g.path, inVersion1)
	}
	return path.Join(cgroupRoot, g.path, inVersion2)
}

// Limit is the least bytes that the machine or any group around the process allows. Slurm sets it
// on the job's group, some levels above the process's own.
func (s MemoryScope) Limit() (int64, bool) {
	files := kernelFiles{root: s.root}
	limit := sizeOf(files.read("/proc/meminfo"), "MemTotal:")
	for _, g := range s.group.withAncestors() {
		if own := wholeNumber(files.read(g.memoryFile("memory.limit_in_bytes", "memory.max"))); own > 0 {
			limit = min(limit, own)
		}
	}
	return limit, limit > 0
}

// Kills counts the scope's processes that the kernel has killed for lack of memory, a neighbour's
// among them. It rises just before the victim gets SIGKILL.
func (s MemoryScope) Kills() (int64, bool) {
	files := kernelFiles{root: s.root}
	count := valueOf(files.read(s.counter), "oom_kill ")
	return wholeNumber(count), count != ""
}
