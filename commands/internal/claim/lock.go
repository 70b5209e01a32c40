package claim

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
)

// lockName is the name of a card's file. The jobs within a claim share out its cards under names of their own.
func lockName(uuid, within string) string {
	name := "gpu-claim-" + url.PathEscape(uuid)
	if within != "" {
		name += "-in-" + within
	}
	return name
}

// lock keeps others from one card.
type lock struct {
	name string
	file *os.File
}

var errTaken = errors.New("another process has locked it")

// lock returns errTaken at once if another has the card.
func (f Folder) lock(name string) (lock, error) {
	path := f.path(name)
	file, err := openPlain(path)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = f.publish(path)
		return lock{name, file}, err
	} else if err != nil {
		return lock{}, err
	}
	locked, err := tryLock(file)
	// Its last holder may have removed it since we opened it.
	if locked && leadsTo(path, file) {
		return lock{name, file}, nil
	}
	_ = file.Close()
	return lock{}, cmp.Or(err, errTaken)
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

func (f Folder) unlock(l lock) { retire(f.path(l.name), l.file) }

// close leaves the file in place, for a process that shares the lock.
func (l lock) close() { _ = l.file.Close() }

// mend puts back a file that a cleaner of /tmp has deleted.
func (f Folder) mend(l lock) lock {
	if leadsTo(f.path(l.name), l.file) {
		return l
	}
	renewed, err := f.lock(l.name)
	if err != nil {
		return l
	}
	l.close()
	return renewed
}
