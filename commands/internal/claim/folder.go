// Package claim gives a job cards of its own, with no daemon and nothing set up.
//
// A claim is a flock on a file that is named for the card, so the kernel ends it with its holder.
// Each holder and each waiter also keeps a [ticket] in the same folder. Tickets make the line, and
// say who holds what.
package claim

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// The variables of the environment that are about claims.
const (
	FolderVariable = "GPU_CLAIM_DIR"
	// withinVariable lists the claims that a job runs within.
	withinVariable = "GPU_CLAIM"
)

// Folder is where the claims of a machine are. The zero Folder is none: it shows no claims, and
// a claim in it protects nothing.
type Folder string

// Shared returns the folder that all users meet in. It is not $TMPDIR, which differs between them,
// nor a folder of our own in /tmp, in which its maker could delete everyone's claims.
func Shared() Folder {
	path := cmp.Or(os.Getenv(FolderVariable), "/tmp")
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return Folder(path)
}

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

// folderError is a failure to use the folder.
type folderError struct {
	folder Folder
	cause  error
}

func (e folderError) Error() string {
	cause := e.cause
	for errors.Unwrap(cause) != nil { // the name of a draft means nothing to the user
		cause = errors.Unwrap(cause)
	}
	return fmt.Sprintf("cannot keep claims in %s: %v", e.folder, cause)
}

func (e folderError) Hint() string {
	return "set " + FolderVariable + ", for every user, to a local folder that all can read and write"
}

// Prepare makes the folder if it is missing, and checks that claims can be kept in it.
func (f Folder) Prepare() error {
	if !hasFlock {
		return errors.New("this system has no flock, so cards cannot be claimed")
	}
	if err := makeShared(string(f)); err != nil && !errors.Is(err, fs.ErrExist) {
		return folderError{f, err}
	}
	if _, err := f.tickets(); err != nil {
		return err
	}
	draft, err := f.draft(nil)
	if err != nil {
		return folderError{f, err}
	}
	defer discard(draft)
	// NFS locks only a file that is open for writing, which another user's claim file cannot be.
	again, err := openPlain(draft.Name())
	if err != nil {
		return folderError{f, err}
	}
	defer again.Close()
	if locked, err := tryLock(again); locked || err != nil {
		return folderError{f, errors.New("its file system has no working flock")}
	}
	return nil
}

// draft returns a locked file that all can read, whatever the umask, under a temporary name.
func (f Folder) draft(content []byte) (*os.File, error) {
	file, err := os.CreateTemp(string(f), ".gpu-draft-")
	if err != nil {
		return nil, err
	}
	if _, err = tryLock(file); err != nil {
		err = fmt.Errorf("its file system has no working flock (%s)", err.Error())
	}
	if err == nil {
		_, err = file.Write(content)
	}
	if err == nil {
		err = file.Chmod(0o444)
	}
	if err != nil {
		discard(file)
		return nil, err
	}
	return file, nil
}

func discard(draft *os.File) {
	_ = os.Remove(draft.Name())
	_ = draft.Close()
}

var errNotPlain = errors.New("it is not a plain file")

// openPlain opens a file that anyone may have put there. It does not create one, which
// fs.protected_regular refuses to a second user.
func openPlain(path string) (*os.File, error) {
	file, err := openWithoutFollowing(path)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, cmp.Or(err, errNotPlain)
	}
	return file, nil
}

// leadsTo reports whether a name still leads to an open file.
func leadsTo(path string, file *os.File) bool {
	named, err := os.Lstat(path)
	if err != nil {
		return false
	}
	open, err := file.Stat()
	return err == nil && os.SameFile(named, open)
}

// retire removes a file that we have locked, and lets go of it. Another user's file stays in a
// sticky folder, and serves the next claimer as well.
func retire(path string, file *os.File) {
	if leadsTo(path, file) {
		_ = os.Remove(path)
	}
	_ = file.Close()
}
