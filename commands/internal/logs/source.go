package logs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

// Source is a file to read, of any kind.
type Source struct {
	Name     string
	Open     func() (io.ReadCloser, error)
	InFolder bool // it was not named itself, so it may well be something else than a log
}

// FromText returns a source that reads the text.
func FromText(name, text string) Source {
	open := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }
	return Source{Name: name, Open: open}
}

// FromReader returns a source that can be read once. It leaves the reader open.
func FromReader(name string, r io.Reader) Source {
	open := func() (io.ReadCloser, error) { return io.NopCloser(r), nil }
	return Source{Name: name, Open: open}
}

func fileSource(path string) Source {
	open := func() (io.ReadCloser, error) { return os.Open(path) }
	return Source{Name: path, Open: open}
}

func failing(name string, err error) Source {
	open := func() (io.ReadCloser, error) { return nil, err }
	return Source{Name: name, Open: open}
}

// Use opens the source for the length of a call, and puts its name before any error.
func (s Source) Use(use func(io.Reader) error) error {
	file, err := s.Open()
	if err != nil {
		return s.named(err)
	}
	defer file.Close()
	if err := use(file); err != nil {
		return s.named(err)
	}
	return nil
}

func (s Source) named(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == s.Name {
		err = pathErr.Err // or the name would be there twice
	}
	return fmt.Errorf("%s: %w", s.Name, err)
}
