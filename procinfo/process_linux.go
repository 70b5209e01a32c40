package procinfo

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func procPath(pid int, name string) string { return processDir(pid) + "/" + name }

func readProc(pid int, name string) (string, error) { return readKernelFile(procPath(pid, name)) }

// Self describes this process's view of the machine.
func (System) Self() Self {
	const initialNamespace = "pid:[4026531836]" // PROC_PID_INIT_INO, fixed in the kernel
	namespace, err := os.Readlink("/proc/self/ns/pid")
	return Self{
		PID:         os.Getpid(),
		UID:         uint32(os.Getuid()),
		Contained:   err == nil && namespace != initialNamespace,
		DeviceNodes: hasDeviceNodes(),
	}
}

// Lookup returns the process that has this PID now, or [ErrGone] or [ErrHidden].
// The id of a thread is no PID: see [System.ProcessOf].
//
// It reads /proc itself: gopsutil rounds start times to seconds, fails on IDs from 2^31, and
// takes a hidden process for a dead one.
func (System) Lookup(pid int) (Process, error) {
	p, leader, err := readTask(pid)
	if err == nil && leader != pid {
		return Process{}, ErrGone
	}
	return p, err
}

// ProcessOf is [System.Lookup] for an id that may be a thread's. It returns the thread's process.
func (s System) ProcessOf(id int) (Process, error) {
	p, leader, err := readTask(id)
	if err == nil && leader != id {
		return s.Lookup(leader)
	}
	return p, err
}

// readTask reads a process or a thread, since /proc answers for both. The leader is the PID of
// the process to which it belongs.
func readTask(id int) (p Process, leader int, err error) {
	if id <= 0 {
		return Process{}, 0, ErrGone
	}
	stat, statErr := readProc(id, "stat")
	status, statusErr := readProc(id, "status")
	p, ok := parseProcess(id, stat, status)
	leader, leaderErr := strconv.Atoi(valueOf(status, "Tgid:"))
	if ok && errors.Join(statErr, statusErr, leaderErr) == nil {
		return p, leader, nil
	}
	if err := syscall.Kill(id, 0); errors.Is(err, syscall.ESRCH) {
		return Process{}, 0, ErrGone
	}
	return Process{}, 0, ErrHidden
}

// Origin says how a process was started. It is zero for one that has gone.
func (System) Origin(p Process) Origin {
	text, _ := readProc(p.PID, "stat")
	stat, _ := parseTaskStat(text)
	return stat.origin
}

// Environment returns the NAME=value settings with which a process was started, or none if they
// are closed to us. Like [System.Describe], it can block.
func (System) Environment(p Process) []string {
	settings, _ := readProc(p.PID, "environ")
	return strings.FieldsFunc(settings, func(r rune) bool { return r == 0 })
}

// started uses the ticks that Lookup has read. gopsutil would read them again, and add them to
// a boot time that shifts.
func started(p Process) time.Time {
	if p.Start == 0 {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(p.Start)*clockTick - sinceBoot())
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
