package commands_test

import (
	"fmt"

	"github.com/gpu-toolbox/gpu/commands"
)

// Run takes a command line without the program's name, and returns the exit status.
func ExampleApp_Run() {
	status := commands.NewApp().Run([]string{"--demo", "free", "--pick", "1"})
	fmt.Println("exit status", status)
	// Output:
	// GPU-de300000-0000-4000-8000-000000000007
	// exit status 0
}
