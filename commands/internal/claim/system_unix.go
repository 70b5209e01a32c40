//go:build unix

package claim

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"sync"
	"syscall"
)

const hasFlock = true

// tryLock takes a file's lock, and reports false if another has it.
func tryLock(file *os.File) (bool, error) { return flock(file, syscall.LOCK_EX) }

// isLocked is only for tickets. Nobody but their maker ever wants their lock, so trying it
// disturbs no one.
func isLocked(file *os.File) bool {
	got, err := flock(file, syscall.LOCK_SH)
	return !got && err == nil
}

func flock(file *os.File, how int) (bool, error) {
	err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// openWithoutFollowing does not wait for the writer of a named pipe either.
func openWithoutFollowing(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ELOOP) {
		return nil, errNotPlain
	}
	return file, err
}

var umaskLock sync.Mutex

// makeShared makes a folder like /tmp. Changing its mode afterwards would shut out a user who came in between.
func makeShared(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	umaskLock.Lock()
	defer umaskLock.Unlock()
	defer syscall.Umask(syscall.Umask(0))
	return os.Mkdir(path, fs.ModeSticky|0o777)
}

func ownerOf(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }

// keepFromChildren has no child inherit the files that we did. One may be a lock, or a pipe whose
// end our caller waits for.
func keepFromChildren() {
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
