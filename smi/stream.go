package smi

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"
)

// stream runs nvidia-smi until it fails or ctx ends, and passes each whole line to handle, which
// says whether it was a row. With a silence above zero, that long without a row is a failure.
func (c *Client) stream(ctx context.Context, args []string, silence time.Duration, handle func(line []byte) bool) error {
	c.debugf("nvidia-smi %s: streaming", strings.Join(args, " "))
	child, err := c.start(args, true)
	if err != nil {
		return err
	}
	rows := &rowHandler{handle: handle, lastRow: time.Now()}
	defer rows.abandon()
	ended := make(chan error, 1)
	go func() { ended <- c.readStream(child, rows) }()

	var check <-chan time.Time
	if silence > 0 {
		check = time.After(silence)
	}
	for {
		select {
		case err := <-ended:
			child.stop(0)
			return err
		case <-ctx.Done():
			child.stop(0)
			return ctx.Err()
		case <-check:
			// If it was we who were suspended, rows are waiting: let the reader get to them.
			time.Sleep(10 * time.Millisecond)
			left := silence - rows.sinceLastRow()
			if left <= 0 {
				child.stop(hungPatience)
				return &Error{NoAnswer, fmt.Sprintf("nvidia-smi did not answer for %v", silence)}
			}
			check = time.After(left)
		}
	}
}

// readStream returns why the stream ended.
func (c *Client) readStream(child *child, rows *rowHandler) error {
	var lastWords string
	lines := bufio.NewScanner(child.output)
	lines.Split(wholeLines)
	for lines.Scan() {
		if c.Debug != nil {
			c.debugf("| %s", lines.Text())
		}
		if rows.take(lines.Bytes()) {
			lastWords = ""
			continue
		}
		// A card lost in mid-stream is no reason to give up the others' rows.
		if complaint := diagnose(lines.Text()); complaint != nil && complaint.Kind != CardLost {
			return complaint
		}
		lastWords = cmp.Or(firstLine(lines.Text()), lastWords)
	}
	_ = child.output.Close()
	<-child.done
	return failure(child.code, lastWords)
}

// rowHandler guards a stream's handler. The reading goroutine may be stuck in a read when we give
// up on it, so it cannot be waited for. Instead, the handler is never called after abandon.
type rowHandler struct {
	mu        sync.Mutex
	handle    func(line []byte) bool
	abandoned bool
	lastRow   time.Time
}

func (h *rowHandler) take(line []byte) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.abandoned || !h.handle(line) {
		return false
	}
	h.lastRow = time.Now()
	return true
}

func (h *rowHandler) abandon() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.abandoned = true
}

func (h *rowHandler) sinceLastRow() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Since(h.lastRow)
}

// wholeLines drops a last line that has no end: nvidia-smi writes cell by cell and can stop in
// the middle of a number.
func wholeLines(data []byte, _ bool) (advance int, line []byte, err error) {
	end := bytes.IndexByte(data, '\n')
	if end < 0 {
		return 0, nil, nil
	}
	return end + 1, bytes.TrimSuffix(data[:end], []byte{'\r'}), nil
}
