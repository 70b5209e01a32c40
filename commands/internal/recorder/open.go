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

// The names that stand for no file.
const (
	StandardOutput = "-"
	NoLog          = ""
)

// logError is a log that cannot be opened or written.
type logError struct{ cause error }

func (e logError) Error() string { return "cannot write the log: " + e.cause.Error() }
func (e logError) Unwrap() error { return e.cause }

func (e logError) Hint() string {
	if errors.Is(e.cause, fs.ErrExist) {
		return "--append continues it, --force overwrites it"
	}
	if errors.Is(e.cause, syscall.ENXIO) {
		return "if it is a named pipe, start its reader first"
	}
	return ""
}

// openFile opens a log, and changes nothing in a file that exists.
func openFile(path string, ifTaken IfTaken) (*file, error) {
	if path == StandardOutput {
		return &file{handle: os.Stdout}, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	name := path
	for attempt := 1; ; attempt++ {
		handle, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o666)
		if !errors.Is(err, fs.ErrExist) {
			return &file{handle: handle, regular: true, created: true}, err
		}
		special := isSpecial(name)
		switch {
		case special || ifTaken == Overwrite:
			// Without O_NONBLOCK, a pipe that nobody reads would hold up the job.
			handle, err = os.OpenFile(name, os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK, 0)
			return &file{handle: handle, regular: !special, overwrite: !special}, err
		case ifTaken == Append:
			return openToAppend(name)
		case ifTaken == Refuse:
			return nil, &fs.PathError{Op: "create", Path: name, Err: fs.ErrExist}
		}
		extension := filepath.Ext(path)
		name = fmt.Sprintf("%s.%d%s", strings.TrimSuffix(path, extension), attempt, extension)
	}
}

// isSpecial is true of /dev/null, a pipe or a folder.
func isSpecial(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}

func openToAppend(path string) (*file, error) {
	handle, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	f := &file{handle: handle, regular: true}
	head := make([]byte, 4096)
	n, _ := io.ReadFull(handle, head)
	if n == 0 {
		return f, nil
	}
	if !bytes.HasPrefix(head, []byte("timestamp, memory.used")) || !bytes.Contains(head, []byte("\n#")) {
		_ = handle.Close()
		return nil, fmt.Errorf("%s is not a log of gpu record, so it cannot be continued", path)
	}
	if endsMidLine(handle) {
		f.lead = []byte("\n")
	}
	return f, nil
}

func endsMidLine(handle *os.File) bool {
	size, err := handle.Seek(0, io.SeekEnd)
	if err != nil {
		return false
	}
	var last [1]byte
	_, err = handle.ReadAt(last[:], size-1)
	return err == nil && last[0] != '\n'
}

// CheckLog finds out, long before a log is opened, whether it has a place.
func CheckLog(name string) error {
	if name == NoLog || isSpecial(name) {
		return nil
	}
	if err := CheckFolder(name); err != nil {
		return logError{err}
	}
	return nil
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
