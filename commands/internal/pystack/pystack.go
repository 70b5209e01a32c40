// Package pystack reads the call stacks of a running CPython, 3.9 to 3.15, from outside.
//
// It opens the process's memory for reading only and never stops the process. It follows pointers
// to threads, frames and code, and to no variable. What it reads is trusted in nothing: the
// process changes it meanwhile, and may have put anything there.
package pystack

import (
	"errors"
	"fmt"

	"github.com/gpu-toolbox/gpu/smi"
)

// Frame is one call.
type Frame = smi.Frame

// Stack is a thread's calls, innermost first. Functions that are written in C have no frame.
type Stack []Frame

// Thread is a thread that the interpreter knows.
type Thread struct {
	// ID is the thread's id in our /proc. Before Python 3.11 only the main thread's is known, and
	// the others have 0.
	ID int
	// Stack is empty if the thread is in no Python code, or if it is Torn.
	Stack Stack
	Torn  bool
}

// Besides these, a read can fail with a [Refusal], a [VersionError] or [procinfo.ErrGone].
var (
	// ErrUnsupported is for all systems but Linux on amd64 and arm64.
	ErrUnsupported = errors.New("stacks cannot be read on this system")
	// ErrNotPython may pass, since a wrapper can still become Python.
	ErrNotPython = errors.New("it is not CPython")
	// ErrTorn means that what was read did not hold together. The next read may.
	ErrTorn = errors.New("its stack changed while it was read")
	// ErrStuck means that a read missed its deadline. Until that one ends, no other is started.
	ErrStuck = errors.New("its memory did not answer")
)

// Refusal means that the kernel does not let us read a process. It is asked only once, since it
// may log each refusal.
type Refusal struct {
	// Yama is kernel.yama.ptrace_scope, or 0 if that is not what refused.
	Yama int
}

func (r Refusal) Error() string {
	if r.Yama > 0 {
		return fmt.Sprintf("kernel.yama.ptrace_scope is %d, which closes its memory to us", r.Yama)
	}
	return "its memory is closed to us"
}

// VersionError is for a CPython whose structures we do not know.
type VersionError struct {
	Version string // such as "3.16" or "before 3.9"
}

func (e VersionError) Error() string {
	return "it is an unknown version of Python (" + e.Version + ")"
}
