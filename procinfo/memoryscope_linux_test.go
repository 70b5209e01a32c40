package procinfo

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheMemoryLimitAndTheKillsAreThoseOfTheNearestGroupsThatHaveThem(t *testing.T) {
	const v1, v2 = "/sys/fs/cgroup/memory", "/sys/fs/cgroup"
	for name, c := range map[string]struct {
		files        map[string]string
		limit, kills int64
	}{
		"version 2, with the limit above and no controller in the leaf": {map[string]string{
			"/proc/7/cgroup":               "0::/job/step/task\n",
			v2 + "/job/memory.max":         "4096\n",
			v2 + "/job/memory.events":      "oom 9\noom_kill 9\n",
			v2 + "/job/step/memory.max":    "max\n",
			v2 + "/job/step/memory.events": "oom 5\noom_kill 2\noom_group_kill 0\n",
		}, 4096, 2},
		"version 1 in a container, whose own group is the root": {map[string]string{
			"/proc/7/cgroup":              "4:memory:/docker/abc\n0::/\n",
			v1 + "/memory.limit_in_bytes": "8192\n",
			v1 + "/memory.oom_control":    "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n",
		}, 8192, 3},
		"no group": {map[string]string{"/proc/7/cgroup": "0::/\n"}, 1 << 30, 40},
	} {
		root := t.TempDir()
		c.files["/proc/meminfo"] = "MemTotal:        1048576 kB\n"
		c.files["/proc/vmstat"] = "pgfault 1\noom_kill 40\n"
		for path, text := range c.files {
			_ = os.MkdirAll(filepath.Dir(root+path), 0o755) // or the write fails
			if err := os.WriteFile(root+path, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		scope, _ := readMemoryScope(root, 7)
		limit, _ := scope.Limit()
		if kills, _ := scope.Kills(); limit != c.limit || kills != c.kills {
			t.Errorf("%s: a limit of %d, and %d kills", name, limit, kills)
		}
	}
}
