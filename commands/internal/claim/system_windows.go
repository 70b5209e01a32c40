package claim

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// Without flock no folder is used, so the rest is never called.
const hasFlock = false

func tryLock(*os.File) (bool, error)                { return false, errors.ErrUnsupported }
func isLocked(*os.File) bool                        { return false }
func openWithoutFollowing(string) (*os.File, error) { return nil, errors.ErrUnsupported }
func makeShared(string) error                       { return errors.ErrUnsupported }
func ownerOf(fs.FileInfo) uint32                    { return 0 }
func keepFromChildren()                             {}
func ownSession() *syscall.SysProcAttr              { return nil }
