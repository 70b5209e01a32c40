package procinfo

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// DevicesUntil lists the NVIDIA device files that the process has open, and stops once it has found
// enough, which nil never is. A job can have tens of thousands of files open, and each costs a system call.
//
// Another user's are [ErrHidden]. A process with no open file at all is taken to be exiting: [ErrGone].
func (System) DevicesUntil(p Process, enough func(Devices) bool) (Devices, error) {
	var paths []string
	failure := ErrGone
	for file, err := range openFiles(p) {
		if err != nil {
			return Devices{}, err
		}
		failure = nil
		if !strings.Contains(file.path, "/dev/nvidia") {
			continue
		}
		paths = append(paths, file.path)
		if enough != nil && enough(devicesAmong(paths)) {
			break
		}
	}
	return devicesAmong(paths), failure
}

type openFile struct {
	descriptor int
	path       string
}

// openFiles yields a process's open files, lowest descriptor first. The only error is [ErrHidden].
func openFiles(p Process) iter.Seq2[openFile, error] {
	return func(yield func(openFile, error) bool) {
		for _, folder := range descriptorFolders(p) {
			if !yieldFilesIn(folder, yield) {
				return
			}
		}
	}
}

// yieldFilesIn lists the folder a few names at a time, since a name costs as much as its link.
// The os package would list hundreds before it gave us the first.
func yieldFilesIn(folder string, yield func(openFile, error) bool) (goOn bool) {
	dir, err := unix.Open(folder, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return !errors.Is(err, fs.ErrPermission) || yield(openFile{}, ErrHidden)
	}
	defer unix.Close(dir)
	var (
		listing [512]byte
		link    [unix.PathMax]byte
	)
	for {
		size, _ := unix.ReadDirent(dir, listing[:])
		if size <= 0 {
			return true
		}
		_, _, names := unix.ParseDirent(listing[:size], -1, nil)
		for _, name := range names {
			// The link's text is enough. A stat would follow it, and hang on a dead mount.
			length, err := unix.Readlinkat(dir, name, link[:])
			if errors.Is(err, fs.ErrPermission) {
				return yield(openFile{}, ErrHidden)
			}
			descriptor, _ := strconv.Atoi(name)
			if !yield(openFile{descriptor, string(link[:max(length, 0)])}, nil) {
				return false
			}
		}
	}
}

// descriptorFolders takes in the threads of a zombie. Its own table is empty, but theirs is not.
func descriptorFolders(p Process) []string {
	folders := []string{procPath(p.PID, "fd")}
	if p.State != Zombie {
		return folders
	}
	threads, _ := os.ReadDir(procPath(p.PID, "task"))
	for _, thread := range threads {
		folders = append(folders, procPath(p.PID, "task/"+thread.Name()+"/fd"))
	}
	return folders
}

func devicesAmong(paths []string) Devices {
	root := chrootOf(paths)
	var held Devices
	for _, path := range paths {
		minor, isCard, isDevice := parseDevice(strings.TrimPrefix(path, root))
		held.Any = held.Any || isDevice
		if isCard && !slices.Contains(held.Minors, minor) {
			held.Minors = append(held.Minors, minor)
		}
	}
	return held
}

// controlFile is open in every process that uses the driver. Of all the driver's files, only
// its name is too odd to be that of somebody's own file.
const controlFile = "/dev/nvidiactl"

// chrootOf returns the folder that the paths of a process in a chroot begin with.
func chrootOf(paths []string) string {
	for _, path := range paths {
		if root, ok := strings.CutSuffix(path, controlFile); ok {
			return root
		}
	}
	return ""
}

func parseDevice(path string) (minor int, isCard, isDevice bool) {
	path = strings.TrimSuffix(path, " (deleted)")
	if strings.HasSuffix(path, controlFile) {
		return 0, false, true
	}
	name, ok := strings.CutPrefix(path, "/dev/nvidia")
	if !ok {
		return 0, false, false
	}
	if n, err := strconv.ParseUint(name, 10, 16); err == nil {
		return int(n), true, true
	}
	return 0, false, strings.HasPrefix(name, "-") // such as nvidia-uvm
}

func hasDeviceNodes() bool {
	entries, _ := os.ReadDir("/dev")
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		_, _, isDevice := parseDevice("/dev/" + entry.Name())
		return isDevice
	})
}
