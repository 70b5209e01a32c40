// Command picture draws the README's pictures from the real program, run under tmux. From the top
// of the repository it writes docs/status.svg and docs/bound.svg, or only those that are named:
//
//	go run ./docs/gen/picture [status] [bound]
package main

import (
	"fmt"
	"html"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	columns, rows         = 100, 32
	cellWidth, cellHeight = 9, 19
	margin                = 14
)

type picture struct {
	name     string
	script   string
	exposure time.Duration
}

func main() {
	if err := draw(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func draw(names []string) error {
	dir, err := os.MkdirTemp("", "gpu-picture-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if out, err := exec.Command("go", "build", "-o", dir, "./cmd/gpu").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	for _, p := range []picture{
		// cat keeps the window open.
		{"status", "echo '$ gpu --demo'; ./gpu --demo --color always 2>/dev/null; cat", 2 * time.Second},
		// By then the demo's job has gone from tensor to memory, and left a trail.
		{"bound", "./gpu bound --watch --demo --color always", 14500 * time.Millisecond},
	} {
		if len(names) > 0 && !slices.Contains(names, p.name) {
			continue
		}
		screen, err := p.capture(dir)
		if err != nil {
			return fmt.Errorf("tmux: %w", err)
		}
		if err := os.WriteFile(filepath.Join("docs", p.name+".svg"), []byte(render(screen)), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// capture runs the script in the folder that has the program, and returns the screen.
func (p picture) capture(dir string) (string, error) {
	tmux := func(args ...string) ([]byte, error) {
		options := []string{"-u", "-f", os.DevNull, "-S", filepath.Join(dir, p.name+".tmux")}
		return exec.Command("tmux", append(options, args...)...).Output()
	}
	_, err := tmux("new-session", "-d", "-c", dir, "-x", fmt.Sprint(columns), "-y", fmt.Sprint(rows),
		"env", "LC_ALL=C.UTF-8", "sh", "-c", p.script)
	if err != nil {
		return "", err
	}
	time.Sleep(p.exposure)
	screen, err := tmux("capture-pane", "-p", "-e", ";", "kill-server")
	return string(screen), err
}

// pen is the terminal's drawing state.
type pen struct{ color, weight string }

func (p *pen) apply(codes string) {
	for code := range strings.SplitSeq(codes, ";") {
		switch {
		case code == "0" || code == "":
			*p = pen{}
		case code == "1" || code == "2":
			p.weight = "w" + code
		case code == "39":
			p.color = ""
		case strings.HasPrefix(code, "3"):
			p.color = "c" + code
		}
	}
}

func render(screen string) string {
	lines := strings.Split(strings.TrimRight(screen, "\n"), "\n")
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="15" fill="#d8dee9">
<style>text{white-space:pre}.w1{font-weight:bold}.w2{opacity:.55}.c31{fill:#f47067}.c32{fill:#6bc46d}.c33{fill:#e3b341}.c34{fill:#6cb6ff}.c35{fill:#dcbdfb}.c36{fill:#56c8d8}</style>
<rect width="100%%" height="100%%" rx="8" fill="#161b22"/>
`, columns*cellWidth+2*margin, len(lines)*cellHeight+2*margin)
	var p pen
	for row, line := range lines {
		column := 0
		for i, run := range strings.Split(line, "\x1b[") {
			if i > 0 {
				var codes string
				codes, run, _ = strings.Cut(run, "m")
				p.apply(codes)
			}
			length := utf8.RuneCountInString(run)
			if strings.TrimSpace(run) != "" {
				fmt.Fprintf(&svg, `<text x="%d" y="%d" textLength="%d" class="%s %s">%s</text>`+"\n",
					margin+column*cellWidth, margin+row*cellHeight+15, length*cellWidth, p.color, p.weight, html.EscapeString(run))
			}
			column += length
		}
	}
	return svg.String() + "</svg>\n"
}
