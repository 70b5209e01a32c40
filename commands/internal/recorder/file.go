package recorder

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// IfTaken is what to do when a log's name exists.
type IfTaken int

// The choices.
const (
	Refuse IfTaken = iota
	AddSuffix
	Overwrite
	Append
)

// file is a log on disk. It takes whole ticks, and keeps them whole through a full disk.
type file struct {
	*os.File
	created   bool
	overwrite bool   // put off until there is something to write, so that a failed start loses nothing
	unwritten []byte // the rest of a tick that did not fit
}

func openFile(path string, ifTaken IfTaken) (*file, error) {
	if path == "-" {
		return &file{File: os.Stdout}, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	extension := filepath.Ext(path)
	for name, attempt := path, 1; ; attempt++ {
		f, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o666)
		if !errors.Is(err, fs.ErrExist) {
			return &file{File: f, created: true}, err
		}
		info, statErr := os.Stat(name)
		special := statErr == nil && !info.Mode().IsRegular() // /dev/null, a pipe, a folder
		switch {
		case special || ifTaken == Overwrite:
			// Without O_NONBLOCK, a pipe that nobody reads would hold up the job.
			f, err = os.OpenFile(name, os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK, 0)
			return &file{File: f, overwrite: !special}, err
		case ifTaken == Append:
			return openToAppend(name)
		case ifTaken == Refuse:
			return nil, &fs.PathError{Op: "create", Path: name, Err: fs.ErrExist}
		}
		name = fmt.Sprintf("%s.%d%s", strings.TrimSuffix(path, extension), attempt, extension)
	}
}

func openToAppend(path string) (*file, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	log := &file{File: f}
	head := make([]byte, 4096)
	n, _ := io.ReadFull(f, head)
	if n == 0 {
		return log, nil
	}
	if !bytes.HasPrefix(head, []byte("timestamp, memory.used")) || !bytes.Contains(head, []byte("\n#")) {
		_ = f.Close()
		return nil, fmt.Errorf("%s is not a log of gpu record, so it cannot be continued", path)
	}
	if size, err := f.Seek(0, io.SeekEnd); err == nil {
		if _, err := f.ReadAt(head[:1], size-1); err == nil && head[0] != '\n' {
			log.unwritten = []byte("\n") // it was cut off
		}
	}
	return log, nil
}

// write drops a tick while an earlier one is still incomplete.
func (f *file) write(tick []byte) error {
	if f.overwrite {
		if err := os.Truncate(f.Name(), 0); err != nil {
			return err
		}
		f.overwrite = false
	}
	if len(f.unwritten) > 0 {
		n, err := f.Write(f.unwritten)
		if f.unwritten = f.unwritten[n:]; err != nil {
			return err
		}
	}
	n, err := f.Write(tick)
	f.unwritten = append(f.unwritten, tick[n:]...)
	return err
}

// CheckFolder makes sure that files can be created where a name, which may have {gpu}, points.
func CheckFolder(template string) error {
	fixed, _, _ := strings.Cut(template, gpuPlaceholder)
	folder := filepath.Dir(fixed + "x")
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	probe, err := os.CreateTemp(folder, ".gpu-*")
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}
