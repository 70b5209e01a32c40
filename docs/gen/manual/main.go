// Manual writes gpu's man pages and shell completions into a directory, for the packages.
// It is a program of its own so that the Markdown converter stays out of gpu.
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/gpu-toolbox/gpu/commands"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: manual DIR")
		os.Exit(2)
	}
	if err := write(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func write(dir string) error {
	man, completions := filepath.Join(dir, "man"), filepath.Join(dir, "completions")
	if err := errors.Join(os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755)); err != nil {
		return err
	}
	root := commands.NewRoot(commands.NewApp())
	return errors.Join(
		root.GenBashCompletionFileV2(filepath.Join(completions, "gpu.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_gpu")),
		root.GenFishCompletionFile(filepath.Join(completions, "gpu.fish"), true),
		writePages(root, man),
	)
}

func writePages(cmd *cobra.Command, dir string) error {
	cmd.DisableAutoGenTag = true
	var page bytes.Buffer
	packed := gzip.NewWriter(&page)
	if err := errors.Join(doc.GenMan(cmd, &doc.GenManHeader{Section: "1", Source: "gpu"}, packed), packed.Close()); err != nil {
		return err
	}
	name := strings.ReplaceAll(cmd.CommandPath(), " ", "-") + ".1.gz"
	err := os.WriteFile(filepath.Join(dir, name), page.Bytes(), 0o644)
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			err = errors.Join(err, writePages(sub, dir))
		}
	}
	return err
}
