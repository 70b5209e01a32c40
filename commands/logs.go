package commands

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

func addFieldsFlag(cmd *cobra.Command, reading *smilog.Options) {
	cmd.Flags().StringSliceVar(&reading.Fields, "fields", nil, "column `names` for a log without a header")
}

func checkFields(reading smilog.Options) error {
	if err := reading.Check(); err != nil {
		return wrongCall("%v", err)
	}
	return nil
}

// findLogs expands folders and globs. An argument that leads nowhere becomes a source that
// fails, so that it is reported like any unreadable file.
func (a *App) findLogs(args []string) (sources []summary.Source) {
	taken := map[string]bool{}
	for _, arg := range args {
		paths, err := expand(arg)
		if err != nil {
			sources = append(sources, summary.Source{Name: arg, Open: func() (io.ReadCloser, error) { return nil, err }})
		}
		for _, path := range paths {
			whole, _ := filepath.Abs(path)
			if taken[whole] {
				continue
			}
			source := summary.Source{Name: path, Open: func() (io.ReadCloser, error) { return os.Open(path) }}
			if taken[whole] = true; path == "-" {
				source.Open = func() (io.ReadCloser, error) { return io.NopCloser(a.stdin), nil }
			}
			sources = append(sources, source)
		}
	}
	return sources
}

func expand(arg string) (paths []string, err error) {
	matches := []string{arg}
	if _, err := os.Stat(arg); err != nil && strings.ContainsAny(arg, "*?[{") {
		if matches, err = doublestar.FilepathGlob(arg); err != nil {
			return nil, err
		}
		if slices.Sort(matches); len(matches) == 0 {
			return nil, errors.New("no file matches")
		}
	}
	for _, match := range matches {
		if info, err := os.Stat(match); err != nil || !info.IsDir() {
			paths = append(paths, match)
			continue
		}
		// The separator makes the walk follow a link to the folder itself.
		root := match + string(filepath.Separator)
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			hidden := path != root && strings.HasPrefix(entry.Name(), ".")
			switch {
			case hidden && entry.IsDir():
				return fs.SkipDir
			case hidden || strings.HasSuffix(path, ".html"): // our own page, beside its logs
			case err != nil || entry.Type()&^fs.ModeSymlink == 0: // opening it will say what is wrong
				paths = append(paths, path)
			}
			return nil
		})
	}
	if len(paths) == 0 {
		return nil, errors.New("the folder has no files")
	}
	return paths, nil
}

type countingReader struct {
	io.ReadCloser
	count *atomic.Int64
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.count.Add(int64(n))
	return n, err
}

// readLogs shows its progress on a terminal, once it has taken long enough to need it.
func (a *App) readLogs(sources []summary.Source, reading smilog.Options) []summary.Log {
	if _, ok := terminal(a.stderr); !ok {
		return summary.ReadAll(sources, reading)
	}
	var (
		read  atomic.Int64
		total int64
	)
	for i, source := range sources {
		if info, err := os.Stat(source.Name); err == nil {
			total += info.Size()
		}
		sources[i].Open = func() (io.ReadCloser, error) {
			file, err := source.Open()
			return countingReader{file, &read}, err
		}
	}
	done := make(chan []summary.Log)
	go func() { done <- summary.ReadAll(sources, reading) }()
	const clearLine = "\r\x1b[K"
	for wait, shown := 500*time.Millisecond, false; ; wait, shown = 200*time.Millisecond, true {
		select {
		case logs := <-done:
			if shown {
				fmt.Fprint(a.stderr, clearLine)
			}
			return logs
		case <-time.After(wait):
			fmt.Fprint(a.stderr, clearLine, view.Progress(a.style(a.stderr), read.Load(), total))
		}
	}
}
