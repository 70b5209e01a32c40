package claim

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strconv"
	"strings"
)

// lockName is the name of a card's file. The jobs within a claim share out its cards under names of their own.
func lockName(uuid, within string) string {
	name := "gpu-claim-" + url.PathEscape(uuid)
	if within != "" {
		name += "-in-" + within
	}
	return name
}

// lock keeps others from one card. A cleaner of /tmp can delete its file, so it also marks the
// folder, which guards the card until the file is back.
type lock struct {
	name         string
	file, folder *os.File
}

var errTaken = errors.New("another process has locked it")

// lock returns errTaken at once if another has the card.
func (f Folder) lock(name string) (lock, error) {
	l, marked, err := f.lockAndMark(name)
	if err == nil && marked {
		f.unlock(l)
		return lock{}, errTaken
	}
	return l, err
}

func (f Folder) lockAndMark(name string) (l lock, markedByOthers bool, err error) {
	l.name = name
	if l.file, err = f.lockFile(f.path(name)); err != nil {
		return lock{}, false, err
	}
	if l.folder, err = os.Open(string(f)); err != nil {
		retire(f.path(name), l.file)
		return lock{}, false, err
	}
	return l, mark(l.folder, name), nil
}

func (f Folder) lockFile(path string) (*os.File, error) {
	file, err := openPlain(path)
	if errors.Is(err, fs.ErrNotExist) {
		return f.publish(path)
	} else if err != nil {
		return nil, err
	}
	locked, err := tryLock(file)
	// Its last holder may have removed it since we opened it.
	if locked && leadsTo(path, file) {
		return file, nil
	}
	_ = file.Close()
	if err != nil {
		return nil, err
	}
	return nil, errTaken
}

// publish makes a card's file, which nobody sees before it is readable and locked.
func (f Folder) publish(path string) (*os.File, error) {
	draft, err := f.draft(nil)
	if err != nil {
		return nil, err
	}
	err = os.Link(draft.Name(), path)
	if err == nil {
		_ = os.Remove(draft.Name())
		return draft, nil
	}
	discard(draft)
	if errors.Is(err, fs.ErrExist) {
		return nil, errTaken
	}
	return nil, err
}

func (f Folder) unlock(l lock) {
	_ = l.folder.Close()
	retire(f.path(l.name), l.file)
}

// close leaves the file in place, for a process that shares the lock.
func (l lock) close() {
	_ = l.folder.Close()
	_ = l.file.Close()
}

// mend puts back a file that has been deleted. If it cannot yet, the old mark goes on guarding the card.
func (f Folder) mend(l lock) lock {
	if leadsTo(f.path(l.name), l.file) {
		return l
	}
	renewed, _, err := f.lockAndMark(l.name)
	if err != nil {
		return l
	}
	l.close()
	return renewed
}

// obstruction says what is wrong if something else stands in the place of a card's file.
func (f Folder) obstruction(name string) string {
	if f == "" {
		return ""
	}
	file, err := openPlain(f.path(name))
	switch {
	case err == nil:
		_ = file.Close()
		return ""
	case errors.Is(err, fs.ErrNotExist):
		return ""
	case errors.Is(err, fs.ErrPermission):
		return fmt.Sprintf("cannot be claimed, since you may not read %s", f.path(name))
	}
	return fmt.Sprintf("cannot be claimed, since %s is not a plain file", f.path(name))
}

// lockerOf asks the kernel which process has locked a file, which disturbs no claimer as a trial
// lock would. The kernel leaves out the processes that we cannot see, and is slow to answer.
func (f Folder) lockerOf(name string) (pid int, found bool) {
	file, err := openPlain(f.path(name))
	if err != nil {
		return 0, false
	}
	defer file.Close() // until then, its inode cannot pass to another file
	info, err := file.Stat()
	if err != nil {
		return 0, false
	}
	locks, _ := os.ReadFile("/proc/locks")
	for line := range strings.Lines(string(locks)) {
		// As in "1: FLOCK ADVISORY WRITE 4321 fe:00:1234 0 EOF".
		fields := strings.Fields(line)
		if len(fields) > 5 && fields[1] == "FLOCK" && fields[3] == "WRITE" && fields[5] == placeOf(info) {
			pid, err := strconv.Atoi(fields[4])
			return pid, err == nil && pid > 0
		}
	}
	if !leadsTo(f.path(name), file) { // a ticket has been rewritten meanwhile
		return f.lockerOf(name)
	}
	return 0, false
}
