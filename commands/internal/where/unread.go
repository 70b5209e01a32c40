package where

import (
	"errors"
	"fmt"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/procinfo"
)

// Obstacle is why a process's stack is not known.
type Obstacle struct {
	Reason string `json:"reason"` // for programs
	Detail string `json:"detail"` // a clause that follows a colon
	Advice string `json:"advice"` // what would work, if anything would
}

// NotPython is the Reason of a process that runs another program.
const NotPython = "not_python"

// ErrForeign is for a PID that the driver lists, but that is of another PID namespace.
var ErrForeign = errors.New("it is outside this container, or the driver gives its PID on the host")

// Explain says why a process of this user could not be read, and what would work.
func Explain(err error, uid uint32, self procinfo.Self) Obstacle {
	if refusal, refused := errors.AsType[pystack.Refusal](err); refused {
		return explainRefusal(refusal, uid, self)
	}
	o := Obstacle{Reason: "failed", Detail: err.Error()}
	_, isUnknownVersion := errors.AsType[pystack.VersionError](err)
	switch {
	case isUnknownVersion:
		o.Reason, o.Advice = "unknown_version", "gpu reads CPython 3.9 to 3.15. Try py-spy."
	case errors.Is(err, pystack.ErrNotPython):
		o.Reason, o.Advice = NotPython, "A debugger such as gdb shows where other programs are."
	case errors.Is(err, pystack.ErrUnsupported):
		o.Reason, o.Advice = "unsupported_system", "gpu reads them on Linux, on amd64 and arm64. Try py-spy."
	case errors.Is(err, pystack.ErrStuck):
		o.Reason, o.Advice = "stuck", "It may be stuck in the driver or on a mount: see the kernel's log."
	case errors.Is(err, pystack.ErrTorn):
		o.Reason, o.Advice = "torn", "Try again."
	case errors.Is(err, errNoCode):
		o.Reason, o.Advice = "no_python_code", "Python is starting, ending or idle in another program. gdb shows the rest."
	case errors.Is(err, procinfo.ErrGone):
		o.Reason, o.Detail = "exited", "it has exited"
	case errors.Is(err, procinfo.ErrHidden):
		o.Reason, o.Detail, o.Advice = "hidden", "/proc hides it from you, as under hidepid or in a container", "Run gpu where as its user, or with sudo."
	case errors.Is(err, ErrForeign):
		o.Reason, o.Advice = "other_namespace", "Give --pid the PID that ps shows here, or run gpu where on the host."
	}
	return o
}

func explainRefusal(refusal pystack.Refusal, uid uint32, self procinfo.Self) Obstacle {
	const (
		descendantsOnly, never = 1, 3 // Yama's scopes
		inContainer            = "Run gpu where on the host with sudo, or start the container with --cap-add SYS_PTRACE."
	)
	privilege := "Run gpu where with sudo."
	if self.UID == 0 { // but without root's right to read other processes
		privilege = inContainer
	}
	yama := fmt.Sprintf("kernel.yama.ptrace_scope is %d", refusal.Yama)
	switch {
	case refusal.Yama == descendantsOnly:
		return Obstacle{"yama", yama + ", so only a job's ancestors may read it", privilege + " Without it, a job that is started under gpu record gets its stacks in the report if it hangs."}
	case refusal.Yama >= never:
		return Obstacle{"yama", yama + ", so nobody may read it", "Only a restart with a lower setting changes that."}
	case refusal.Yama > 0:
		return Obstacle{"yama", yama + ", so only root may read it", privilege}
	case self.UID == 0:
		return Obstacle{"refused", "root lacks the right to read it, as in a container", inContainer}
	case uid != self.UID:
		return Obstacle{"other_user", "it is another user's", "Run gpu where as that user, or with sudo."}
	}
	return Obstacle{"refused", "the kernel refuses, as it does across a container or a change of group", privilege}
}
