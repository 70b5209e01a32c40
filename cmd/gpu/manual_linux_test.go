package main_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const repository = "../.."

// manualPages returns the README and the pages under docs, by path.
func manualPages(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(repository, "docs", "*.md"))
	if err != nil {
		t.Fatal(err)
	}
	pages := map[string]string{}
	for _, path := range append(paths, filepath.Join(repository, "README.md")) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func codeBlocks(page, language string) (joined string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		joined += match[1]
	}
	return joined
}

// runInShell runs a line that must succeed, and returns what a terminal would show.
func runInShell(t *testing.T, dir, line string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
	cmd.Dir = dir
	cmd.Env = append(gpuCommand(t, nil).Env, "LC_ALL=C.UTF-8", "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	cmd.Env = append(cmd.Env, env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", line, err, out)
	}
	return strings.TrimPrefix(string(out), "gpu: demo: this is a simulated machine\n")
}

func TestReadmeSetUp(t *testing.T) {
	t.Parallel()
	installed, shown := t.TempDir(), ""
	for line := range strings.Lines(codeBlocks(manualPages(t)[filepath.Join(repository, "README.md")], "sh")) {
		if line != "go test ./...\n" { // which is running
			shown += runInShell(t, repository, line, "GOBIN="+installed)
		}
	}
	wantText(t, shown, "8 GPUs")
	wantText(t, runInShell(t, installed, "./gpu --version"), "gpu version")
}

// A line of three dots in a sample stands for any lines.
func TestManualSamples(t *testing.T) {
	t.Parallel()
	fixtures, err := filepath.Abs(filepath.Join(repository, "testdata"))
	if err != nil {
		t.Fatal(err)
	}
	samples := 0
	for path, page := range manualPages(t) {
		for _, sample := range regexp.MustCompile(`(?m)^\$ `).Split(codeBlocks(page, "console"), -1)[1:] {
			line, want, _ := strings.Cut(sample, "\n")
			samples++
			t.Run(filepath.Base(path)+" "+line, func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				if err := os.Symlink(fixtures, filepath.Join(dir, "testdata")); err != nil {
					t.Fatal(err)
				}
				pattern := strings.ReplaceAll(regexp.QuoteMeta(want), `\.\.\.`+"\n", `(.*\n)*`)
				if strings.Contains(line, "--demo bound") { // its means depend on when the ticks arrive
					pattern = regexp.MustCompile(`\d+%`).ReplaceAllLiteralString(pattern, `\d+%`)
					pattern = regexp.MustCompile(`\d+\\\.\d+[×x]`).ReplaceAllLiteralString(pattern, `[\d.]+[×x]`)
				}
				if got := runInShell(t, dir, line); !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
					t.Errorf("the page shows:\n%s\nbut it prints:\n%s", want, got)
				}
			})
		}
	}
	if samples < 5 {
		t.Errorf("found %d samples, want one of each command at least", samples)
	}
}

func TestManualLinks(t *testing.T) {
	t.Parallel()
	pages := manualPages(t)
	for path, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(page, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			}
			if link[2] != "" && !slices.Contains(anchorsOf(pages[target]), link[2]) {
				t.Errorf("%s: %s has no heading %s", path, target, link[2])
			}
		}
	}
}

// anchorsOf names the headings as GitHub does: in lower case, without punctuation, with hyphens for spaces.
func anchorsOf(page string) []string {
	punctuation := regexp.MustCompile(`[^\w -]`)
	var anchors []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		plain := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(plain, " ", "-"))
	}
	return anchors
}
