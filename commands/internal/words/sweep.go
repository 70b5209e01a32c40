package words

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Sweep is commands that are listed side by side, each as [Command] gives it.
type Sweep struct {
	gap    string             // stands for what is left out
	trials map[string][]trial // by program
}

// trial is a command in parts.
type trial struct {
	head    []string // up to the script
	options []string // a flag and its value are one
}

// NewSweep takes the commands, and the mark for what is left out of one.
func NewSweep(commands []string, gap string) Sweep {
	s := Sweep{gap: gap, trials: map[string][]trial{}}
	for _, line := range slices.Compact(slices.Sorted(slices.Values(commands))) {
		program, t := parseTrial(line)
		s.trials[program] = append(s.trials[program], t)
	}
	return s
}

func parseTrial(line string) (program string, t trial) {
	c := parseCommand(line)
	all := strings.Fields(line)
	t.head = all[:max(len(all)-len(c.arguments), 0)]
	for i, word := range c.arguments {
		if i > 0 && takesValue(c.arguments[i-1]) && !takesValue(word) && !strings.HasPrefix(word, "--") {
			t.options[len(t.options)-1] += " " + word
		} else {
			t.options = append(t.options, word)
		}
	}
	return c.program(), t
}

// takesValue reports a word such as --lr, and not --lr=1 or -1.
func takesValue(word string) bool {
	return len(word) > 1 && word[0] == '-' && !strings.ContainsAny(word[1:2], "0123456789.") && !strings.Contains(word, "=")
}

// Shorten brings one of the commands down to a width, and keeps what tells it from the others that
// run its program. What cannot be shortened so is left for the caller to cut at its end.
func (s Sweep) Shorten(line string, width int) string {
	fits := func(text string) bool { return utf8.RuneCountInString(text) <= width }
	if fits(line) {
		return line
	}
	program, t := parseTrial(line)
	kept := t.tellingOptions(s.trials[program])
	if !slices.Contains(kept, true) {
		return line
	}
	isTooLong := func() bool { return !fits(s.join(t, kept)) }
	cutStarts := func(separators string) {
		for i, option := range t.options {
			if kept[i] && isTooLong() {
				t.options[i] = s.withoutSharedStart(option, separators, s.trials[program])
			}
		}
	}
	// It gives up the interpreter, the folders of a value, the script and last the names of the flags.
	if isTooLong() {
		t.head = []string{program}
	}
	cutStarts("/")
	if isTooLong() {
		t.head = nil
	}
	cutStarts(" =_")
	for i := range kept {
		more := slices.Clone(kept)
		more[i] = true
		if !fits(s.join(t, more)) {
			break
		}
		kept = more
	}
	return s.join(t, kept)
}

// tellingOptions picks options until no other trial has all of them. Each is the one that rules out
// most trials for its length, so that --lr comes before a folder that is named after it.
func (t trial) tellingOptions(alike []trial) []bool {
	kept := make([]bool, len(t.options))
	for {
		best, bestWorth := -1, 0.0
		for i, option := range t.options {
			ruledOut := 0
			for _, other := range alike {
				if !slices.Contains(other.options, option) {
					ruledOut++
				}
			}
			if worth := float64(ruledOut) / float64(len(option)); worth > bestWorth {
				best, bestWorth = i, worth
			}
		}
		if best < 0 {
			return kept
		}
		kept[best] = true
		alike = slices.DeleteFunc(slices.Clone(alike), func(other trial) bool { return !slices.Contains(other.options, t.options[best]) })
	}
}

// withoutSharedStart cuts an option at the last separator before it departs from the others of its flag.
func (s Sweep) withoutSharedStart(option, separators string, trials []trial) string {
	flag := option[:strings.IndexAny(option, " =/")+1]
	start := option
	for _, t := range trials {
		for _, other := range t.options {
			for strings.HasPrefix(other, flag) && !strings.HasPrefix(other, start) {
				start = start[:len(start)-1]
			}
		}
	}
	if at := strings.LastIndexAny(start, separators); at >= 0 {
		return s.gap + option[at+1:]
	}
	return option
}

func (s Sweep) join(t trial, kept []bool) string {
	parts := slices.Clone(t.head)
	for i, option := range t.options {
		switch {
		case kept[i]:
			parts = append(parts, option)
		case i == 0 || kept[i-1]:
			parts = append(parts, s.gap)
		}
	}
	return strings.ReplaceAll(strings.Join(parts, " "), s.gap+" "+s.gap, s.gap)
}
