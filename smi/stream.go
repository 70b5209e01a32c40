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
	// The reader may be stuck in a read when we give up on it, so it is fenced off, not joined.
	var (
		fence     sync.Mutex
		abandoned bool
		lastRow   = time.Now()
	)
	defer func() {
		fence.Lock()
		defer fence.Unlock()
		abandoned = true
	}()
	ended := make(chan error, 1)
	go func() {
		var said string
		lines := bufio.NewScanner(child.output)
		lines.Split(wholeLines)
		for lines.Scan() {
			if c.Debug != nil {
				c.debugf("| %s", lines.Text())
			}
			fence.Lock()
			isRow := !abandoned && handle(lines.Bytes())
			if isRow {
				lastRow, said = time.Now(), ""
			}
			fence.Unlock()
			if isRow {
				continue
			}
			// A card lost in mid-stream is no reason to give up the others' rows.
			if complaint := diagnose(lines.Text()); complaint != nil && complaint.Kind != CardLost {
				ended <- complaint
				return
			}
			said = cmp.Or(firstLine(lines.Text()), said)
		}
		_ = child.output.Close()
		<-child.done
		ended <- failure(child.code, said)
	}()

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
			fence.Lock()
			left := silence - time.Since(lastRow)
			fence.Unlock()
			if left <= 0 {
				child.stop(hungPatience)
				return &Error{NoAnswer, fmt.Sprintf("nvidia-smi did not answer for %v", silence)}
			}
			check = time.After(left)
		}
	}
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
