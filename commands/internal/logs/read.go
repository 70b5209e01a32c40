package logs

import (
	"bufio"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// Reader gives the samples of one log, and knows its cards as every command names them.
type Reader struct {
	*smilog.Reader
	Name    string
	Sources int // how many logs are read with this one, itself included

	remarks []string
}

// Warn adds to the log's warnings.
func (r *Reader) Warn(remark string) { r.remarks = append(r.remarks, remark) }

// Warnings returns what was assumed or passed over, each with the log's name. It is complete after
// the last sample.
func (r *Reader) Warnings() []string {
	var named []string
	for _, warning := range slices.Concat(r.Reader.Warnings(), r.recordedWarnings(), r.remarks) {
		named = append(named, r.Name+": "+warning)
	}
	return named
}

// recordedWarnings repeats what gpu record warned of while it wrote the log.
func (r *Reader) recordedWarnings() (warnings []string) {
	for _, part := range r.Parts() {
		for _, event := range part.Events {
			if event.Kind == smilog.EventWarning {
				at := event.Time.In(part.Zone()).Format(time.DateTime)
				warnings = append(warnings, "gpu record warned at "+at+": "+event.Text)
			}
		}
	}
	return warnings
}

// Demo reports whether the log is of the simulated machine.
func (r *Reader) Demo() bool {
	return slices.ContainsFunc(r.Parts(), func(part smilog.Recording) bool { return part.Demo })
}

// Notes is what reading some logs showed, besides their samples.
type Notes struct {
	Cards    []card.Card // of the logs that could be read
	Warnings []string    // each starts with its log's name
	Errors   []error     // one for each log that could not be read
	Demo     bool        // some log is of the simulated machine
}

// Loaded is some logs, each reduced to a T.
type Loaded[T any] struct {
	Notes
	Results []T // of the logs that could be read, in order
}

// Load reads the sources in parallel. Digest takes the samples of one log, and may stop early. It
// need not check the reader's error: what it returns for a log that failed is dropped.
//
// A file from a folder that is no GPU log is passed over with a warning, unless nothing else was read.
func Load[T any](sources []Source, o smilog.Options, digest func(*Reader) T) Loaded[T] {
	outcomes := make([]outcome[T], len(sources))
	inParallel(len(sources), func(i int) {
		outcomes[i] = read(sources[i], len(sources), o, digest)
	})

	var all Loaded[T]
	var strangers []error
	for i, one := range outcomes {
		switch {
		case one.err == nil:
			all.Results = append(all.Results, one.result)
			all.Cards = append(all.Cards, one.cards...)
			all.Warnings = append(all.Warnings, one.warnings...)
			all.Demo = all.Demo || one.demo
		case sources[i].InFolder && smilog.IsNotALog(one.err):
			strangers = append(strangers, one.err)
		default:
			all.Errors = append(all.Errors, one.err)
		}
	}
	if len(all.Results) == 0 {
		all.Errors = append(all.Errors, strangers...)
		return all
	}
	for _, err := range strangers {
		all.Warnings = append(all.Warnings, "passed over "+err.Error())
	}
	return all
}

type outcome[T any] struct {
	result   T
	cards    []card.Card
	warnings []string
	demo     bool
	err      error
}

// loneBlockSize lets the cores that share one log wait for each other less often, which saves up to a
// quarter of the time. Several logs keep the cores busy anyway, and would only need more memory.
const loneBlockSize = 256 << 10

func read[T any](source Source, sources int, o smilog.Options, digest func(*Reader) T) (out outcome[T]) {
	out.err = source.Use(func(file io.Reader) error {
		if sources == 1 {
			file = bufio.NewReaderSize(file, loneBlockSize)
		}
		r := &Reader{Reader: smilog.NewReader(file, o), Name: source.Name, Sources: sources}
		out.result = digest(r)
		for position := range r.Cards() {
			out.cards = append(out.cards, r.Identify(position))
		}
		out.warnings = r.Warnings()
		out.demo = r.Demo()
		return r.Err()
	})
	return out
}

// inParallel calls do with each number below count.
func inParallel(count int, do func(int)) {
	const mostWorkers = 8 // each has its buffers, and a disk gains nothing from more
	working := make(chan struct{}, min(runtime.GOMAXPROCS(0), mostWorkers))
	var workers sync.WaitGroup
	for i := range count {
		working <- struct{}{}
		workers.Go(func() {
			do(i)
			<-working
		})
	}
	workers.Wait()
}
