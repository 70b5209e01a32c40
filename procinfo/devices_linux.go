package procinfo

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Devices lists the NVIDIA device files that the process has open. Another user's are [ErrHidden].
// A process with no open file at all is taken to be exiting: [ErrGone].
func (System) Devices(p Process) (Devices, error) {
	files, err := openFiles(p)
	if err != nil {
		return Devices{}, err
	}
	return devicesAmong(files), nil
}

// HoldsDevice is the Any of [System.Devices].
func (s System) HoldsDevice(p Process) (bool, error) {
	held, err := s.Devices(p)
	return held.Any, err
}

// openFiles returns the path of each open file.
func openFiles(p Process) (paths []string, err error) {
	failure := ErrGone
	for _, folder := range descriptorFolders(p) {
		entries, err := os.ReadDir(folder)
		if errors.Is(err, fs.ErrPermission) {
			failure = ErrHidden
		}
		for _, entry := range entries {
			// The link's text is enough. A stat would follow it, and hang on a dead mount.
			path, err := os.Readlink(folder + "/" + entry.Name())
			if errors.Is(err, fs.ErrPermission) {
				return nil, ErrHidden
			}
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		return nil, failure
	}
	return paths, nil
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
