package hosts

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	// remoteCommand is all that a host's login shell sees, and means the same to sh, csh and fish.
	// The script follows as the first line of the input.
	remoteCommand = `exec sh -c 'read -r script && eval "$script"'`
	// UntilEOF is the variable that has gpu end when its input does, which is when the connection is gone.
	UntilEOF = "GPU_UNTIL_EOF"

	// The script writes these to stderr: when the login has had its say, and before the platform
	// of a host that has no gpu.
	startMark   = "gpu-script-starts"
	missingMark = "gpu-is-missing-on "
)

// program is our own binary.
type program struct {
	path    string
	content []byte
	// copy is its place on a host. That is named for the content, so that a copy is never stale,
	// and machines of two kinds can share a home.
	copy string
}

func ownProgram() (program, error) {
	path, err := os.Executable()
	if err != nil {
		return program{}, err
	}
	content, err := os.ReadFile(path)
	return program{path, content, fmt.Sprintf("~/.cache/gpu/gpu-%08x", crc32.ChecksumIEEE(content))}, err
}

// prelude's first echo ends a line that a start-up file has left open.
const prelude = "echo; echo " + startMark + " >&2; export " + UntilEOF + "=1; "

// cachedScript runs the copy that an earlier call has left, and else the rest of the script.
func (p program) cachedScript(args []string, rest string) string {
	return prelude + fmt.Sprintf(`%[1]s --version >/dev/null 2>&1 && exec %[1]s %[2]s; %[3]s`+
		`echo "%[4]s$(uname -sm)" >&2; exit 127`, p.copy, quote(args...), rest, missingMark)
}

// findScript runs any gpu that the host has. Over ssh, PATH lacks the folders in the home that a login
// adds. What is found in those may be built for another kind of machine, so it is tried first.
func (p program) findScript(args []string) string {
	own := quote(p.path)
	if isInOpenFolder(p.path) { // on the host, that name may be anybody's
		own = fmt.Sprintf(`"$(test -O %[1]s && echo %[1]s)"`, own)
	}
	return p.cachedScript(args, fmt.Sprintf(`command -v gpu >/dev/null && exec gpu %[1]s; `+
		`for gpu in %[2]s ~/.local/bin/gpu ~/bin/gpu ~/go/bin/gpu; `+
		`do "$gpu" --version >/dev/null 2>&1 && exec "$gpu" %[1]s; done; `, quote(args...), own))
}

// copyScript takes the program from its input and runs it. Only a whole copy gets the name, and it
// never replaces one, which another host with the same home may be running.
func (p program) copyScript(args []string) string {
	return prelude + fmt.Sprintf(`mkdir -p ~/.cache/gpu && part=$(mktemp %[2]s.XXXXXX) || exit; `+
		`head -c %[3]d >"$part" && test $(wc -c <"$part") = %[3]d && chmod 700 "$part" || { rm -f "$part"; exit 1; }; `+
		`mv -n "$part" %[2]s; rm -f "$part"; exec %[2]s %[1]s`, quote(args...), p.copy, len(p.content))
}

func quote(words ...string) string {
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	return strings.Join(quoted, " ")
}

// isInOpenFolder reports whether everyone can write to a folder above the path, as to /tmp.
func isInOpenFolder(path string) bool {
	folder := filepath.Dir(path)
	if info, err := os.Stat(folder); err != nil || info.Mode()&0o002 != 0 {
		return true
	}
	return folder != path && isInOpenFolder(folder)
}

// runsOn takes what `uname -sm` prints.
func runsOn(platform string) bool {
	inGoWords := strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(strings.ToLower(platform))
	return inGoWords == runtime.GOOS+" "+runtime.GOARCH
}
