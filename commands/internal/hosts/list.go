package hosts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Names returns the hosts in lists such as "box1,box2" and "@FILE", each once and in order.
func Names(lists []string) (names []string, err error) {
	for item := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		var more []string
		if path, isFile := strings.CutPrefix(strings.TrimSpace(item), "@"); isFile {
			more, err = namesInFile(path)
		} else {
			more, err = namesInLine(item)
		}
		if err != nil {
			return nil, err
		}
		for _, name := range more {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return nil, errors.New("no host is named")
	}
	return names, nil
}

func namesInFile(path string) (names []string, err error) {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome { // which a shell leaves alone after the @
		home, _ := os.UserHomeDir()
		path = filepath.Join(home, rest)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		line, _, _ = strings.Cut(line, "#")
		more, err := namesInLine(line)
		if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, i+1, err)
		}
		names = append(names, more...)
	}
	return names, nil
}

// namesInLine lets through nothing that is an option or means something to a shell, since ssh
// pastes the host and the user into a ProxyCommand.
func namesInLine(line string) ([]string, error) {
	valid := regexp.MustCompile(`^(ssh://)?(\w[\w.+-]*@)*[\w:][\w.:%+-]*$`)
	names := strings.FieldsFunc(line, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for _, name := range names {
		if !valid.MatchString(name) {
			return nil, fmt.Errorf("%.80q is not the name of a host", name)
		}
	}
	return names, nil
}
