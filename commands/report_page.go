package commands

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/commands/internal/view/page"
)

// checkPage refuses to replace anything but a page: in `--html logs/*.log` the first log would be lost.
func checkPage(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return nil //nolint:nilerr // nothing is there to lose
	}
	extension := strings.ToLower(filepath.Ext(path))
	isPage := extension == ".html" || extension == ".htm"
	hasContent := info.Mode().IsRegular() && info.Size() > 0
	if info.IsDir() || hasContent && !isPage {
		return wrongCall("--html would overwrite %s, which is not a page", path).try("name a file that ends in .html")
	}
	return nil
}

func writePage(path string, r view.Analysis) error {
	if path == "" {
		return nil
	}
	var html bytes.Buffer
	err := page.Write(&html, r)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	}
	if err == nil {
		err = replaceFile(path, html.Bytes())
	}
	if err != nil {
		return fmt.Errorf("cannot write the page: %w", err)
	}
	return nil
}

// retirePage takes an earlier run's page away before a job starts. Otherwise it would pass for this
// job's if that leaves none, as when it fails at once, or we are killed with it, or the disk fills.
func retirePage(path string, now time.Time) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil //nolint:nilerr // there is no earlier page
	}
	notice := fmt.Sprintf("<!doctype html>\n<html lang=\"en\"><title>No report</title>\n"+
		"<p>The job of %s is still running, or has failed without a report.</p></html>\n", now.Format(time.DateTime))
	if replaceFile(path, []byte(notice)) == nil || os.Remove(path) == nil {
		return nil
	}
	return os.WriteFile(path, []byte(notice), 0o666) // its folder is closed to us, or it is a mount
}

// replaceFile writes a file whole or not at all. One that exists keeps its mode and the symbolic links to it.
func replaceFile(path string, content []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, err := os.Lstat(path)
	exists := err == nil
	if exists && !old.Mode().IsRegular() { // such as /dev/stdout
		return os.WriteFile(path, content, 0o666)
	}
	// os.CreateTemp would make a file that only we can read.
	name := filepath.Join(filepath.Dir(path), fmt.Sprintf(".gpu-%x", rand.Uint64()))
	draft, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return naming(path, err)
	}
	defer os.Remove(draft.Name()) //nolint:errcheck // it is gone once it has been renamed
	if exists {
		_ = draft.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return naming(path, err)
	}
	return os.Rename(draft.Name(), path)
}

// naming puts the file that the user knows in the place of its draft.
func naming(path string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
