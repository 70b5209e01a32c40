package smi

import (
	"slices"
	"strings"
)

// TakeWarnings returns the warnings that came with nvidia-smi's answers since it was last called,
// such as that a card's infoROM is corrupt. Each is given once.
func (c *Client) TakeWarnings() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	lines := c.warnings
	c.warnings = nil
	return lines
}

// addWarnings keeps each once, since every call repeats them.
func (c *Client) addWarnings(lines []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, line := range lines {
		if !slices.Contains(c.warnings, line) {
			c.warnings = append(c.warnings, line)
		}
	}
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
