package job

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/procinfo"
)

func becomeSubreaper() bool { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil }

// ReapOrphans collects adopted processes when they end, as init would have, until ctx ends.
func (j *Job) ReapOrphans(ctx context.Context) {
	// An nvidia-smi that has ended is ours too, and os/exec gets this long to collect it first.
	const headStart = time.Second

	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	defer signal.Stop(ended)
	for {
		zombies := slices.DeleteFunc(visibleProcesses(procinfo.System{}), func(p procinfo.Process) bool {
			return p.Parent != os.Getpid() || p.PID == j.PID() || !p.Exited()
		})
		if !pause.For(ctx, headStart) {
			return
		}
		for _, p := range zombies {
			_, _ = unix.Wait4(p.PID, nil, unix.WNOHANG, nil) // it fails for one that has been collected
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return
		}
	}
}
