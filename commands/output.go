package commands

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"golang.org/x/term"

	"github.com/gpu-toolbox/gpu/commands/internal/screen"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// printable is a result that can be printed in every form. JSON comes from its fields.
type printable interface {
	Table(view.Style) string
	CSV() string
}

// The reports of some commands have a further form. Other commands refuse it as a flag.
type (
	metricsReport  interface{ Prometheus() string }
	markdownReport interface{ Markdown() string }
)

// print writes a report to standard output. One of a stream has its JSON on a single line.
func (a *App) print(r printable, streaming bool) error {
	text, err := a.render(r, streaming)
	if err != nil {
		return err
	}
	_, err = io.WriteString(a.stdout, text)
	return err
}

func (a *App) render(r printable, streaming bool) (string, error) {
	if metrics, ok := r.(metricsReport); ok && a.format == formatPrometheus {
		return metrics.Prometheus(), nil
	}
	if markdown, ok := r.(markdownReport); ok && a.format == formatMarkdown {
		return markdown.Markdown(), nil
	}
	switch a.format {
	case formatJSON:
		return view.JSON(r, streaming)
	case formatCSV:
		return r.CSV(), nil
	}
	return r.Table(a.style(a.stdout)), nil
}

// printNext prints one of a series of reports, in which CSV has its header once.
func (a *App) printNext(r printable, first bool) error {
	if a.format != formatCSV || first {
		return a.print(r, true)
	}
	_, rows, _ := strings.Cut(r.CSV(), "\n")
	_, err := io.WriteString(a.stdout, rows)
	return err
}

func (a *App) remarkf(format string, args ...any) {
	fmt.Fprintln(a.stderr, "gpu: "+words.Clean(fmt.Sprintf(format, args...)))
}

func (a *App) warn(warnings ...string) {
	for _, warning := range warnings {
		a.remarkf("warning: %s", warning)
	}
}

// cleanWriter keeps the process names in raw output from driving the terminal.
type cleanWriter struct{ io.Writer }

func (w cleanWriter) Write(p []byte) (int, error) {
	lines := strings.Split(string(p), "\n")
	for i := range lines {
		lines[i] = words.Clean(strings.TrimSuffix(lines[i], "\r"))
	}
	_, err := io.WriteString(w.Writer, strings.Join(lines, "\n"))
	return len(p), err
}

// terminal returns the stream as a file if it is a terminal.
func terminal[Stream any](stream Stream) (*os.File, bool) {
	file, ok := any(stream).(*os.File)
	return file, ok && term.IsTerminal(int(file.Fd()))
}

// fullScreen returns standard output if a table should take over the terminal.
func (a *App) fullScreen() (*os.File, bool) {
	file, ok := terminal(a.stdout)
	return file, ok && a.format == formatTable && os.Getenv("TERM") != "dumb"
}

// style says what a stream can show.
func (a *App) style(w io.Writer) view.Style {
	s := view.Style{Color: a.color == "always", Unicode: showsUnicode(), Width: 80}
	file, ok := terminal(w)
	if !ok {
		return s
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		s.Width = width
	}
	if a.color == "auto" && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		s.Color = screen.EnableEscapes(file)
	}
	return s
}

func showsUnicode() bool {
	locale := strings.ToUpper(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	return strings.Contains(locale, "UTF-8") || strings.Contains(locale, "UTF8") || runtime.GOOS == "windows"
}
