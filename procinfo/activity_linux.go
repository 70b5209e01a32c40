package procinfo

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Activity returns [ErrGone] for a process that has exited, whether or not it has been reaped.
func (System) Activity(p Process) (Activity, error) {
	stat, exists := statOf(p)
	if !exists || stat.state == Zombie && stat.threads <= 1 {
		return Activity{}, ErrGone
	}
	a := Activity{Name: stat.name, Parent: stat.parent, State: stat.state, Origin: stat.origin, CPU: stat.cpu + stat.reaped}
	sizes, _ := readProc(p.PID, "statm")
	if pages := strings.Fields(sizes); len(pages) > 2 {
		a.Resident = wholeNumber(pages[1]) * int64(os.Getpagesize())
		a.Anonymous = a.Resident - wholeNumber(pages[2])*int64(os.Getpagesize())
	}
	return a, nil
}

// Traffic is not known for another user's process.
func (System) Traffic(p Process) (Traffic, bool) { return readTraffic(procPath(p.PID, "io")) }

// MainTraffic is the [Traffic] of a process's first thread alone.
func (System) MainTraffic(p Process) (Traffic, bool) {
	return readTraffic(threadDir(p.PID, p.PID) + "/io")
}

func readTraffic(path string) (Traffic, bool) {
	text, _ := readKernelFile(path)
	// What is read through a mapping shows only as reading from storage.
	read := max(wholeNumber(valueOf(text, "rchar:")), wholeNumber(valueOf(text, "read_bytes:")))
	return Traffic{Read: read, Written: wholeNumber(valueOf(text, "wchar:"))}, text != ""
}

// Naps counts how often a thread has gone to sleep.
func (System) Naps(p Process, thread int) int64 {
	status, _ := readKernelFile(threadDir(p.PID, thread) + "/status")
	return wholeNumber(valueOf(status, "voluntary_ctxt_switches:"))
}

// LaterNaps sums the naps of all threads but the first.
func (s System) LaterNaps(p Process) (naps int64) {
	tasks, _ := os.ReadDir(procPath(p.PID, "task"))
	for _, task := range tasks {
		if thread := int(wholeNumber(task.Name())); thread != p.PID {
			naps += s.Naps(p, thread)
		}
	}
	return naps
}

// Pauses reports whether a process's first thread sleeps for a set time or until a child exits, as opposed to
// waiting for a lock, a file or a device. It takes the same right as reading its memory.
func (System) Pauses(p Process) bool {
	text, _ := readProc(p.PID, "syscall")
	number, _, _ := strings.Cut(text, " ")
	// Before 3.11, Python sleeps in select.
	return slices.Contains([]int64{unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_PSELECT6}, wholeNumber(number))
}

// Sharing walks the process's page tables, which takes milliseconds for each GiB, and can block.
func (s System) Sharing(p Process) (Sharing, bool) {
	if status, _ := readProc(p.PID, "status"); valueOf(status, "RssShmem:") == "0 kB" && !s.Origin(p).Forked {
		return Sharing{}, true
	}
	text, _ := readProc(p.PID, "smaps_rollup")
	inherited := max(sizeOf(text, "Anonymous:")-sizeOf(text, "Private_Dirty:"), 0)
	return Sharing{Inherited: inherited, Segments: sizeOf(text, "Pss_Shmem:")}, text != ""
}

// WasKilled reports whether SIGKILL has been sent to a process. That is not known once it has been reaped.
func (System) WasKilled(p Process) (killed, known bool) {
	status, _ := readProc(p.PID, "status")
	if _, exists := statOf(p); !exists {
		return false, false
	}
	// The signal stays pending for the process as a whole until that is reaped.
	pending, _ := strconv.ParseUint(valueOf(status, "ShdPnd:"), 16, 64)
	return pending&(1<<(syscall.SIGKILL-1)) != 0, true
}

// AwaitExit returns at the moment at which a process exits, with its status as a shell would give it.
// The process need not be our child. Before Linux 6.15 the status is -1 if its parent was quicker to
// collect it. Exited is false if ctx ended first, or before Linux 5.3.
func (System) AwaitExit(ctx context.Context, p Process) (status int, exited bool) {
	fd, err := unix.PidfdOpen(p.PID, 0)
	if err != nil {
		return -1, false
	}
	_ = unix.SetNonblock(fd, true) // so that the wait takes no thread; if it fails, so does the wait
	file := os.NewFile(uintptr(fd), "pidfd")
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	raw, err := file.SyscallConn()
	if _, exists := statOf(p); !exists || err != nil {
		return -1, false
	}
	err = raw.Read(func(fd uintptr) bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		if ready > 0 {
			status = exitStatus(p, int(fd))
		}
		return ready > 0
	})
	return status, err == nil
}

func exitStatus(p Process, pidfd int) int {
	stat, exists := statOf(p)
	status := stat.exit
	if !exists {
		info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
		if unix.IoctlPidfdInfo(pidfd, &info) != nil || info.Mask&unix.PIDFD_INFO_EXIT == 0 {
			return -1
		}
		status = syscall.WaitStatus(info.Exit_code)
	}
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// StandardError returns a path that leads to what a process has as its stderr.
func (System) StandardError(pid int) string { return procPath(pid, "fd/2") }
