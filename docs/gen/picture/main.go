// Command picture renders the README's picture from the real program, run under tmux:
//
//	go run ./docs/gen/picture > docs/bound.svg
package main

import (
	"fmt"
	"html"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	columns, rows         = 100, 32
	cellWidth, cellHeight = 9, 19
	margin                = 14
	// By then the demo's job has gone from tensor to memory, and left a trail.
	exposure = 14500 * time.Millisecond
)

func main() {
	screen, err := capture()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(render(screen))
}

func capture() (string, error) {
	dir, err := os.MkdirTemp("", "gpu-picture-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	gpu := filepath.Join(dir, "gpu")
	if out, err := exec.Command("go", "build", "-o", gpu, "./cmd/gpu").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	tmux := func(args ...string) ([]byte, error) {
		return exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(dir, "tmux")}, args...)...).Output()
	}
	if _, err := tmux("new-session", "-d", "-x", fmt.Sprint(columns), "-y", fmt.Sprint(rows),
		"env", "LC_ALL=C.UTF-8", gpu, "bound", "--watch", "--demo", "--color", "always"); err != nil {
		return "", fmt.Errorf("tmux: %w", err)
	}
	time.Sleep(exposure)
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
<style>text{white-space:pre}.w1{font-weight:bold}.w2{opacity:.55}.c31{fill:#f47067}.c32{fill:#6bc46d}.c33{fill:#e3b341}.c35{fill:#dcbdfb}.c36{fill:#56c8d8}</style>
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
