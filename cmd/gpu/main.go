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
	app.Version = programVersion()
	os.Exit(app.Run(os.Args[1:]))
}

func programVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return ""
}
