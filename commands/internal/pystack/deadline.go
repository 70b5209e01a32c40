package pystack

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// deadline is how long reads may take. One needs well under a millisecond, but waits for as long as
// the process keeps its memory map locked, as one that is stuck in the driver can.
const deadline = time.Second

type answer[T any] struct {
	value T
	err   error
}

// inTime reads the processes in turn. At the deadline it leaves its goroutine behind with the
// process that holds it up, and goes on to the rest with another.
func inTime[T any](processes []*Process, read func(*Process) (T, error)) (answers []answer[T]) {
	for len(answers) < len(processes) {
		answers = append(answers, untilLate(slices.Clone(processes[len(answers):]), read)...)
	}
	return answers
}

func untilLate[T any](processes []*Process, read func(*Process) (T, error)) []answer[T] {
	var late atomic.Bool
	ready := make(chan answer[T], len(processes))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for i := 0; i < len(processes) && !late.Load(); i++ {
			ready <- alone(processes[i], read)
		}
	}()
	timer := time.NewTimer(deadline)
	defer timer.Stop()
	select {
	case <-done:
	case <-timer.C:
		late.Store(true)
	}
	answers := make([]answer[T], len(ready))
	for i := range answers {
		answers[i] = <-ready
	}
	if len(answers) < len(processes) {
		answers = append(answers, answer[T]{err: ErrStuck})
	}
	return answers
}

// alone reads a process unless an earlier read still has it, so that it holds up one goroutine at most.
func alone[T any](p *Process, read func(*Process) (T, error)) answer[T] {
	if p.closed.Load() {
		return answer[T]{err: procinfo.ErrGone}
	}
	if !p.busy.CompareAndSwap(false, true) {
		return answer[T]{err: ErrStuck}
	}
	value, err := read(p)
	p.busy.Store(false)
	if p.closed.Load() {
		p.Close()
	}
	return answer[T]{value, err}
}
