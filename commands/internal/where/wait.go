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
	return callsInto(stack, "tensorflow/", "nvidia/dali/")
}

// Polls reports a thread in a wait for another thread, process or rank. Such a wait may wake on a timer,
// as a DataLoader's does every five seconds.
func Polls(stack pystack.Stack) bool {
	waitsForThread := len(stack) > 0 && isIn(stack[0], "threading.py")
	return waitsForThread || PlaceOf(stack).Collective || AwaitsOthers(stack) || callsInto(stack, "subprocess.py")
}

// Defers reports a thread whose stack says nothing of its job's progress, since it waits for a thread or a
// child. Other ranks, and the workers of a DataLoader, are read in their own right.
func Defers(stack pystack.Stack) bool {
	place := PlaceOf(stack)
	return Polls(stack) && !place.Collective && place.Call != DataLoader
}

// InEventLoop reports a thread whose tasks are on no stack for as long as they wait.
func InEventLoop(stack pystack.Stack) bool { return callsInto(stack, "asyncio/", "uvloop/") }

// Leads reports a thread that runs its user's loop. A first thread may only have started that, as under Ray.
func Leads(stack pystack.Stack) bool {
	place := PlaceOf(stack)
	return place.Collective || place.Own && place.Call != "threading.join"
}

// Leading returns the position of the thread that stands for a process: the first if it [Leads], or else
// one in a collective, or else the oldest that leads.
func Leading(threads []pystack.Thread) int {
	if len(threads) == 0 || threads[0].Torn || Leads(threads[0].Stack) {
		return 0
	}
	if at := slices.IndexFunc(threads, func(t pystack.Thread) bool { return PlaceOf(t.Stack).Collective }); at >= 0 {
		return at
	}
	return max(slices.IndexFunc(threads, func(t pystack.Thread) bool { return Leads(t.Stack) }), 0)
}

func callsInto(stack pystack.Stack, libraries ...string) bool {
	return slices.ContainsFunc(library(stack), func(f pystack.Frame) bool { return isIn(f, libraries...) })
}
