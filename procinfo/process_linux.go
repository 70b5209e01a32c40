package procinfo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// readProc makes four system calls where os.ReadFile, which tries to poll the file, makes ten.
func readProc(pid int, name string) (string, error) {
	fd, err := syscall.Open(procPath(pid, name), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer syscall.Close(fd)
	var (
		text   strings.Builder
		buffer [2048]byte
	)
	for {
		n, err := syscall.Read(fd, buffer[:])
		if n <= 0 {
			return text.String(), err
		}
		text.Write(buffer[:n])
	}
}

// Self describes this process's view of the machine.
func (System) Self() Self {
	const initialNamespace = "pid:[4026531836]" // PROC_PID_INIT_INO, fixed in the kernel
	namespace, err := os.Readlink("/proc/self/ns/pid")
	self := Self{PID: os.Getpid(), UID: uint32(os.Getuid()), Contained: err == nil && namespace != initialNamespace}
	devices, _ := os.ReadDir("/dev")
	self.DeviceNodes = slices.ContainsFunc(devices, func(e fs.DirEntry) bool {
		_, _, ok := parseDevice("/dev/" + e.Name())
		return ok
	})
	return self
}

// Lookup returns the process that has this PID now, or [ErrGone] or [ErrHidden].
//
// It reads /proc itself: gopsutil rounds start times to seconds, fails on IDs from 2^31, and
// takes a hidden process for a dead one.
func (System) Lookup(pid int) (Process, error) {
	if pid <= 0 {
		return Process{}, ErrGone
	}
	stat, statErr := readProc(pid, "stat")
	status, statusErr := readProc(pid, "status")
	if statErr == nil && statusErr == nil {
		if p, ok := parseProcess(pid, stat, status); ok && isThread(pid, status) {
			return Process{}, ErrGone
		} else if ok {
			return p, nil
		}
	}
	if err := syscall.Kill(pid, 0); errors.Is(err, syscall.ESRCH) {
		return Process{}, ErrGone
	}
	return Process{}, ErrHidden
}

// isThread matters because /proc answers for a thread's id too, and a signal to that id would
// reach the whole of a process that nobody listed.
func isThread(pid int, status string) bool {
	return !strings.Contains(status, "\nTgid:\t"+strconv.Itoa(pid)+"\n")
}

// parseProcess reads /proc/PID/stat from its last parenthesis, since the name may hold anything.
func parseProcess(pid int, stat, status string) (Process, bool) {
	open, shut := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	_, uids, found := strings.Cut(status, "\nUid:\t")
	if open < 0 || shut < open || !found {
		return Process{}, false
	}
	fields := strings.Fields(stat[shut+1:])
	if len(fields) < 20 {
		return Process{}, false
	}
	realUID, _, _ := strings.Cut(uids, "\t")
	uid, uidErr := strconv.ParseUint(realUID, 10, 32)
	parent, parentErr := strconv.Atoi(fields[1])
	threads, threadsErr := strconv.Atoi(fields[17])
	start, startErr := strconv.ParseUint(fields[19], 10, 64)
	p := Process{PID: pid, Start: start, Parent: parent, UID: uint32(uid), Name: stat[open+1 : shut], Threads: threads}
	switch fields[0] {
	case "R":
		p.State = Running
	case "D":
		p.State = Blocked
	case "T", "t":
		p.State = Stopped
	case "Z", "X":
		p.State = Zombie
	default:
		p.State = Sleeping
	}
	return p, errors.Join(uidErr, parentErr, threadsErr, startErr) == nil
}

// started uses the ticks that Lookup has read. gopsutil would read them again, and add them to
// a boot time that shifts.
func started(p Process) time.Time {
	const tick = time.Second / 100 // USER_HZ, the same wherever Go runs
	var uptime unix.Timespec
	if p.Start == 0 || unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(p.Start)*tick - time.Duration(uptime.Nano()))
}

func scopeOf(p Process) Scope {
	cgroups, _ := readProc(p.PID, "cgroup")
	return parseScope(cgroups)
}

func waitChannel(p Process) string {
	if p.State != Blocked {
		return ""
	}
	channel, _ := readProc(p.PID, "wchan")
	return strings.TrimPrefix(channel, "0")
}

// PSS returns the process's memory in bytes, with each shared page divided among its sharers.
// Another user's takes root to read.
func (System) PSS(p Process) (int64, bool) {
	maps, err := handle(p.PID).MemoryMapsWithContext(readContext(), true)
	if err != nil || len(*maps) == 0 {
		return 0, false
	}
	return int64((*maps)[0].Pss) << 10, true
}

// Devices lists the NVIDIA device files that the process has open. Another user's are [ErrHidden].
// A process with no open file at all is taken to be exiting: [ErrGone].
func (System) Devices(p Process) (Devices, error) { return findDevices(p, false) }

// HoldsDevice is the Any of [System.Devices]. It stops at the first, of the dozens that CUDA opens.
func (System) HoldsDevice(p Process) (bool, error) {
	held, err := findDevices(p, true)
	return held.Any, err
}

func findDevices(p Process, firstOnly bool) (Devices, error) {
	folders := []string{procPath(p.PID, "fd")}
	if p.State == Zombie { // its own table is empty, but its living threads still have one
		threads, _ := os.ReadDir(procPath(p.PID, "task"))
		for _, thread := range threads {
			folders = append(folders, procPath(p.PID, "task/"+thread.Name()+"/fd"))
		}
	}
	var (
		held  Devices
		files int
		err   error
	)
	for _, folder := range folders {
		var entries []fs.DirEntry
		entries, err = os.ReadDir(folder)
		files += len(entries)
		for _, entry := range entries {
			// The link's text is enough. A stat would follow it, and hang on a dead mount.
			target, linkErr := os.Readlink(folder + "/" + entry.Name())
			if errors.Is(linkErr, fs.ErrPermission) {
				return held, ErrHidden
			}
			minor, isCard, ok := parseDevice(target)
			if held.Any = held.Any || ok; ok && firstOnly {
				return held, nil
			}
			if isCard && !slices.Contains(held.Minors, minor) {
				held.Minors = append(held.Minors, minor)
			}
		}
	}
	switch {
	case held.Any || err == nil && files > 0:
		return held, nil
	case errors.Is(err, fs.ErrPermission):
		return held, ErrHidden
	}
	return held, ErrGone
}

func parseDevice(path string) (minor int, isCard, ok bool) {
	path = strings.TrimSuffix(path, " (deleted)")
	name, ok := strings.CutPrefix(path, "/dev/nvidia")
	if n, err := strconv.ParseUint(name, 10, 16); ok && err == nil {
		return int(n), true, true
	}
	// In a chroot the path has a prefix. Only this one name is too odd to be somebody's own file.
	return 0, false, ok && strings.HasPrefix(name, "-") || strings.HasSuffix(path, "/dev/nvidiactl")
}

// checkSignalling refuses where /proc shows the processes of one PID namespace while signals
// would go to those of another.
func checkSignalling() error {
	if root := os.Getenv("HOST_PROC"); root != "" && root != "/proc" {
		return fmt.Errorf("HOST_PROC is set to %s, whose processes need not be the ones a signal would reach", root)
	}
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc belongs to another PID namespace")
	}
	return nil
}

func resume(p *os.Process) { _ = p.Signal(syscall.SIGCONT) }
