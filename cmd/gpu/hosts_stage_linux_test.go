package main_test

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// sshLab is some hosts on loopback, and an ssh that knows no others.
type sshLab struct {
	t   *testing.T
	dir string
}

// sshHost has a port, at which each connection gets a real sshd with mounts of its own.
type sshHost struct {
	name     string
	scenario string // of its cards; one that is free if empty
	shell    string // of the login; sh if empty
	accounts string // more lines of /etc/passwd
	gpu      string // a script that stands as gpu on its PATH
	bare     bool   // without the program under test at its path
	stranger bool   // with a key that the client does not know
	config   string // the client's further settings for it
	home     string

	rig *rigtest.Rig
	bin string // first on its PATH

	mu          sync.Mutex
	connections []net.Conn
	silent      bool // it accepts and says nothing
	hangUps     int  // connections still to be closed at once
}

func newSSHLab(t *testing.T) *sshLab {
	t.Helper()
	if _, err := exec.LookPath(sshd); err != nil {
		t.Skip("needs openssh-server and openssh-client")
	}
	l := &sshLab{t, rigtest.Dir(t)}
	runInShell(t, l.dir, `ssh-keygen -q -t ed25519 -N '' -f key && echo "known $(cat key.pub)" >known_hosts`)
	ssh, _ := exec.LookPath("ssh")
	rigtest.WriteFile(t, l.dir+"/ssh", fmt.Sprintf("#!/bin/sh\necho $$ >>%s/pids\nexec %s -F %[1]s/config \"$@\"\n", l.dir, ssh), 0o755)
	rigtest.WriteFile(t, l.dir+"/config", fmt.Sprintf(`Include %s/*.host
HostName 127.0.0.1
IdentityFile %[1]s/key
IdentityAgent none
UserKnownHostsFile %[1]s/known_hosts
Match !originalhost box*
ProxyCommand false
`, l.dir), 0o600)
	return l
}

func (l *sshLab) add(h *sshHost) *sshHost {
	t := l.t
	t.Helper()
	dir := rigtest.Dir(t)
	h.home = cmp.Or(h.home, rigtest.Dir(t))
	h.bin = rigtest.Dir(t)
	h.rig = rigtest.New(t, rigtest.Latest, strings.ReplaceAll(cmp.Or(h.scenario, "gpu util=0"), "gpu ", "gpu uuid=GPU-"+h.name+" "))
	if h.gpu != "" {
		rigtest.WriteFile(t, h.bin+"/gpu", "#!/bin/sh\n"+h.gpu+"\n", 0o755)
	}
	rigtest.WriteFile(t, dir+"/passwd", fmt.Sprintf("root:*:0:0::%s:%s\nsshd:*:99:99::/run/sshd:/bin/false\n%s\n", h.home, cmp.Or(h.shell, "/bin/sh"), h.accounts), 0o644)
	rigtest.WriteFile(t, dir+"/banner", "Authorised users only.\n", 0o644)
	rigtest.WriteFile(t, dir+"/sshd_config", fmt.Sprintf(`HostKey %s/key
AuthorizedKeysFile %[1]s/key.pub
StrictModes no
PermitOpen 127.0.0.1:*
Banner %s/banner
SetEnv PATH=%s:%[2]s/tools GPU_NVIDIA_SMI=%[4]s GPU_CLAIM_DIR=%[2]s
`, l.dir, dir, h.bin, h.rig.Path), 0o644)
	// A gpu that is installed on this machine must not be on the host's PATH.
	runInShell(t, dir, `mkdir tools; for tool in sh uname mkdir mktemp head wc chmod rm mv dirname readlink cat sleep yes; do ln -s "$(command -v $tool)" tools; done`)

	setUp := "mount -t tmpfs tmpfs /run; mkdir /run/sshd; mount --bind " + dir + "/passwd /etc/passwd; "
	if h.bare {
		setUp += "mount -t tmpfs tmpfs " + filepath.Dir(binary) + "; "
	}
	server := rigtest.Private(t, setUp+"exec "+sshd+" -i -E /dev/null -f "+dir+"/sshd_config")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = listener.Close()
		h.goSilent(true)
	})
	go h.serve(listener, server)

	config := fmt.Sprintf("Host %s %[1]s.lab\nPort %d\n%s\n", h.name, listener.Addr().(*net.TCPAddr).Port, h.config)
	if !h.stranger {
		config += "HostKeyAlias known\n"
	}
	rigtest.WriteFile(t, filepath.Join(l.dir, h.name+".host"), config, 0o600)
	return h
}

func (h *sshHost) serve(listener net.Listener, server *exec.Cmd) {
	for {
		connection, err := listener.Accept()
		if err != nil {
			return
		}
		h.mu.Lock()
		h.connections = append(h.connections, connection)
		switch {
		case h.hangUps > 0:
			h.hangUps--
			_ = connection.Close()
		case !h.silent:
			socket, _ := connection.(*net.TCPConn).File()
			cmd := &exec.Cmd{Path: server.Path, Args: server.Args, SysProcAttr: server.SysProcAttr, Stdin: socket, Stdout: socket}
			go func() {
				_ = cmd.Run()
				_ = connection.(*net.TCPConn).CloseWrite()
				_ = socket.Close()
			}()
		}
		h.mu.Unlock()
	}
}

// goSilent cuts the host's connections, and says how it meets the next ones.
func (h *sshHost) goSilent(silent bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.silent = silent
	for _, connection := range h.connections {
		_ = connection.(*net.TCPConn).CloseWrite()
		_ = connection.(*net.TCPConn).CloseRead()
	}
}

func (h *sshHost) connectionCount() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.connections)
}

// command allows a busy machine a minute, unless the arguments say otherwise.
func (l *sshLab) command(args ...string) *exec.Cmd {
	cmd := gpuCommand(l.t, nil, append([]string{"--timeout=60s"}, args...)...)
	cmd.Env = append(cmd.Env, "PATH="+l.dir+":"+os.Getenv("PATH"))
	return cmd
}

func (l *sshLab) run(args ...string) (stdout, stderr string, code int) {
	l.t.Helper()
	return runCommand(l.t, l.command(args...))
}

// living returns the ssh processes that gpu has started and that have not ended.
func (l *sshLab) living() (pids []int) {
	text, _ := os.ReadFile(l.dir + "/pids")
	for word := range strings.FieldsSeq(string(text)) {
		if pid, _ := strconv.Atoi(word); rigtest.Alive(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}
