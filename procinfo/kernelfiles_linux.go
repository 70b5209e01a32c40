package procinfo

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// clockTick is the unit of the times in /proc. USER_HZ is the same wherever Go runs.
const clockTick = time.Second / 100

// kernelFiles reads /proc and /sys, and counts the files, since they are what a look costs.
type kernelFiles struct {
	root   string // empty, except in tests
	opened int
}

// read returns a file's text, or nothing if it cannot be read, as when its process has exited.
func (k *kernelFiles) read(path string) string {
	k.opened++
	text, _ := readKernelFile(k.root + path)
	return text
}

// readKernelFile makes three system calls where os.ReadFile, which tries to poll the file, makes ten.
// The files that it is for are made in one piece, so a short read is their end.
func readKernelFile(path string) (string, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer syscall.Close(fd)
	var (
		text   strings.Builder
		buffer [4096]byte
	)
	for {
		n, err := syscall.Read(fd, buffer[:])
		text.Write(buffer[:max(n, 0)])
		if n < len(buffer) {
			return text.String(), err
		}
	}
}

// numbers lists the PIDs or thread ids in a directory.
func (k *kernelFiles) numbers(path string) []int {
	const entriesPerFile = 8 // listing this many costs about as much as reading one file
	dir, err := os.Open(k.root + path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	k.opened += 1 + len(names)/entriesPerFile
	ids := make([]int, 0, len(names))
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func processDir(pid int) string { return "/proc/" + strconv.Itoa(pid) }

func threadDir(pid, tid int) string { return processDir(pid) + "/task/" + strconv.Itoa(tid) }

// parseQueueTime reads the time spent on a run queue from a schedstat file. A kernel that keeps no
// such statistics has no file, or prints zeros.
func parseQueueTime(text string) (time.Duration, bool) {
	fields := strings.Fields(text)
	if len(fields) < 3 || fields[2] == "0" {
		return 0, false
	}
	return time.Duration(wholeNumber(fields[1])), true
}

// valueOf returns the rest of the line that starts with a key, in a file such as status or cpu.stat.
func valueOf(text, key string) string {
	for line := range strings.Lines(text) {
		if value, found := strings.CutPrefix(line, key); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// sizeOf is valueOf for a line such as "MemTotal: 4096 kB". It returns bytes.
func sizeOf(text, key string) int64 {
	return wholeNumber(strings.TrimSuffix(valueOf(text, key), "kB")) << 10
}

// wholeNumber returns 0 for text that is no number.
func wholeNumber(text string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return n
}

func ticks(text string) time.Duration { return time.Duration(wholeNumber(text)) * clockTick }

// percent gives a part of a stretch of time. A counter that went backwards gives 0.
func percent(part, whole time.Duration) float64 {
	if part <= 0 || whole <= 0 {
		return 0
	}
	return 100 * float64(part) / float64(whole)
}
