package smilog

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestALoggersPrefix(t *testing.T) {
	const want = "#0 +0 util=90\n#1 +0 util=10\n#0 +5 util=90\n#1 +5 util=10"
	for _, format := range []string{
		"%s - INFO - ", "%s - gpu.monitor - INFO - ", "%s INFO ", "[%s] [INFO] ", "%s | INFO     | ", "INFO:root:%s ",
		"%s workstation nvidia-smi[42]: ", "monitor-1  | %s ", "3: %s - DEBUG - ",
	} {
		prefix := func(at time.Time) string { return fmt.Sprintf(format, at.Format(time.DateTime)) }
		for form, parts := range stampableForms() {
			got := read(stampedLog(prefix, parts[0], parts[1]))
			if got.String() != want || strings.Contains(got.warnings, "line") {
				t.Errorf("%s behind %q: %v, %q:\n%s", form, format, got.err, got.warnings, got)
			}
		}
	}
}

func TestAnUnknownPrefixIsNamed(t *testing.T) {
	got := read("monitor> memory.used [MiB], utilization.gpu [%]\nmonitor> 500 MiB, 90 %\n")
	got.expect(t, "#0 util=90", `not read: "monitor> memory.used [MiB]"`)
}

func TestAnotherRanksNumbersAreNoCards(t *testing.T) {
	read("0: index, power.draw [W]\n0: 0, 70 W\n1: 1, 0.5\n1: 2, 0.4\n").expect(t, "#0 power=70", "skipped 2 lines")
	read("0: # gpu sm mclk\n0: 0 90 0\n1: 1 5 3\n1: 2 4 3\n").expect(t, "#0 util=90", "skipped 2 lines")
}
