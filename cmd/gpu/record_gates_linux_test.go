package main_test

import (
	"os"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func TestRecordAppliesGatesUnlessTheJobFailed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags   []string
		jobExit string
		want    int
		said    string
	}{
		"passed":          {[]string{"--min-util", "40"}, "0", 0, "succeeded"},
		"failed":          {[]string{"--min-util", "60", "-q"}, "0", 1, "gate failed"},
		"the job's first": {[]string{"--min-util", "60"}, "7", 7, "gate failed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig, log := rigtest.New(t, "550", "gpu util=50 used=9000"), t.TempDir()+"/x.log"
			script := untilRows(log, " 50 %", 20) + "; exit " + c.jobExit
			cmd, _ := startRecording(t, rig, log, append(c.flags, "--", "sh", "-c", script)...)
			wantExit(t, exitOf(cmd), c.want)
			wantText(t, contents(log+".err"), c.said)
		})
	}
}

func TestAGateFailsWhenNothingWasRecorded(t *testing.T) {
	t.Parallel()
	_, stderr, code := runGPU(t, nil, "record", "-o", t.TempDir()+"/x.log", "--fail-on", "error", "--", "true")
	wantExit(t, code, 1)
	wantText(t, stderr, "nothing was recorded")
}

func TestABadBaselineIsRefusedBeforeTheJobStarts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rigtest.WriteFile(t, dir+"/notes.txt", "no log\n", 0o644)
	for _, baseline := range []string{"/missing.log", "/notes.txt"} {
		_, stderr, code := runGPU(t, nil, "record", "-o", dir+"/x.log", "--baseline", dir+baseline, "--", "touch", dir+"/ran")
		wantExit(t, code, 1)
		wantText(t, stderr, baseline, "cannot read the baseline")
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("the job ran, or a log was made: %v", left)
	}
}
