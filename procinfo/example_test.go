package procinfo_test

import (
	"fmt"
	"log"
	"os"
	"syscall"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// A signal is sent only while the PID still belongs to the process that was looked up.
func ExampleSystem_Signal() {
	var system procinfo.System
	self, err := system.Lookup(os.Getpid())
	if err != nil {
		log.Fatal(err)
	}
	// This stands for a process that had our PID before we did.
	predecessor := self
	predecessor.Start--
	fmt.Println(system.Signal(predecessor, syscall.SIGTERM))
	// Output: no such process
}
