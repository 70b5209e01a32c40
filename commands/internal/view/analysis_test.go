package view

import (
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

func TestMarkdownKeepsOutsideTextAsText(t *testing.T) {
	got := markdownText("[a](https://x.y) <b> `c` *d* | @e\n# f")
	want := "\\[a\\](https:\u2060//x.y) &lt;b\\> \\`c\\` \\*d\\* \\| @\u2060e \\# f"
	if got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestMemoryOfUnknownSizeDoesNotLookFull(t *testing.T) {
	for header, full := range map[string]bool{"memory.total [MiB]": true, "temperature.memory": false} {
		text := "memory.used [MiB], " + header + "\n" + strings.Repeat("90, 90\n", 9)
		gpus := logs.Load([]logs.Source{logs.FromText("x", text)}, smilog.Options{}, summary.Digest).Results[0]
		if line := memoryLine(Style{}, gpus[0], gpus[0].Length(), 8); len(line) != 8 || strings.Contains(line, "#") != full {
			t.Errorf("with %s: %q", header, line)
		}
	}
}
