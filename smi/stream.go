package smi

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
)

// stream runs nvidia-smi until it fails or ctx ends, and passes each whole line to handle, which
// says whether it was a row. To go for as long as the silence without a row is a failure.
func (c *Client) stream(ctx context.Context, args []string, silence time.Duration, handle func(line []byte) bool) error {
	c.debugf("nvidia-smi %s: streaming", strings.Join(args, " "))
	child, err := c.start(args, true)
	if err != nil {
		return err
	}
	var patience time.Duration
	defer func() { child.stop(patience) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lines := make(chan []byte, waitingLines)
	go child.sendLines(ctx, lines)

	var lastWords string
	isOverdue := false
	timer := time.NewTimer(silence)
	for {
		select {
		case line, open := <-lines:
			if !open {
				return failure(child.code, lastWords)
			}
			c.debugf("| %s", line)
			if handle(line) {
				lastWords = ""
				isOverdue = false
				timer.Reset(silence)
				continue
			}
			// A card lost in mid-stream is no reason to give up the others' rows.
			if complaint := diagnose(string(line)); complaint != nil && complaint.Kind != CardLost {
				return complaint
			}
			lastWords = cmp.Or(firstLine(string(line)), lastWords)
		case <-timer.C:
			if isOverdue {
				patience = hungPatience
				return &Error{NoAnswer, fmt.Sprintf("nvidia-smi did not answer for %v", silence)}
			}
			// If it was we who were suspended, rows are waiting: let the reader get to them.
			isOverdue = true
			timer.Reset(10 * time.Millisecond)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// waitingLines lets a round of rows pass without a switch of goroutines for each.
const waitingLines = 16

// sendLines closes the channel once the child has ended. It drops a last line that has no end:
// nvidia-smi writes cell by cell and can stop in the middle of a number.
func (ch *child) sendLines(ctx context.Context, lines chan<- []byte) {
	output := bufio.NewReaderSize(ch.output, bufio.MaxScanTokenSize)
	for {
		line, err := output.ReadSlice('\n')
		if err != nil {
			break
		}
		select {
		case lines <- bytes.Clone(bytes.TrimRight(line, "\r\n")):
		case <-ctx.Done():
			return
		}
	}
	_ = ch.output.Close()
	<-ch.done
	close(lines)
}
