package pystack

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// Reader opens processes, and remembers what it has learnt of their binaries. The zero Reader is ready to use.
type Reader struct {
	binaries sync.Map // of symbols, by binary
}

// Process is the handle of one process. Keep it for as long as the process is of interest: it
// remembers a refusal and a stuck read, so that neither is repeated. It takes one read at a time.
type Process struct {
	process procinfo.Process
	attach  func() (*attachment, error)
	busy    atomic.Bool
	closed  atomic.Bool

	// The rest belongs to whoever has set busy.
	attached *attachment
	err      error // why it is not attached
	samples  int
}

// attachment is an open address space with CPython in it.
type attachment struct {
	*interpreter
	io.Closer
	// isCurrent reports whether the process still runs in this address space. One that is opened
	// between vfork and exec is the parent's, and lives on.
	isCurrent func() bool
	// translate turns the ids that threads have in their container into ours.
	translate func([]Thread)
}

// Open returns a handle. It touches nothing before the first read.
func (r *Reader) Open(p procinfo.Process) *Process {
	return &Process{process: p, attach: func() (*attachment, error) { return r.attach(p) }}
}

// Close releases the process. It does not wait for a stuck read.
func (p *Process) Close() {
	p.closed.Store(true)
	if p.busy.CompareAndSwap(false, true) {
		p.detach()
	}
}

// Threads returns the whole stack of each thread, the main thread's first. Of a thread that is
// making calls faster than we read, it gives the outer calls, which lasted.
func (p *Process) Threads() ([]Thread, error) {
	answer := inTime([]*Process{p}, func(p *Process) ([]Thread, error) {
		p.review()
		threads, err := attempt(p, (*interpreter).threads)
		if len(threads) > 0 {
			p.attached.translate(threads)
			threads[0].ID = p.process.PID
		}
		return threads, err
	})[0]
	return answer.value, answer.err
}

// Sample is where a process's main thread was, or why that is not known.
type Sample struct {
	Stack Stack
	Err   error
}

// SampleMain reads the main thread of each process, as far out as the first frame that is enough,
// or to the end if that function is nil. It costs two small reads a frame and walks only once, so
// where calls last microseconds its frames can be from moments that far apart. Pass all the
// processes at once: they share a goroutine, which costs as much as a short walk.
//
// The function runs on that goroutine, perhaps after the deadline, so it must change nothing.
func SampleMain(processes []*Process, enough func(Frame) bool) []Sample {
	answers := inTime(processes, func(p *Process) (Stack, error) {
		// A process is most likely to become another program when it is new.
		const reviewEvery = 64
		p.samples++
		if p.samples&(p.samples-1) == 0 || p.samples%reviewEvery == 0 {
			p.review()
		}
		return attempt(p, func(in *interpreter) (Stack, error) { return in.mainStack(enough) })
	})
	samples := make([]Sample, len(answers))
	for i, answer := range answers {
		samples[i] = Sample{Stack: answer.value, Err: answer.err}
	}
	return samples
}

// attempt walks the interpreter, and follows the process if it has become another program.
func attempt[T any](p *Process, walk func(*interpreter) (T, error)) (none T, _ error) {
	for range 2 {
		if p.attached == nil && p.err == nil {
			p.attached, p.err = p.attach()
		}
		err := p.err
		result := none
		if err == nil {
			result, err = walk(p.attached.interpreter)
		}
		if !errors.Is(err, errReplaced) {
			return result, err
		}
		p.detach()
	}
	return none, ErrTorn
}

// review drops what may have gone out of date. A refusal stands for good.
func (p *Process) review() {
	if _, refused := errors.AsType[Refusal](p.err); refused {
		return
	}
	if p.attached == nil || !p.attached.isCurrent() {
		p.detach()
		return
	}
	p.attached.main = threadState{} // after a fork, the thread that forked becomes the main one
}

func (p *Process) detach() {
	if p.attached != nil {
		_ = p.attached.Close() // nothing was written
	}
	p.attached, p.err = nil, nil
}
