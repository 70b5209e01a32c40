// Command gpu answers everyday questions about shared NVIDIA machines.
package main

import (
	"os"
	"os/signal"
	"runtime/debug"
	"time"

	"github.com/gpu-toolbox/gpu/commands"
)

// version is set by the linker in a release. Otherwise Go's own stamp names the commit.
var version string

func main() {
	app := commands.NewApp()
	app.Version = programVersion()
	status := app.Run(os.Args[1:])
	if app.Interrupted {
		dieOfInterrupt()
	}
	os.Exit(status)
}

// dieOfInterrupt ends us as the job ended, since a shell leaves its loop at Ctrl-C only if the command
// died of the signal. It returns where that cannot be done, as in PID 1 of a container.
func dieOfInterrupt() {
	signal.Reset(os.Interrupt)
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(os.Interrupt) == nil {
		time.Sleep(time.Second) // another thread may be the one to take the signal
	}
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
