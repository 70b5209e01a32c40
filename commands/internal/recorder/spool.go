package recorder

import (
	"bytes"
	"sync"
	"time"
)

const (
	// spoolLimit is how much waits for a blocked or full disk: ten minutes of eight cards.
	spoolLimit = 2 << 20
	// blockedAfter is longer than a busy network file system usually takes over one write.
	blockedAfter = 10 * time.Second
	// closePatience is the longest that a disk may delay the report.
	closePatience = 2 * time.Second
)

// fileState is what has become of a log's file.
type fileState struct {
	err       error // the first failure to write
	blocked   bool
	missing   bool
	truncated bool
	empty     bool // the disk has taken nothing
}

// spool writes to a file from a goroutine of its own, so that the recording never waits for a disk.
type spool struct {
	file *file
	wake chan struct{}
	done chan struct{}

	mu        sync.Mutex
	waiting   []byte
	busySince time.Time // zero between writes
	state     fileState
}

func newSpool(f *file) *spool {
	s := &spool{file: f, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go s.run()
	return s
}

// add queues whole lines. When the spool is full it drops rows, but keeps the few # lines.
func (s *spool) add(lines []byte) {
	s.mu.Lock()
	if len(s.waiting) < spoolLimit || bytes.HasPrefix(lines, []byte("#")) {
		s.waiting = append(s.waiting, lines...)
	}
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *spool) run() {
	defer close(s.done)
	for range s.wake {
		s.flush()
	}
	err := s.file.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fail(err)
}

// flush leaves what the disk did not take for the next time, when there may be room again.
func (s *spool) flush() {
	s.mu.Lock()
	text := s.waiting
	s.busySince = time.Now()
	s.mu.Unlock()

	written, err := s.file.write(text)
	missing := s.file.missing()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = s.waiting[written:]
	s.busySince = time.Time{}
	s.state.missing = missing
	s.state.truncated = s.file.truncated
	s.state.empty = s.file.size == 0
	s.fail(err)
}

func (s *spool) fail(err error) {
	if s.state.err == nil {
		s.state.err = err
	}
}

func (s *spool) currentState() fileState {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.state
	state.blocked = !s.busySince.IsZero() && time.Since(s.busySince) > blockedAfter
	return state
}

// close asks for the rest to be written and the file to be closed.
func (s *spool) close() { close(s.wake) }

// finalState waits for a closed spool to finish. One that has not by the deadline is blocked.
func (s *spool) finalState(deadline time.Time) fileState {
	const least = 50 * time.Millisecond // for the other logs, when a blocked one has used up the time
	select {
	case <-s.done:
		return s.currentState()
	case <-time.After(max(time.Until(deadline), least)):
		state := s.currentState()
		state.blocked = true
		return state
	}
}
