package procinfo

import (
	"strconv"
	"strings"
	"syscall"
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
)

// forkedFlag is the kernel's PF_FORKNOEXEC, which fork sets and exec clears.
const forkedFlag = 0x40

// splitStat cuts /proc/PID/stat at its last parenthesis, since the name may hold anything.
func splitStat(stat string) (name string, fields []string) {
	open := strings.IndexByte(stat, '(')
	shut := strings.LastIndexByte(stat, ')')
	if open < 0 || shut < open {
		return "", nil
	}
	return stat[open+1 : shut], strings.Fields(stat[shut+1:])
}

// statusValue returns the first value of a line of /proc/PID/status.
func statusValue(status, key string) string {
	_, rest, _ := strings.Cut(status, "\n"+key+":\t")
	line, _, _ := strings.Cut(rest, "\n")
	value, _, _ := strings.Cut(line, "\t")
	return value
}

func parseProcess(pid int, text, status string) (Process, bool) {
	stat, exists := parseTaskStat(text)
	uid, err := strconv.ParseUint(statusValue(status, "Uid"), 10, 32)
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

// parseOrigin takes the address of the stack as the image: exec chooses it at random, and fork keeps it.
func parseOrigin(stat string) Origin {
	_, fields := splitStat(stat)
	if len(fields) <= caughtSignalsField {
		return Origin{}
	}
	group, _ := strconv.Atoi(fields[groupField])
	session, _ := strconv.Atoi(fields[sessionField])
	flags, _ := strconv.ParseUint(fields[flagsField], 10, 64)
	stack, _ := strconv.ParseUint(fields[stackStartField], 10, 64)
	caught, _ := strconv.ParseUint(fields[caughtSignalsField], 10, 64)
	return Origin{
		Group:       group,
		Session:     session,
		Terminal:    fields[terminalField] != "0",
		Forked:      flags&forkedFlag != 0,
		Image:       stack,
		HandlesTerm: caught&(1<<(syscall.SIGTERM-1)) != 0,
	}
}
