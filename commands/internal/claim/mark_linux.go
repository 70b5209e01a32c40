package claim

import (
	"hash/fnv"
	"os"

	"golang.org/x/sys/unix"
)

// mark locks the byte of a folder that stands for a name, until the folder is closed, and reports
// whether anyone else has too. Where the system cannot do that, nobody has.
func mark(folder *os.File, name string) (byOthers bool) {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name))
	region := unix.Flock_t{Type: unix.F_RDLCK, Start: int64(hash.Sum64() >> 2), Len: 1}
	if unix.FcntlFlock(folder.Fd(), unix.F_OFD_SETLK, &region) != nil {
		return false
	}
	region.Type = unix.F_WRLCK
	return unix.FcntlFlock(folder.Fd(), unix.F_OFD_GETLK, &region) == nil && region.Type != unix.F_UNLCK
}
