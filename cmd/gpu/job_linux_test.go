package main_test

import (
	"fmt"
	"os/exec"
	"sync/atomic"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

var sleepers atomic.Int32

// sleep returns a command line that no other job has. All jobs share a parent, so gpu would take
// a parallel test's identical job for a restart.
func sleep() string { return fmt.Sprint("sleep 600.", sleepers.Add(1)) }

// startJob starts a process that only sleeps, for a scenario to list. It ends with the test.
func startJob(t *testing.T) *rigtest.Job {
	t.Helper()
	return rigtest.Start(t, exec.Command("sleep", sleep()[len("sleep "):]))
}
