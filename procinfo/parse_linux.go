package procinfo

import (
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The places of the fields of /proc/PID/stat, counted from the one after the name. See proc_pid_stat(5).
const (
	stateField           = 0
	parentField          = 1
	groupField           = 2
	sessionField         = 3
	terminalField        = 4
	flagsField           = 6
	userTimeField        = 11
	kernelTimeField      = 12
	childUserTimeField   = 13
	childKernelTimeField = 14
	threadsField         = 17
	startField           = 19
	stackStartField      = 25
	caughtSignalsField   = 31
	exitField            = 49
)

// forkedFlag is the kernel's PF_FORKNOEXEC, which fork sets and exec clears.
const forkedFlag = 0x40

// taskStat is the stat file of a process or a thread.
type taskStat struct {
	name    string
	state   State
	parent  int
	threads int
	cpu     time.Duration
	reaped  time.Duration // the CPU time of the children that it has waited for
	started time.Duration // since boot
	origin  Origin
	exit    syscall.WaitStatus // set from when it begins to exit
}

// start is [Process.Start].
func (s taskStat) start() uint64 { return uint64(s.started / clockTick) }

// parseTaskStat cuts the text at its last parenthesis, since the name may hold anything.
func parseTaskStat(text string) (taskStat, bool) {
	open, shut := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[shut+1:])
	if open < 0 || shut < open || len(fields) <= startField {
		return taskStat{}, false
	}
	number := func(field int) int64 {
		if field >= len(fields) {
			return 0
		}
		return wholeNumber(fields[field])
	}
	return taskStat{
		name:    strings.Clone(text[open+1 : shut]), // so that thousands of threads do not keep their whole files
		state:   parseState(fields[stateField]),
		parent:  int(number(parentField)),
		threads: int(number(threadsField)),
		cpu:     ticks(fields[userTimeField]) + ticks(fields[kernelTimeField]),
		reaped:  ticks(fields[childUserTimeField]) + ticks(fields[childKernelTimeField]),
		started: ticks(fields[startField]),
		origin: Origin{
			Group:       int(number(groupField)),
			Session:     int(number(sessionField)),
			Terminal:    number(terminalField) != 0,
			Forked:      number(flagsField)&forkedFlag != 0,
			Image:       uint64(number(stackStartField)), // exec chooses the stack's address at random, and fork keeps it
			HandlesTerm: number(caughtSignalsField)&(1<<(syscall.SIGTERM-1)) != 0,
		},
		exit: syscall.WaitStatus(number(exitField)),
	}, true
}

// statOf reports false for a process that has been reaped, whether or not another has got its PID.
func statOf(p Process) (taskStat, bool) {
	text, _ := readProc(p.PID, "stat")
	stat, exists := parseTaskStat(text)
	return stat, exists && stat.start() == p.Start
}

func parseProcess(pid int, text, status string) (Process, bool) {
	stat, exists := parseTaskStat(text)
	realUID, _, _ := strings.Cut(valueOf(status, "Uid:"), "\t")
	uid, err := strconv.ParseUint(realUID, 10, 32)
	p := Process{PID: pid, Start: stat.start(), Parent: stat.parent, UID: uint32(uid), Name: stat.name, State: stat.state, Threads: stat.threads}
	return p, exists && err == nil
}

func parseState(letter string) State {
	switch letter {
	case "R":
		return Running
	case "D":
		return Blocked
	case "T", "t":
		return Stopped
	case "Z", "X":
		return Zombie
	}
	return Sleeping
}
