// Package logs is the one loader of saved logs. It finds the files, opens them, and numbers and
// names their cards, so that every command that reads a log sees the same cards.
package logs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Find expands files, folders, globs and - for stdin. A file that is named twice, perhaps through
// a link, counts once. An argument that leads nowhere becomes a source that fails to open, so that
// it is reported like any unreadable file.
func Find(args []string, stdin io.Reader) []Source {
	f := finder{stdin: stdin, positions: map[fileKey]int{}}
	for _, arg := range args {
		if err := f.addArgument(arg); err != nil {
			f.sources = append(f.sources, failing(arg, err))
		}
	}
	return f.sources
}

type finder struct {
	stdin     io.Reader
	sources   []Source
	positions map[fileKey]int // in sources
}

func (f *finder) addArgument(arg string) error {
	if arg == "-" {
		f.add(fileKey{path: arg}, FromReader(arg, f.stdin))
		return nil
	}
	matches, err := expandGlob(arg)
	if err != nil {
		return err
	}
	files := 0
	for _, match := range matches {
		if !isFolder(match) {
			f.add(keyOf(match), fileSource(match))
			files++
			continue
		}
		for _, path := range filesUnder(match, map[fileKey]bool{}) {
			source := fileSource(path)
			source.InFolder = true
			f.add(keyOf(path), source)
			files++
		}
	}
	if files == 0 {
		return errors.New("the folder has no files")
	}
	return nil
}

func (f *finder) add(key fileKey, source Source) {
	position, taken := f.positions[key]
	if !taken {
		f.positions[key] = len(f.sources)
		f.sources = append(f.sources, source)
		return
	}
	if !source.InFolder {
		f.sources[position].InFolder = false // it was asked for by name after all
	}
}

// expandGlob takes the name of a file that exists literally, even if it looks like a pattern.
func expandGlob(arg string) ([]string, error) {
	if _, err := os.Stat(arg); err == nil || !strings.ContainsAny(arg, "*?[{") {
		return []string{arg}, nil
	}
	var options []doublestar.GlobOption
	if runtime.GOOS == "windows" { // which ignores letter case in names, and whose shells leave globs to us
		options = append(options, doublestar.WithCaseInsensitive())
	}
	matches, err := doublestar.FilepathGlob(arg, options...)
	if err != nil {
		return nil, err
	}
	if len(matches) == 0 {
		return nil, errors.New("no file matches")
	}
	slices.Sort(matches)
	return matches, nil
}

// filesUnder lists a folder's files at any depth, through links too. Visited ends a loop of links.
func filesUnder(folder string, visited map[fileKey]bool) (paths []string) {
	key := keyOf(folder)
	if visited[key] {
		return nil
	}
	visited[key] = true
	entries, err := os.ReadDir(folder)
	if err != nil {
		return []string{folder} // opening it will say what is wrong
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		isLink := entry.Type() == fs.ModeSymlink
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir(), isLink && isFolder(path):
			paths = append(paths, filesUnder(path, visited)...)
		case strings.HasSuffix(path, ".html"): // our own page, beside its logs
		case entry.Type().IsRegular(), isLink:
			paths = append(paths, path)
		}
	}
	return paths
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// fileKey is the same for all the names of a file. It is the file's number where the system gives
// one, which hard links share, and else its path.
type fileKey struct {
	device, inode uint64
	path          string
}

func keyOf(path string) fileKey {
	if key, ok := numberOf(path); ok {
		return key
	}
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return fileKey{path: path}
}
