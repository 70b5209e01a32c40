package smilog

import (
	"regexp"
	"strings"
	"sync"
)

// levelPattern matches what Python's logging puts before a message, in its usual formats: the level,
// with the logger's name before or after it.
var levelPattern = sync.OnceValue(func() *regexp.Regexp {
	const name, mark = `[\w.]+`, ` +[|-] +`
	return regexp.MustCompile(`^(?:` + name + mark + `)?\[?(?:INFO|DEBUG)\]?(?::` + name + `:|:|` + mark + `| +)`)
})

// withoutLevel takes a logging level off a line. A label and a stamp before it stay.
func withoutLevel(text string) string {
	if !containsAny(text, "INFO", "DEBUG") {
		return text
	}
	_, rest := cutFirstLabel(text)
	rest = rest[len(leadingStamp(rest)):]
	level := levelPattern().FindString(rest)
	if level == "" {
		return text
	}
	before := text[:len(text)-len(rest)]
	if !strings.Contains(before, "|") {
		level = strings.TrimRight(level, "| ") // a lone bar starts a line of nvidia-smi's table
	}
	return before + strings.TrimLeft(rest[len(level):], " ")
}
