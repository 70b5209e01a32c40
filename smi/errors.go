package smi

import (
	"errors"
	"fmt"
	"strings"
)

// ErrorKind is why nvidia-smi gave no answer.
type ErrorKind int

// The kinds of [Error].
const (
	Failed ErrorKind = iota // for a reason not listed here
	NotInstalled
	NoDriver
	VersionMismatch
	NoPermission
	NoGPUs
	NoAnswer
	CardLost
	UnknownField
	Unsupported // this driver or card does not have what was asked for
)

// Error is a failure of nvidia-smi.
type Error struct {
	Kind    ErrorKind
	Message string
}

func (e *Error) Error() string { return e.Message }

// Hint says what to try.
func (e *Error) Hint() string {
	switch e.Kind {
	case NotInstalled:
		return "install the NVIDIA driver, or name the program with --nvidia-smi; in a container, start it with --gpus all; on a Jetson, use tegrastats"
	case NoDriver:
		return "check `lsmod | grep nvidia` and `dmesg`; on a cluster, move from the login node to a GPU node"
	case VersionMismatch:
		return "the driver was upgraded while the old one is loaded: reboot, or reload the nvidia kernel modules"
	case NoPermission:
		return "check that you can read and write /dev/nvidia*; you may need to be in the video group"
	case NoGPUs:
		return "under Slurm, ask for one with --gres=gpu:1; in a container, start it with --gpus all"
	case NoAnswer:
		return "a busy node can be slow, so try a longer --timeout; if nvidia-smi hangs too, look for Xid errors in `dmesg`"
	case CardLost:
		return "look for Xid errors in `dmesg`; a lost card needs a reset or a reboot"
	case UnknownField:
		return "`nvidia-smi --help-query-gpu` lists this driver's fields"
	}
	return "run again with --debug to see what nvidia-smi printed"
}

// IsKind reports whether err is an [Error] of that kind.
func IsKind(err error, kind ErrorKind) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Kind == kind
}

const refusedByCard = "Not supported on" // dmon's words

// diagnose recognises nvidia-smi's complaints, which arrive on stdout and sometimes with exit 0.
// It looks at the start of a line only, so it must not be given lines that hold process names.
func diagnose(line string) *Error {
	line = strings.TrimSpace(line)
	starts := func(prefix string) bool { return strings.HasPrefix(line, prefix) }
	has := func(part string) bool { return strings.Contains(line, part) }
	switch {
	case starts("NVIDIA-SMI has failed") && has("administrator"), starts("No devices") && has("readable"),
		starts("Failed to initialize NVML") && (has("Permissions") || has("blocked")):
		return &Error{NoPermission, "no permission to use the NVIDIA driver"}
	case starts("NVIDIA-SMI has failed"), starts("Failed to initialize NVML: Driver Not Loaded"):
		return &Error{NoDriver, "the NVIDIA driver is not loaded"}
	case starts("NVIDIA-SMI couldn't find"):
		return &Error{NotInstalled, "nvidia-smi cannot find the driver's library, libnvidia-ml"}
	case starts("Failed to initialize NVML") && has("mismatch"):
		return &Error{VersionMismatch, "version mismatch between the loaded NVIDIA driver and its library"}
	case starts("No devices"):
		return &Error{NoGPUs, "no GPUs were found"}
	case starts("Unable to determine the"):
		return &Error{CardLost, "a GPU does not answer: " + line}
	case starts(`Field "`):
		field, _, _ := strings.Cut(line[len(`Field "`):], `"`)
		return &Error{UnknownField, fmt.Sprintf("nvidia-smi has no field %q", field)}
	case starts("Option "), starts("ERROR: Option"), starts("Usage:"), starts(refusedByCard), starts("Metric value"):
		return &Error{Unsupported, "nvidia-smi refused the request: " + line}
	case starts("Failed to initialize NVML"):
		return &Error{Failed, "nvidia-smi could not start: " + line}
	}
	return nil
}

func firstLine(out string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(out), "\n")
	const longest = 200
	return strings.TrimSpace(line[:min(len(line), longest)])
}

func exited(code int, said string) *Error {
	message := fmt.Sprintf("nvidia-smi ended with exit status %d", code)
	if code < 0 || code == 0 && said == "" { // it catches SIGTERM, and then exits 0
		message = "nvidia-smi was ended by a signal"
	}
	if said != "" {
		message += ": " + said
	}
	return &Error{Failed, message}
}

func unreadable(out string) *Error {
	return &Error{Failed, fmt.Sprintf("cannot read nvidia-smi's answer, which begins %q", firstLine(out))}
}
