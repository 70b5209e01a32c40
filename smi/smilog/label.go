package smilog

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/gpu-toolbox/gpu/smi"
)

// label is what a launcher puts before each line to say which process printed it.
type label struct {
	rank smi.Optional[int]
	host string
	// isOfJournal means that a program and its PID follow the host, so that it is surely a host.
	isOfJournal bool
}

// labelPattern has one group for each kind of label.
var labelPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:` + strings.Join([]string{
		`(\d{1,6}):(?:\s|$)`, // srun -l
		`(?:\w{3} \w{3} [ \d:]{16})?\[(?:[^\]]*,)?(\d{1,6})\](?:\[[^\]]*\])?<std(?:out|err)>:`, // mpirun --tag-output, horovodrun
		`\[(\d{1,6})\](?:\s|$)`,          // mpiexec -prepend-rank
		`\[(?:rank|default)(\d{1,6})\]:`, // torchrun
		`(?:` + strings.Join(hostLabels[:], "|") + `)(?:\s|$)`,
	}, "|") + `)`)
})

// hostLabels give a name where the others give a rank.
var hostLabels = [...]string{
	`([a-z][a-z0-9_.-]{0,62}|\d{1,3}(?:\.\d{1,3}){3}):`, // pdsh and clush
	`\(([^()]{0,80}pid=\d+(?:, ip=[\d.]+)?)\)`,          // Ray
	`\[pod/([^/\]]+)/[^\]]+\]`,                          // kubectl logs --prefix
	`([a-z][\w.-]{0,62}[_-]\d+) +\|`,                    // docker compose logs
	`([A-Za-z][\w.-]{0,62}) [\w.-]+\[\d+\]:`,            // journalctl and syslog
}

// cutLabel returns the zero label and the whole line if it has none. A stamp before the label stays
// on the line. Any "word: " passes for a host here; see [label.isSure].
func cutLabel(text string) (label, string) {
	first, rest := cutFirstLabel(text)
	if first != (label{}) || !mayHaveLaterLabel(text) {
		return first, rest
	}
	stamp := leadingStamp(text)
	if later, rest := cutFirstLabel(text[len(stamp):]); later.isSure() {
		return later, strings.TrimSpace(stamp + rest)
	}
	return label{}, text
}

func cutFirstLabel(text string) (label, string) {
	if !mayHaveLabel(text) {
		return label{}, text
	}
	match := labelPattern().FindStringSubmatch(text)
	if match == nil {
		return label{}, text
	}
	rest := strings.TrimLeft(text[len(match[0]):], " ")
	if host := strings.Join(match[len(match)-len(hostLabels):], ""); host != "" {
		return label{host: strings.Clone(host), isOfJournal: match[len(match)-1] != ""}, rest
	}
	rank, _ := strconv.Atoi(strings.Join(match[1:], ""))
	return label{rank: smi.Some(rank)}, rest
}

// mayHaveLabel spares most lines the pattern.
func mayHaveLabel(text string) bool {
	firstWord, rest, _ := strings.Cut(text, " ")
	startsOne := strings.HasPrefix(text, "[") || strings.HasPrefix(text, "(")
	endsOne := strings.HasSuffix(firstWord, ":") || strings.HasPrefix(strings.TrimLeft(rest, " "), "|")
	return startsOne || endsOne || containsAny(text, "<std", "]:")
}

// mayHaveLaterLabel spares most lines the search for a stamp. It looks for what may be a label behind
// what may be the end of a time, which "step 5: " is not.
func mayHaveLaterLabel(text string) bool {
	const room = 96 // for a stamp and a label
	start := text[:min(len(text), room)]
	if strings.Contains(start, "]:") {
		return true
	}
	if !containsAny(start, ": ", " [", " (") && !strings.HasSuffix(text, ":") {
		return false
	}
	followsTime := false
	for word := range strings.FieldsSeq(start) {
		if followsTime && mayHaveLabel(word) {
			return true
		}
		last := word[len(word)-1]
		followsTime = isDigit(last) || strings.IndexByte("]:,|-ZMCT", last) >= 0
	}
	return false
}

// isSure tells a rank or a numbered host from "warning: ", which is a host only if a header follows.
func (l label) isSure() bool {
	return l.rank.Known || l.isOfJournal || strings.ContainsAny(l.host, "0123456789")
}
