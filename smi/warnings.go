package smi

import (
	"slices"
	"strings"
	"sync"
)

// warningSet gathers the warnings of several calls, each of which repeats them.
type warningSet struct {
	mu    sync.Mutex
	lines []string
}

func (w *warningSet) add(lines []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, line := range lines {
		if !slices.Contains(w.lines, line) {
			w.lines = append(w.lines, line)
		}
	}
}

// TakeWarnings returns the warnings that came with nvidia-smi's answers since it was last called,
// such as that a card's infoROM is corrupt. Each is given once.
func (c *Client) TakeWarnings() []string {
	c.warnings.mu.Lock()
	defer c.warnings.mu.Unlock()
	lines := c.warnings.lines
	c.warnings.lines = nil
	return lines
}

// cutWarnings takes the WARNING lines off the end of an answer.
func cutWarnings(out string) (body string, warnings []string) {
	body = out
	for {
		trimmed := strings.TrimRight(body, " \r\n")
		lastLine := strings.LastIndexByte(trimmed, '\n') + 1
		text, isWarning := strings.CutPrefix(trimmed[lastLine:], "WARNING:")
		if !isWarning {
			return body, warnings
		}
		warnings = slices.Insert(warnings, 0, "nvidia-smi says: "+strings.TrimSpace(text))
		body = body[:lastLine]
	}
}
