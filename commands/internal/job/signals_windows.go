package job

import "os"

// The console sends Ctrl-C to the job itself, and there are no other signals.
func handled() []os.Signal  { return []os.Signal{os.Interrupt} }
func passOn(os.Signal) bool { return false }
