package pystack

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// attach opens a process's memory only once its map shows Python. The map is open to the
// process's owner even under Yama, so a refusal to show it has another cause.
func (r *Reader) attach(p procinfo.Process) (*attachment, error) {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return nil, ErrUnsupported
	}
	var system procinfo.System
	dir := "/proc/" + strconv.Itoa(p.PID)
	program := system.Origin(p).Image
	mappings, err := pythonMappings(dir + "/maps")
	if err != nil || len(mappings) == 0 {
		return nil, explain(p, err, 0)
	}
	file, err := os.Open(dir + "/mem")
	if err != nil {
		return nil, explain(p, err, yamaScope())
	}
	in, err := r.find(file, mappings)
	if isGone(p) { // so that the file is not of a stranger who has got the PID
		err = procinfo.ErrGone
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &attachment{
		interpreter: in,
		Closer:      file,
		isCurrent:   func() bool { return system.Origin(p).Image == program },
		translate:   func(threads []Thread) { translateIDs(dir, threads) },
	}, nil
}

func isGone(p procinfo.Process) bool {
	now, err := procinfo.System{}.Lookup(p.PID)
	return errors.Is(err, procinfo.ErrGone) || err == nil && (now.Start != p.Start || now.Exited())
}

// explain says why a file of a process gave us nothing.
func explain(p procinfo.Process, err error, yama int) error {
	switch {
	case isGone(p):
		return procinfo.ErrGone
	case err == nil:
		return ErrNotPython
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOENT): // hidepid gives either
		return Refusal{Yama: yama}
	}
	return fmt.Errorf("its memory cannot be read: %w", err)
}

func yamaScope() int {
	text, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	scope, _ := strconv.Atoi(string(bytes.TrimSpace(text)))
	return scope
}

func pythonMappings(maps string) ([]mapping, error) {
	file, err := os.Open(maps)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return parseMappings(file)
}

// parseMappings finds the files in /proc/PID/maps that may be the interpreter or its library.
func parseMappings(maps io.Reader) (found []mapping, _ error) {
	const mostMappings = 8
	lines := bufio.NewScanner(io.LimitReader(maps, mostBytes))
	for len(found) < mostMappings && lines.Scan() {
		line := lines.Bytes()
		if !bytes.Contains(line[bytes.LastIndexByte(line, '/')+1:], []byte("python")) {
			continue
		}
		columns := strings.SplitN(string(line), " ", 6) // addresses, rights, offset, device, inode, path
		if len(columns) < 6 || strings.Trim(columns[2], "0") != "" {
			continue
		}
		if name := path.Base(columns[5]); !strings.HasPrefix(name, "python") && !strings.HasPrefix(name, "libpython") {
			continue
		}
		start, _, _ := strings.Cut(columns[0], "-")
		if base, err := strconv.ParseUint(start, 16, 64); err == nil {
			found = append(found, mapping{base: base, file: strings.Join(columns[3:], " ")})
		}
	}
	return found, lines.Err()
}

// translateIDs changes nothing for a process in our own PID namespace.
func translateIDs(dir string, threads []Thread) {
	if len(namespaceIDs(dir)) < 2 {
		return
	}
	ours := map[string]int{}
	tasks, _ := os.ReadDir(dir + "/task")
	for _, task := range tasks {
		if ids := namespaceIDs(dir + "/task/" + task.Name()); len(ids) > 0 {
			ours[ids[len(ids)-1]], _ = strconv.Atoi(ids[0])
		}
	}
	for i := range threads {
		threads[i].ID = ours[strconv.Itoa(threads[i].ID)]
	}
}

// namespaceIDs returns a task's id in each PID namespace from ours inwards.
func namespaceIDs(dir string) []string {
	status, _ := os.ReadFile(dir + "/status")
	_, rest, _ := strings.Cut(string(status), "\nNSpid:")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Fields(line)
}
