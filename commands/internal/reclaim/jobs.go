package reclaim

import (
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/procinfo"
)

// HasSeveralJobs reports whether the targets are more than one job. A target's descendants are one
// job with it, and so are the ranks of one launcher: they have its process group, or else one command line.
func HasSeveralJobs(l *ledger.Ledger, targets []Action) bool {
	type job struct {
		pid     int
		command string
	}
	jobs := map[job]bool{}
	position := positions(targets)
	isTarget := func(p procinfo.Process) bool { _, ok := position[p.PID]; return ok }
	for _, a := range targets {
		parent, alive := l.Table().Living(a.Process.Parent)
		switch {
		case slices.ContainsFunc(l.Table().Above(a.Process), isTarget):
		case !alive, isShell(parent), l.Protected(l.Owner(parent)) != "":
			jobs[job{pid: a.PID}] = true
		case l.Host().Origin(a.Process).Group == a.PID:
			jobs[job{parent.PID, a.Command}] = true
		default:
			jobs[job{pid: parent.PID}] = true
		}
	}
	return len(jobs) > 1
}

func isShell(p procinfo.Process) bool {
	shells := []string{"sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "csh", "tcsh", "fish", "nu", "cmd.exe", "powershell.exe", "pwsh.exe"}
	return slices.Contains(shells, strings.ToLower(p.Name))
}

// isAtPrompt tells a shell that a person types at from one that runs a script or a loop.
func isAtPrompt(l *ledger.Ledger, p procinfo.Process) bool {
	if !isShell(p) {
		return false
	}
	if strings.HasSuffix(strings.ToLower(p.Name), ".exe") {
		return true // Windows gives nothing to tell them by
	}
	origin := l.Host().Origin(p)
	command := l.Owner(p).Command
	return !origin.Forked && isInteractive(command, origin.Terminal && origin.Group == p.PID)
}

// isInteractive reads a shell's command line.
func isInteractive(command string, onTerminal bool) bool {
	_, arguments, _ := strings.Cut(command, " ")
	for argument := range strings.FieldsSeq(arguments) {
		switch {
		case argument == "--init-file", argument == "--rcfile":
			return true
		case !strings.HasPrefix(argument, "-"):
			return false // a script, or the text of -c
		case !strings.HasPrefix(argument, "--") && strings.Contains(argument, "i"):
			return true
		}
	}
	return onTerminal
}
