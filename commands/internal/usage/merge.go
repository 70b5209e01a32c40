package usage

import (
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
)

// openFile is a file and the sample of it that comes next.
type openFile struct {
	next   func() ([]Row, bool)
	sample []Row
}

// merged gives the samples of all the files by time. So a host's rotated logs join up whatever
// their names, and two logs of the same days can be seen to repeat each other.
func merged(sources []logs.Source, notes *logs.Notes) iter.Seq[[]Row] {
	return func(yield func([]Row) bool) {
		var queue []openFile // the latest sample first
		for _, source := range sources {
			next, stop := iter.Pull(samplesOf(source, notes))
			defer stop()
			queue = advance(queue, next)
		}
		for len(queue) > 0 {
			earliest := queue[len(queue)-1]
			if !yield(earliest.sample) {
				return
			}
			queue = advance(queue[:len(queue)-1], earliest.next)
		}
	}
}

// advance puts a file into the queue at the time of its next sample, if it has one.
func advance(queue []openFile, next func() ([]Row, bool)) []openFile {
	sample, ok := next()
	if !ok {
		return queue
	}
	position, _ := slices.BinarySearchFunc(queue, sample, func(f openFile, sample []Row) int {
		return sample[0].Time.Compare(f.sample[0].Time)
	})
	return slices.Insert(queue, position, openFile{next, sample})
}

func samplesOf(source logs.Source, notes *logs.Notes) iter.Seq[[]Row] {
	return func(yield func([]Row) bool) {
		var reader fileReader
		err := source.Use(func(file io.Reader) error { return reader.read(file, yield) })
		if warning := reader.warning(); warning != "" {
			notes.Warnings = append(notes.Warnings, source.Name+": "+warning)
		}
		switch {
		case source.InFolder && errors.Is(err, errNotUsageLog):
			notes.Warnings = append(notes.Warnings, source.Name+": passed over, since it is not a usage log")
		case err != nil:
			notes.Errors = append(notes.Errors, err)
		}
	}
}
