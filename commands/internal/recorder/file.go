package recorder

import (
	"os"
)

// file is an open log. Any of its methods can block for as long as the disk does.
type file struct {
	handle    *os.File
	regular   bool
	created   bool
	overwrite bool   // put off until there is something to write, so that a failed start loses nothing
	heading   []byte // the header and the # lines after it
	lead      []byte // what must be written before the next text
	size      int64  // after our last write
	truncated bool   // by someone else
}

// write returns how much of the text is in the file.
func (f *file) write(text []byte) (int, error) {
	if f.overwrite {
		if err := os.Truncate(f.handle.Name(), 0); err != nil {
			return 0, err
		}
		f.overwrite = false
	}
	f.noticeTruncation()
	if len(f.lead) > 0 {
		n, err := f.put(f.lead)
		f.lead = f.lead[n:]
		if err != nil {
			return 0, err
		}
	}
	return f.put(text)
}

func (f *file) put(text []byte) (int, error) {
	n, err := f.handle.Write(text)
	f.size += int64(n)
	return n, err
}

// noticeTruncation has the heading written again, since the rows that follow mean nothing without it.
func (f *file) noticeTruncation() {
	info, err := f.handle.Stat()
	if err != nil || !f.regular {
		return
	}
	if info.Size() < f.size {
		f.truncated = true
		f.lead = f.heading
		if info.Size() > 0 {
			f.lead = append([]byte("\n"), f.heading...)
		}
	}
	f.size = info.Size()
}

// missing reports whether the log's name no longer leads to the file that we write.
func (f *file) missing() bool {
	if !f.regular {
		return false
	}
	ours, err := f.handle.Stat()
	if err != nil {
		return true
	}
	named, err := os.Stat(f.handle.Name())
	return err != nil || !os.SameFile(ours, named)
}

func (f *file) close() error {
	if f.handle == os.Stdout {
		return nil
	}
	return f.handle.Close()
}

// discard removes the file if it was created for a recording that never began.
func (f *file) discard() {
	_ = f.close()
	if f.created {
		_ = os.Remove(f.handle.Name())
	}
}
