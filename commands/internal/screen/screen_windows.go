package screen

import (
	"os"

	"golang.org/x/sys/windows"
)

// EnableEscapes reports whether the terminal takes escape sequences, switching them on if need be.
func EnableEscapes(out *os.File) bool {
	var mode uint32
	console := windows.Handle(out.Fd())
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}

func notify(chan<- os.Signal)             {}
func isSuspend(os.Signal) bool            { return false }
func stopUntilContinued(chan<- os.Signal) {}
