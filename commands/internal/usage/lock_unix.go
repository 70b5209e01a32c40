//go:build unix

package usage

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// lock takes the log's lock until the file is closed, since on NFS appending alone does not keep
// two writers' rows apart. A writer holds it for a moment, but anyone who can read the log can hold
// it for good. So it gives up soon, and reports whether it has the lock.
func lock(file *os.File) bool {
	const patience = 2 * time.Second
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) || time.Now().After(deadline) {
			return err == nil
		}
	}
}
