package main_test

import (
	"os/exec"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// startJob starts a process that only sleeps, for a scenario to list. It ends with the test.
func startJob(t *testing.T) *rigtest.Job {
	t.Helper()
	return rigtest.Start(t, exec.Command("sleep", "600"))
}
