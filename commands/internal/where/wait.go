package where

import (
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
)

// library returns the frames beneath the innermost of the user's own, or all if there is none.
func library(stack pystack.Stack) pystack.Stack {
	stack = Trim(stack)
	if own := slices.IndexFunc(stack, IsOwn); own >= 0 {
		return stack[:own]
	}
	return stack
}

// AwaitsOthers reports a thread that waits for another thread or process of its job: for what that
// sends it, or for it to start or end. A DataLoader does so only if it has workers.
func AwaitsOthers(stack pystack.Stack) bool {
	waits := []string{"get", "recv", "poll", "next", "result", "as_completed", "start", "join"}
	for i, f := range library(stack) {
		isIdleInPool := i == 0 && f.Function == "_worker"
		if isIn(f, "queue.py", "multiprocessing/", "multiprocess/", "concurrent/futures/") && (isIdleInPool || slices.Contains(waits, f.Function)) {
			return true
		}
	}
	return false
}

// UsesNativeLoader reports a thread that is in a library whose data is loaded by threads that run no Python.
func UsesNativeLoader(stack pystack.Stack) bool {
	return slices.ContainsFunc(library(stack), func(f pystack.Frame) bool { return isIn(f, "tensorflow/", "nvidia/dali/") })
}
