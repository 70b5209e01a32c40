package view

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

func TestMarkdownKeepsOutsideTextAsText(t *testing.T) {
	got := markdownText("[a](https://x.y) <b> `c` *d* | @e\n# f")
	want := "\\[a\\](https:\u2060//x.y) &lt;b\\> \\`c\\` \\*d\\* \\| @\u2060e \\# f"
	if got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

// analysisOf reports on a log with a row a minute, of the memory, utilisation and power that row gives.
func analysisOf(minutes int, row func(minute int) string) Analysis {
	var text strings.Builder
	text.WriteString("timestamp, memory.used [MiB], utilization.gpu [%], power.draw [W]\n")
	for minute := range minutes {
		fmt.Fprintf(&text, "2026/01/05 %02d:%02d:00.000, %s\n", minute/60, minute%60, row(minute))
	}
	return analysisOfText(text.String())
}

func analysisOfText(text string) Analysis {
	return analysisOfLogs(logs.Load([]logs.Source{logs.FromText("x", text)}, smilog.Options{}, phases.Read).Results)
}

func TestManyRunsGetARowEachAndSomeTheirCards(t *testing.T) {
	table := analysisOf(600, func(minute int) string {
		if minute%10 >= 8 {
			return "0, 0, 60"
		}
		return "9000, 40, 200"
	}).Table(Style{Width: 100})
	for text, count := range map[string]int{"60 runs: 40% utilised": 1, " in x ": 60, "warning:": 50, "and 10 more": 1, "CARD": 12} {
		if strings.Count(table, text) != count {
			t.Fatalf("want %q %d times in\n%s", text, count, table)
		}
	}
}

func TestMemoryOfUnknownSizeDoesNotLookFull(t *testing.T) {
	for header, full := range map[string]bool{"memory.total [MiB]": true, "temperature.memory": false} {
		text := "memory.used [MiB], " + header + "\n" + strings.Repeat("90, 90\n", 9)
		c := analysisOfText(text).GPUs[0].Card
		if line := memoryLine(Style{}, c, c.Whole.Window, 8); len(line) != 8 || strings.Contains(line, "#") != full {
			t.Errorf("with %s: %q", header, line)
		}
	}
}
