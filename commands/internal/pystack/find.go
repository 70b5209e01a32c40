package pystack

import (
	"errors"
	"io"
)

// mapping is where a process has the start of a file.
type mapping struct {
	base uint64
	file string // its device, inode and path
}

// find takes the first file that holds an interpreter. A program that has one built in comes before
// any libpython that an extension drags in, and is the one that runs.
func (r *Reader) find(from io.ReaderAt, mappings []mapping) (*interpreter, error) {
	in := &interpreter{memory: memory{from: from}, types: map[string]uint64{}}
	for _, m := range mappings {
		in.allow()
		s := r.symbolsOf(&in.memory, m)
		if errors.Is(in.err, errReplaced) {
			return nil, in.err
		}
		if in.err != nil || s.minor == 0 {
			continue
		}
		var err error
		in.runtime = m.base + s.runtime
		in.layout, err = readLayout(&in.memory, m.base, s)
		return in, err
	}
	return nil, ErrNotPython
}

func (r *Reader) symbolsOf(from *memory, m mapping) symbols {
	if known, ok := r.binaries.Load(m.file); ok {
		return known.(symbols)
	}
	s := readSymbols(from, m.base)
	// A file that is still being loaded shows no symbols yet.
	if from.err == nil && s.minor != 0 {
		r.binaries.Store(m.file, s)
	}
	return s
}
