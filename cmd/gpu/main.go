// Command gpu answers everyday questions about shared NVIDIA machines.
package main

import (
	"os"
	"runtime/debug"

	"github.com/gpu-toolbox/gpu/commands"
)

// version is set by the linker in a release. Otherwise Go's own stamp names the commit.
var version string

func main() {
	app := commands.NewApp()
	if app.Version = version; version == "" {
		if info, ok := debug.ReadBuildInfo(); ok {
			app.Version = info.Main.Version
		}
	}
	os.Exit(app.Run(os.Args[1:]))
}
