package main

import "testing"

func TestVersionsAreSpeltAsPipWants(t *testing.T) {
	for version, want := range map[string]string{
		"1.2.0":                  "1.2.0",
		"1.2.0-rc.1":             "1.2.0rc1",
		"1.2.0-beta2":            "1.2.0b2",
		"0.0.0-SNAPSHOT-211b2b6": "0.0.0+snapshot.211b2b6",
	} {
		if got := pythonVersion(version); got != want {
			t.Errorf("%s gives %s, not %s", version, got, want)
		}
	}
}
