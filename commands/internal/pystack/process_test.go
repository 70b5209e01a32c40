package pystack

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-toolbox/gpu/procinfo"
)

func sampleOne(p *Process, enough func(Frame) bool) (Stack, error) {
	sample := SampleMain([]*Process{p}, enough)[0]
	return sample.Stack, sample.Err
}

// gate is memory that answers only while it is open, as when a process is stuck in the driver.
type gate struct {
	io.ReaderAt
	open   chan struct{}
	closed atomic.Bool
}

func (g *gate) ReadAt(b []byte, at int64) (int, error) {
	<-g.open
	return g.ReaderAt.ReadAt(b, at)
}

func (g *gate) Close() error {
	g.closed.Store(true)
	return nil
}

func behindGate() (*Process, *gate) {
	g := &gate{ReaderAt: madeUpPython(), open: make(chan struct{})}
	return &Process{attach: func() (*attachment, error) {
		in, err := new(Reader).find(g, []mapping{{base: imageBase}})
		return &attachment{interpreter: in, Closer: g, isCurrent: func() bool { return true }, translate: func([]Thread) {}}, err
	}}, g
}

func TestAStuckProcessCostsOneDeadlineAndOneGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck, shut := behindGate()
		sound, passable := behindGate()
		close(passable.open)
		started, goroutines := time.Now(), runtime.NumGoroutine()
		for range 100 {
			samples := SampleMain([]*Process{sound, stuck, sound}, nil)
			if _, err := stuck.Threads(); !errors.Is(err, ErrStuck) || !errors.Is(samples[1].Err, ErrStuck) {
				t.Fatalf("the stuck process gave %v and %v", err, samples[1])
			}
			if !slices.Equal(samples[0].Stack, madeUpStack()) || !slices.Equal(samples[2].Stack, madeUpStack()) {
				t.Fatalf("its neighbours gave %v", samples)
			}
		}
		synctest.Wait()
		// Goroutines of earlier tests may still be ending, so fewer is no fault.
		if waited, leaked := time.Since(started), runtime.NumGoroutine()-goroutines; waited != deadline || leaked > 1 {
			t.Errorf("waited %v, and left %d goroutines", waited, leaked)
		}
		close(shut.open)
		synctest.Wait()
		if stack, err := sampleOne(stuck, nil); !slices.Equal(stack, madeUpStack()) {
			t.Errorf("once it answers, it gives %v, %v", stack, err)
		}
	})
}

func TestCloseDoesNotWaitForAStuckRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, shut := behindGate()
		_, _ = p.Threads()
		p.Close()
		close(shut.open)
		synctest.Wait()
		if _, err := p.Threads(); !errors.Is(err, procinfo.ErrGone) || !shut.closed.Load() {
			t.Errorf("a read gives %v, and the file is closed: %v", err, shut.closed.Load())
		}
	})
}

func TestARefusalIsNotRetried(t *testing.T) {
	asked := 0
	p := &Process{attach: func() (*attachment, error) {
		asked++
		return nil, Refusal{Yama: 1}
	}}
	for range 200 {
		_, mainErr := sampleOne(p, nil)
		_, allErr := p.Threads()
		if !errors.Is(mainErr, Refusal{Yama: 1}) || !errors.Is(allErr, Refusal{Yama: 1}) || asked != 1 {
			t.Fatalf("got %v and %v, having asked %d times", mainErr, allErr, asked)
		}
	}
}

func TestOnlyCallsThatLastedAreKept(t *testing.T) {
	main, step, load := Frame{File: "a.py", Line: 9, Function: "main"}, Frame{File: "a.py", Line: 5, Function: "step"}, Frame{File: "a.py", Line: 2, Function: "load"}
	later := Frame{File: "a.py", Line: 10, Function: "main"}
	for _, c := range []struct{ first, second, want Stack }{
		{Stack{step, main}, Stack{step, main}, Stack{step, main}},
		{Stack{step, main}, Stack{load, step, main}, Stack{step, main}},
		{Stack{step, main}, Stack{load, main}, Stack{main}},
		{Stack{step, main}, Stack{step, later}, Stack{later}},
		{Stack{step}, Stack{step, main}, Stack{}},
	} {
		if got := agreed(c.first, c.second); !slices.Equal(got, c.want) {
			t.Errorf("%v and %v gave %v, want %v", c.first, c.second, got, c.want)
		}
	}
}
