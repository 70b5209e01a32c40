package ledger

import "testing"

func TestStepTitle(t *testing.T) {
	for title, want := range map[string]string{
		"slurmstepd: [25.batch]":        "25",
		"slurmstepd: [25.0 stepmgr]":    "25",
		"slurmstepd: [epilog]":          "",
		"/usr/sbin/slurmstepd infinity": "",
		"grep slurmstepd: [25.0]":       "",
	} {
		if got := parseStepTitle(title); got != want {
			t.Errorf("%q: got %q, want %q", title, got, want)
		}
	}
}
