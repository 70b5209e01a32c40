package logs

import (
	"os"
	"syscall"
)

// numberOf follows symbolic links. Windows gives the number of a file only while it is open.
func numberOf(path string) (fileKey, bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return fileKey{}, false // opening a pipe would use it up
	}
	file, err := os.Open(path)
	if err != nil {
		return fileKey{}, false
	}
	defer file.Close()
	var info syscall.ByHandleFileInformation
	if err := syscall.GetFileInformationByHandle(syscall.Handle(file.Fd()), &info); err != nil {
		return fileKey{}, false
	}
	inode := uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow)
	return fileKey{device: uint64(info.VolumeSerialNumber), inode: inode}, inode != 0
}
