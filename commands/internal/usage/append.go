package usage

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Append adds one sample to a log, which it creates if need be. Writers take turns under a file
// lock, since on NFS appending alone does not keep their rows apart.
func Append(path string, rows []Row) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return fmt.Errorf("cannot make the usage log's folder: %w", err)
	}
	file, err := lockedfile.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return fmt.Errorf("cannot open the usage log: %w", err)
	}
	err = appendWhole(file, Format(rows))
	return errors.Join(err, file.Close())
}

func appendWhole(file *lockedfile.File, sample []byte) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return fmt.Errorf("cannot append to the usage log: %w", err)
	}
	opening, err := missingOpening(file, size)
	if err != nil {
		return err
	}
	if _, err := file.Write(append([]byte(opening), sample...)); err != nil {
		// Half a sample would give a shared card to some of its users only. If the cut fails too,
		// the reader still passes over the broken row.
		_ = os.Truncate(file.Name(), size)
		return fmt.Errorf("cannot write the usage log: %w", err)
	}
	return nil
}

// missingOpening returns what has to come before the next row: what is missing of the header, or
// the end of a line in which a writer was killed.
func missingOpening(file *lockedfile.File, size int64) (string, error) {
	start := make([]byte, min(size, int64(len(Header))))
	if _, err := file.ReadAt(start, 0); err != nil {
		return "", fmt.Errorf("cannot read the usage log: %w", err)
	}
	restOfHeader, ok := strings.CutPrefix(Header, strings.Replace(string(start), "\r", "\n", 1))
	if !ok {
		return "", fmt.Errorf("%s does not start with the header of a usage log, so nothing was added to it", file.Name())
	}
	if restOfHeader != "" {
		return restOfHeader, nil
	}
	last := make([]byte, 1)
	if _, err := file.ReadAt(last, size-1); err != nil {
		return "", fmt.Errorf("cannot read the usage log: %w", err)
	}
	if last[0] != '\n' {
		return "\n", nil
	}
	return "", nil
}
