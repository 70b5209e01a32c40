package procinfo

import (
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// SharesCards reports whether every card's file that p has open is the very same open file in
// other. They have then both inherited it, and p has opened no card itself. Where the kernel
// does not let us compare, as in Docker's default sandbox, the answer is no.
func (System) SharesCards(p, other Process) bool {
	const compareFiles = 0 // KCMP_FILE
	shares := false
	for file, err := range openFiles(p) {
		if err != nil {
			return false
		}
		if _, isCard, _ := parseDevice(file.path[max(0, strings.LastIndex(file.path, "/dev/")):]); !isCard {
			continue
		}
		fd := uintptr(file.descriptor)
		order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(p.PID), uintptr(other.PID), compareFiles, fd, fd, 0)
		if errno != 0 || order != 0 {
			return false
		}
		shares = true
	}
	return shares
}

// AtWork watches the processes for two seconds. It returns those that computed, read or wrote
// meanwhile, and those that wait for storage.
func (s System) AtWork(processes []Process) (working []Process) {
	const watch = 2 * time.Second // two turns of a loop that does something once a second
	before := make([]effort, len(processes))
	for i, p := range processes {
		before[i] = effortOf(p)
	}
	time.Sleep(watch)
	for i, p := range processes {
		if now, _ := s.Lookup(p.PID); now.State == Blocked || effortOf(p).isWorkSince(before[i]) {
			working = append(working, p)
		}
	}
	return working
}

// effort is what a process has done since it began.
type effort struct {
	cpu time.Duration
	Traffic
}

func effortOf(p Process) effort {
	traffic, _ := System{}.Traffic(p)
	return effort{cpuClock(p), traffic}
}

func (e effort) isWorkSince(earlier effort) bool {
	// A process that only wakes up now and then to poll takes a fraction of these. An idle
	// Go program reads its cgroup's limit every second.
	const leastCPU, leastRead = 10 * time.Millisecond, 1 << 10
	return e.cpu-earlier.cpu >= leastCPU || e.Read-earlier.Read >= leastRead || e.Written > earlier.Written
}

// cpuClock is the CPU time of all of a process's threads. /proc gives it only in hundredths of a second.
func cpuClock(p Process) time.Duration {
	const schedulerTime = 2 // CPUCLOCK_SCHED; the id is made as clock_getcpuclockid(3) makes it
	var spent unix.Timespec
	_ = unix.ClockGettime(int32(^p.PID<<3|schedulerTime), &spent) // one that has gone reads zero
	return time.Duration(spent.Nano())
}
