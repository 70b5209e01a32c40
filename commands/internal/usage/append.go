package usage

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Append adds one sample to a log, which it creates if need be.
func Append(path string, rows []Row) error {
	if err := appendWhole(path, Format(rows)); err != nil {
		return fmt.Errorf("cannot write the usage log: %w", err)
	}
	return nil
}

func appendWhole(path string, sample []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	alone := lock(file)
	size, opening, err := missingOpening(file)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	_, err = file.Write(append([]byte(opening), sample...))
	if err != nil && alone {
		// Half a sample would give a shared card to some of its users only. Where it cannot be cut
		// off, the reader still passes over the broken row.
		_ = file.Truncate(size)
	}
	return errors.Join(err, file.Close())
}

// missingOpening returns what has to come before the next row: what is missing of the header, or
// the end of a line in which a writer was killed.
func missingOpening(file *os.File) (size int64, opening string, err error) {
	size, err = file.Seek(0, io.SeekEnd)
	if err != nil || size == 0 {
		return size, Header, err
	}
	start, last := make([]byte, min(size, int64(len(Header)))), make([]byte, 1)
	_, startErr := file.ReadAt(start, 0)
	_, lastErr := file.ReadAt(last, size-1)
	opening, isLog := strings.CutPrefix(Header, strings.Replace(string(start), "\r", "\n", 1))
	if !isLog {
		err = fmt.Errorf("%s does not start with its header", file.Name())
	}
	if opening == "" && last[0] != '\n' {
		opening = "\n"
	}
	return size, opening, cmp.Or(startErr, lastErr, err)
}
