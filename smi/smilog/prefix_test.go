package smilog

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// stampedLog prints a header and two rounds, five seconds apart, with a prefix before every line.
func stampedLog(prefix func(at time.Time) string, header, round string) string {
	var text strings.Builder
	for i, lines := range []string{header + round, round} {
		for line := range strings.Lines(lines) {
			text.WriteString(prefix(start().Add(time.Duration(5*i)*time.Second)) + line)
		}
	}
	return text.String()
}

func stampableForms() map[string][2]string {
	tableCard := func(index, busy int) string {
		return fmt.Sprintf("|   %d  Tesla T4   On | 00000000:1%[1]d:00.0 Off |   0 |\n", index) +
			fmt.Sprintf("| N/A  N/A  P0  N/A / N/A | Not Supported |  %d%%  Default |\n", busy)
	}
	return map[string][2]string{
		"query":  {"index, utilization.gpu [%]\n", "0, 90 %\n1, 10 %\n"},
		"script": {"gpu,gpu_util\n", "0,90\n1,10\n"},
		"wide":   {"gpu0_util,gpu1_util\n", "90,10\n"},
		"dmon":   {"# gpu    sm  mclk\n# Idx     %     %\n", "    0    90     0\n    1    10     0\n"},
		"dcgmi":  {"#Entity   GPUTL\nID\n", "GPU 0     90\nGPU 1     10\n"},
		"table":  {"", "| NVIDIA-SMI 550.54 |\n" + tableCard(0, 90) + tableCard(1, 10)},
	}
}

func TestATimeBeforeEachLine(t *testing.T) {
	const want = "#0 +0 util=90\n#1 +0 util=10\n#0 +5 util=90\n#1 +5 util=10"
	prefixes := map[string]func(time.Time) string{}
	for _, layout := range []string{
		"2006-01-02 15:04:05 ", "2006-01-02 15:04:05: ", "2006-01-02 15:04:05,", "2006-01-02 15:04:05 | ", "2006-01-02 15:04:05\t",
		"2006-01-02 15:04:05,000 - ", "[2006-01-02 15:04:05] ", "[15:04:05]: ", "Jan 02 15:04:05 ", time.UnixDate + " ",
		"[" + time.UnixDate + "] ", "2006-01-02T15:04:05.000000000Z ", "2006-01-02_15-04-05 ", "2006/01/02 15:04:05.000, ",
	} {
		prefixes[layout] = func(at time.Time) string { return at.Format(layout) }
	}
	for _, mark := range []string{" ", ": ", ",", ".25 "} {
		prefixes["Unix"+mark] = func(at time.Time) string { return fmt.Sprint(at.Unix()) + mark }
	}
	for name, prefix := range prefixes {
		for form, parts := range stampableForms() {
			got := read(stampedLog(prefix, parts[0], parts[1]))
			if got.String() != want || strings.Contains(got.warnings, "line") {
				t.Errorf("%s behind %q: %v, %q:\n%s", form, name, got.err, got.warnings, got)
			}
		}
	}
}

func TestATimeAndARankInEitherOrder(t *testing.T) {
	for _, format := range []string{"%[1]s %[2]d: ", "%[2]d: %[1]s ", "[%[1]s] [rank%[2]d]:", "%[3]s[1,%[2]d]<stdout>:"} {
		for form, parts := range stampableForms() {
			var text string
			for rank := range 2 {
				prefix := func(at time.Time) string {
					return fmt.Sprintf(format, at.Format(time.DateTime), rank, at.Format(time.ANSIC))
				}
				text += stampedLog(prefix, parts[0], parts[1])
			}
			got := read(text)
			if len(got.cards) != 4 || got.cards[3].Rank != smi.Some(1) || !strings.HasSuffix(got.String(), "#2 +5 util=90\n#3 +5 util=10") {
				t.Errorf("%s behind %q: %v:\n%s", form, format, got.err, got)
			}
		}
	}
}

func TestStampsOnSomeLines(t *testing.T) {
	for _, tt := range []struct{ name, text, samples, warning string }{
		{"a time of the row's own wins", "[09:00:00] timestamp, power.draw\n[09:00:00] " + stamp(0) + ", 70\n[09:00:09] " + stamp(1000) + ", 80\n",
			"#0 +0 power=70\n#0 +1 power=80", ""},
		{"only on the header", "[09:00:00] index, power.draw\n0, 70\n1, 80\n", "#0 power=70\n#1 power=80", ""},
		{"over midnight", "[23:59:59] power.draw, index\n[23:59:59] 70, 0\n[00:00:01] 80, 0\n", "#0 +0 power=70\n#0 +2 power=80", ""},
		{"half a row is no stamp", stamp(0) + ", timestamp, power.draw\n" + stamp(1000) + ", 70\n", "#0 +0 power=70", "cut off"},
	} {
		t.Run(tt.name, func(t *testing.T) { read(tt.text).expect(t, tt.samples, tt.warning) })
	}
}

func TestAnUnknownLabelMayMergeCards(t *testing.T) {
	for _, log := range []string{formFile(t, "query.csv"), formFile(t, "table.log")} {
		var text strings.Builder
		for line := range strings.Lines(log) {
			text.WriteString("<a> " + line + "<b> " + line)
		}
		if got := read(text.String()); !strings.Contains(got.warnings, "merged") {
			t.Errorf("%v, %q", got.err, got.warnings)
		}
	}
}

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
