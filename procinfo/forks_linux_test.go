package procinfo

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func TestSharesCards(t *testing.T) {
	self := uintptr(os.Getpid())
	if _, _, errno := unix.Syscall6(unix.SYS_KCMP, self, self, 0, 1, 1, 0); errno != 0 {
		t.Skipf("needs kcmp: %v", errno)
	}
	minor := rigtest.Minor()
	job := rigtest.Start(t, rigtest.Private(t, rigtest.Devices(minor)+fmt.Sprintf(`exec 3<%s
		for files in '' '' '3<%[1]s' '4<%[1]s' '3<&-'; do eval "sleep 600 $files &"; echo $!; done; wait`, fmt.Sprint("/dev/nvidia", minor))))
	first := await(t, job.Child(), Sleeping, "sleep")
	for i, kind := range []string{"inherited", "opened again", "opened as well", "closed"} {
		if got := (System{}).SharesCards(await(t, job.Child(), Sleeping, "sleep"), first); got != (i == 0) {
			t.Errorf("%s: got %v", kind, got)
		}
	}
}

func TestAtWork(t *testing.T) {
	idle := sleeper(t)
	busy := await(t, rigtest.StartJob(t, "while :; do :; done").PID, Running, "sh")
	// It takes next to no CPU, and writes a byte whenever it is given a line.
	lines, input := io.Pipe()
	script := exec.Command("sh", "-c", "while read _; do printf x >/dev/null; done")
	script.Stdin = lines
	writer := await(t, rigtest.Start(t, script).PID, Sleeping, "sh")
	defer input.Close()
	go func() {
		for range time.Tick(time.Second) {
			if _, err := fmt.Fprintln(input); err != nil {
				return
			}
		}
	}()
	rigtest.Eventually(t, func() bool {
		return slices.Equal(System{}.AtWork([]Process{idle, busy, writer}), []Process{busy, writer})
	})
}
