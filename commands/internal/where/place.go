// Package where turns the stacks of a job's processes into what people are told: the line of their
// own code at which each rank stands, which ranks stand together, and which one stands apart.
//
// [Look], [Machine] and [Survey] read the machine. The rest are pure functions.
package where

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// Place is where a thread is, as its user would put it.
type Place struct {
	// At is the innermost frame of the user's own code, or the innermost of all if there is none.
	At  pystack.Frame `json:"at"`
	Own bool          `json:"own_code"`
	// Call is the library call beneath it. It is empty where the line calls C directly, as in
	// loss.item() or time.sleep(), since such a call has no frame.
	Call string `json:"call,omitempty"`
	// Collective means that Call waits for other ranks.
	Collective bool `json:"collective"`
}

// DataLoader is the Call of a thread that asks PyTorch for its next batch.
const DataLoader = "DataLoader"

// String is such as "data.py:88 in fetch_shard, in socket.readinto". It is safe to print.
func (p Place) String() string {
	if p.Call == "" || p.Call == p.At.Function {
		return Short(p.At)
	}
	return Short(p.At) + ", in " + words.Clean(p.Call)
}

// Short is such as "data.py:88 in fetch_shard". It is safe to print.
func Short(f pystack.Frame) string {
	return words.Clean(fmt.Sprintf("%s:%d in %s", path.Base(f.File), f.Line, f.Function))
}

// PlaceOf finds the place of a stack, which may have been read only as far as [Enough]. That of an
// empty stack is zero.
func PlaceOf(stack pystack.Stack) (p Place) {
	stack = Trim(stack)
	if len(stack) == 0 {
		return p
	}
	p.At = stack[0]
	library := stack
	if own := slices.IndexFunc(stack, IsOwn); own >= 0 {
		p.At, p.Own = stack[own], true
		library = stack[:own]
	}
	if frame, found := outermost(library, isCollective); found {
		p.Call, p.Collective = frame.Function, true
	} else if _, found := outermost(library, isLoader); found {
		p.Call = DataLoader
	} else if p.Own {
		p.Call = callInto(library)
	}
	return p
}

// Enough reports whether the frames outside this one make no difference to a stack's place.
// It is for [pystack.SampleMain].
func Enough(f pystack.Frame) bool { return IsOwn(f) || startsChild(f) }

// Trim drops the frames of its parent, which a forked worker carries under its own.
func Trim(stack pystack.Stack) pystack.Stack {
	if at := slices.IndexFunc(stack, startsChild); at >= 0 {
		return stack[:at+1]
	}
	return stack
}

func startsChild(f pystack.Frame) bool {
	// Hugging Face's datasets uses multiprocess, a copy of multiprocessing.
	return f.Function == "_bootstrap" &&
		(strings.HasSuffix(f.File, "/multiprocessing/process.py") || strings.HasSuffix(f.File, "/multiprocess/process.py"))
}

// IsOwn reports whether a frame is of the user's own code: not installed, and not generated.
func IsOwn(f pystack.Frame) bool {
	if _, installed := installedPath(f.File); installed {
		return false
	}
	if name, hasNoFile := strings.CutPrefix(f.File, "<"); hasNoFile {
		return name == "stdin>" || strings.HasPrefix(name, "python-input-") || strings.HasPrefix(name, "ipython-input-")
	}
	folder, name := path.Split(f.File)
	isConsoleScript := f.Function == "<module>" && strings.HasSuffix(folder, "/bin/") && path.Ext(name) != ".py"
	isCompiled := strings.Contains(folder, "/torchinductor_") || strings.Contains(folder, "/torch_compile_cache/")
	return !isConsoleScript && !isCompiled
}

// installedPath returns a file's path within the packages or the standard library, if it is there.
func installedPath(file string) (string, bool) {
	for _, folder := range []string{"/site-packages/", "/dist-packages/", ".egg/"} {
		if at := strings.LastIndex(file, folder); at >= 0 {
			return file[at+len(folder):], true
		}
	}
	for _, folder := range []string{"/lib/python3", "/lib64/python3"} {
		_, rest, found := strings.Cut(file, folder)
		version, within, _ := strings.Cut(rest, "/")
		if found && strings.Trim(strings.TrimSuffix(version, ".zip"), ".0123456789t") == "" {
			return within, true
		}
	}
	return "", false
}

// isIn reports whether a frame is of an installed file whose path starts so.
func isIn(f pystack.Frame, prefixes ...string) bool {
	file, installed := installedPath(f.File)
	return installed && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(file, prefix) })
}

func outermost(stack pystack.Stack, matches func(pystack.Frame) bool) (pystack.Frame, bool) {
	for _, frame := range slices.Backward(stack) {
		if matches(frame) {
			return frame, true
		}
	}
	return pystack.Frame{}, false
}

// isCollective takes in the calls between two ranks and those that set up a group, which wait for
// others just as well. It leaves out backward, which may be waiting for them or for its own card,
// and the all_reduce of torch.distributed.checkpoint, which writes the files before it calls the real one.
func isCollective(f pystack.Frame) bool {
	if !isIn(f, "torch/distributed/", "deepspeed/comm/", "horovod/", "vllm/distributed/") || isIn(f, "torch/distributed/checkpoint/") {
		return false
	}
	return slices.ContainsFunc([]string{
		"all_reduce", "all_gather", "all_to_all", "allreduce", "allgather", "alltoall", "reduce", "gather", "scatter",
		"broadcast", "barrier", "monitored_barrier", "send", "recv", "init_process_group", "new_group",
	}, func(name string) bool { return f.Function == name || strings.HasPrefix(f.Function, name+"_") })
}

func isLoader(f pystack.Frame) bool {
	return f.Function == "__next__" && isIn(f, "torch/utils/data/dataloader.py")
}

// callInto names the outermost library function that has a name which people use.
func callInto(library pystack.Stack) string {
	if len(library) == 0 {
		return ""
	}
	called := library[len(library)-1]
	if strings.HasPrefix(called.File, "<frozen importlib") {
		return "import"
	}
	if public, found := outermost(library, isPublic); found {
		called = public
	}
	return strings.TrimPrefix(moduleOf(called.File)+"."+called.Function, ".")
}

func isPublic(f pystack.Frame) bool {
	name := f.Function
	isPrivate := strings.HasPrefix(name, "_") || strings.HasPrefix(name, "<")
	isDecorator := strings.HasPrefix(name, "inner") || strings.Contains(name, "wrap") || strings.HasPrefix(name, "decorat")
	return !isPrivate && !isDecorator
}

// moduleOf gives "torch.cuda" for torch/cuda/__init__.py, and "torch" for torch/_tensor.py.
func moduleOf(file string) string {
	if name, frozen := strings.CutPrefix(file, "<frozen "); frozen {
		return strings.TrimSuffix(name, ">")
	}
	file, _ = installedPath(file)
	parts := strings.Split(strings.TrimSuffix(file, ".py"), "/")
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return strings.HasPrefix(part, "_") }), ".")
}
