// Package recorder writes live samples to logs, and summarises the same text as it goes.
package recorder

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// Recorder is the logs of one recording. It is for one goroutine at a time.
type Recorder struct {
	Name      string // with {gpu}, a file for each card
	IfTaken   IfTaken
	Recording smilog.Recording
	Warn      func(string)

	logs    []*log
	sampled bool
}

// log is one file and its summary. The summary is fed apart from the disk, so that the report is
// ready when the job ends, and is whole even if the disk filled up.
type log struct {
	file    *file
	gpu     smi.Optional[int] // unknown for a log of all the cards
	writer  *smilog.Writer
	feed    *io.PipeWriter
	summary chan summary.Log
	err     error // the latest failure of the disk
}

func (l *log) Write(tick []byte) (int, error) {
	if err := l.file.write(tick); err != nil {
		l.err = fmt.Errorf("cannot write the log: %w", err)
	}
	_, _ = l.feed.Write(tick) // it fails only if the summary has given up, which says why
	return len(tick), nil
}

// PerCard reports whether each card has a log of its own.
func (r *Recorder) PerCard() bool { return strings.Contains(r.Name, gpuPlaceholder) }

// Prepare finds out whether the logs can be written, before anything is started.
func (r *Recorder) Prepare() error {
	if r.PerCard() {
		return CheckFolder(r.Name)
	}
	return r.open(r.Name, smi.Optional[int]{})
}

func (r *Recorder) open(name string, gpu smi.Optional[int]) error {
	f, err := openFile(name, r.IfTaken)
	if err != nil {
		return err
	}
	if f.created && f.Name() != name {
		r.Warn(fmt.Sprintf("%s exists, so the log is %s", name, f.Name()))
	}
	r.logs = append(r.logs, &log{file: f, gpu: gpu})
	return nil
}

// Begin names the cards that will be recorded.
func (r *Recorder) Begin(cards []smi.Card) (err error) {
	for _, card := range cards {
		r.Recording.Driver, r.Recording.Cards = card.Driver, append(r.Recording.Cards, card.Identity())
		if r.PerCard() {
			err = errors.Join(err, r.open(strings.ReplaceAll(r.Name, gpuPlaceholder, strconv.Itoa(card.Index)), smi.Some(card.Index)))
		}
	}
	return err
}

func (r *Recorder) writerOf(l *log) *smilog.Writer {
	if l.writer != nil {
		return l.writer
	}
	recording := r.Recording
	for _, card := range r.Recording.Cards {
		if card.Index == l.gpu {
			recording.Cards = []smi.Identity{card}
		}
	}
	text, feed := io.Pipe()
	l.writer, l.feed, l.summary = smilog.NewWriter(l, recording), feed, make(chan summary.Log, 1)
	go func() {
		l.summary <- summary.Read(summary.Source{Name: l.file.Name(), Open: func() (io.ReadCloser, error) { return text, nil }}, smilog.Options{})
	}()
	return l.writer
}

// Write adds a tick. After an error it is still worth calling: the disk may have room again.
func (r *Recorder) Write(samples []smi.Sample) (err error) {
	r.sampled = true
	for _, l := range r.logs {
		own := samples
		if l.gpu.Known {
			own = nil
			for i := range samples {
				if samples[i].Index == l.gpu {
					own = samples[i : i+1]
				}
			}
		}
		writeErr := r.writerOf(l).Write(own)
		err = cmp.Or(err, writeErr, l.err)
	}
	return err
}

// Sampled reports whether there has been a tick.
func (r *Recorder) Sampled() bool { return r.sampled }

// Discard removes the files that were created for a recording that never began.
func (r *Recorder) Discard() {
	for _, l := range r.logs {
		if l.file.created {
			_ = l.file.Close()
			_ = os.Remove(l.file.Name())
		}
	}
}

// Result is a finished recording.
type Result struct {
	Files []string
	GPUs  []*summary.GPU
}

// End closes the logs with the job's exit status.
func (r *Recorder) End(exit smi.Optional[int]) (result Result, err error) {
	for _, l := range r.logs {
		endErr := r.writerOf(l).End(exit)
		err = cmp.Or(err, endErr, l.err, l.feed.Close())
		if l.file.File != os.Stdout {
			err = cmp.Or(err, l.file.Close())
		}
		result.Files, result.GPUs = append(result.Files, l.file.Name()), append(result.GPUs, (<-l.summary).GPUs...)
	}
	return result, err
}
