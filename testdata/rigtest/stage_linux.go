package rigtest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// NeedRoot skips a test that acts as other users.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
}

// As makes cmd run as a user, who need not exist.
func As(t testing.TB, uid uint32, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	NeedRoot(t)
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	return cmd
}

// Private returns a shell script whose mounts are its own and vanish with it.
func Private(t testing.TB, script string) *exec.Cmd {
	t.Helper()
	return isolated(t, 0, "true", script)
}

// Container is [Private] with a PID namespace too, in which the script is PID 1.
// Every process in it ends when the script does.
func Container(t testing.TB, script string) *exec.Cmd {
	t.Helper()
	return isolated(t, syscall.CLONE_NEWPID, "mount -t proc proc /proc", script)
}

func isolated(t testing.TB, flags uintptr, setUp, script string) *exec.Cmd {
	t.Helper()
	NeedRoot(t)
	shell := func(script string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", setUp+"\n"+script)
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: flags, Unshareflags: syscall.CLONE_NEWNS}
		return cmd
	}
	if out, err := shell("mount -t tmpfs tmpfs /dev").CombinedOutput(); err != nil {
		t.Skipf("needs private namespaces: %v %s", err, out)
	}
	return shell(script)
}

// Minor returns a device number that neither a real card nor another test is likely to have,
// so that a search for the holders of a card finds only the test's own processes.
func Minor() int { return 1000 + rand.IntN(60000) }

// Devices returns the lines with which a [Private] script gets a /dev of its own, with plain
// files in the place of NVIDIA's devices.
func Devices(minors ...int) string {
	files := "/dev/null /dev/nvidiactl"
	for _, minor := range minors {
		files += fmt.Sprint(" /dev/nvidia", minor)
	}
	return fmt.Sprintf("mount -t tmpfs tmpfs /dev; touch %s; chmod 666 %[1]s\n", files)
}

const headless = "RIGTEST_HEADLESS"

// Headless returns the shell command that becomes a zombie whose other threads live on.
func Headless(t testing.TB) string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return "exec env " + headless + "=1 " + Quote(self)
}

// Only during initialisation is a Go program sure to be on its main thread.
func init() {
	if os.Getenv(headless) != "" {
		_, _, _ = syscall.RawSyscall(syscall.SYS_EXIT, 0, 0, 0)
	}
}
