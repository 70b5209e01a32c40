//go:build unix

package logs

import "syscall"

// numberOf follows symbolic links. Some network file systems give every file the number 0.
func numberOf(path string) (fileKey, bool) {
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil || stat.Ino == 0 {
		return fileKey{}, false
	}
	return fileKey{device: uint64(stat.Dev), inode: stat.Ino}, true //nolint:unconvert // Dev is narrower on macOS
}
