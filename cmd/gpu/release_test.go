package main_test

import (
	"encoding/csv"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var pin = flag.Bool("pin", false, "add what the binary offers to the released interface")

const releaseFolder = "../../testdata/release"

// releasedCall is a command line, and what a script may rely on in its answer.
type releasedCall struct {
	args     string
	promises []string
}

// TestReleasedInterface fails when a flag, exit code, JSON key, CSV column or metric has gone.
func TestReleasedInterface(t *testing.T) {
	t.Parallel()
	path := filepath.Join(releaseFolder, "interface.txt")
	calls := readReleasedCalls(t, path)
	if *pin {
		pinCalls(t, path, calls)
		return
	}
	for _, call := range calls {
		t.Run(call.args, func(t *testing.T) {
			t.Parallel()
			if len(call.promises) == 0 {
				t.Fatal("nothing is pinned for this call")
			}
			offered := offeredBy(t, call.args)
			for _, promise := range call.promises {
				if !slices.Contains(offered, promise) {
					t.Errorf("no longer true: %s", promise)
				}
			}
		})
	}
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func readReleasedCalls(t *testing.T, path string) (calls []releasedCall) {
	t.Helper()
	for _, block := range strings.Split(readText(t, path), "$ gpu")[1:] {
		lines := strings.Split(strings.TrimRight(block, "\n"), "\n")
		calls = append(calls, releasedCall{args: strings.TrimSpace(lines[0]), promises: lines[1:]})
	}
	return calls
}

// pinCalls only ever adds, so that it cannot be used to hide a broken promise.
func pinCalls(t *testing.T, path string, calls []releasedCall) {
	t.Helper()
	var blocks []string
	for _, call := range calls {
		promises := append(call.promises, offeredBy(t, call.args)...)
		slices.Sort(promises)
		heading := strings.TrimSpace("$ gpu " + call.args)
		blocks = append(blocks, heading+"\n"+strings.Join(slices.Compact(promises), "\n")+"\n")
	}
	if err := os.WriteFile(path, []byte(strings.Join(blocks, "\n")), 0o644); err != nil {
		t.Fatal(err)
	}
}

// offeredBy runs a call from the top of the repository, and lists what its answer has.
func offeredBy(t *testing.T, args string) []string {
	t.Helper()
	cmd := gpuCommand(t, nil, strings.Fields(strings.ReplaceAll(args, "$TMP", t.TempDir()))...)
	cmd.Dir = "../.."
	stdout, _, code := runCommand(t, cmd)
	offered := []string{fmt.Sprint("exit ", code)}
	switch {
	case strings.Contains(args, "--help"):
		return append(offered, flagsIn(stdout)...)
	case strings.Contains(args, "--json"):
		return append(offered, keysIn("", json.RawMessage(stdout))...)
	case strings.Contains(args, "--format csv"):
		return append(offered, columnsIn(t, stdout)...)
	case strings.Contains(args, "--format prometheus"):
		return append(offered, metricsIn(stdout)...)
	}
	return offered
}

func flagsIn(help string) (flags []string) {
	line := regexp.MustCompile(`(?m)^ +(-\w, )?(--[\w-]+)( \w+)?(\[=)?`)
	for _, match := range line.FindAllStringSubmatch(help, -1) {
		short, name := match[1], match[2]
		switch {
		case match[4] != "":
			name += "[=VALUE]"
		case match[3] != "":
			name += " VALUE"
		}
		flags = append(flags, "flag "+name)
		if short != "" {
			flags = append(flags, "flag "+short+name)
		}
	}
	return flags
}

// keysIn lists the path of every key in a JSON value.
func keysIn(path string, value json.RawMessage) (keys []string) {
	var list []json.RawMessage
	if json.Unmarshal(value, &list) == nil {
		for _, item := range list {
			keys = append(keys, keysIn(path+"[]", item)...)
		}
		return keys
	}
	var object map[string]json.RawMessage
	if json.Unmarshal(value, &object) != nil {
		return nil
	}
	for name, member := range object {
		keys = append(keys, "key "+path+"."+name)
		keys = append(keys, keysIn(path+"."+name, member)...)
	}
	return keys
}

// columnsIn gives positions too, since scripts cut columns by number.
func columnsIn(t *testing.T, text string) (columns []string) {
	t.Helper()
	header, err := csv.NewReader(strings.NewReader(text)).Read()
	if err != nil {
		t.Fatal(err)
	}
	for i, name := range header {
		columns = append(columns, fmt.Sprintf("column %02d %s", i+1, name))
	}
	return columns
}

func metricsIn(text string) (metrics []string) {
	series := regexp.MustCompile(`(?m)^(\w+)\{(.*)\} `)
	label := regexp.MustCompile(`(\w+)="`)
	for _, match := range series.FindAllStringSubmatch(text, -1) {
		for _, name := range label.FindAllStringSubmatch(match[2], -1) {
			metrics = append(metrics, "metric "+match[1]+" by "+name[1])
		}
	}
	return metrics
}
