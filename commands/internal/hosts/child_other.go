//go:build !linux

package hosts

import "os/exec"

// tieToUs has nothing to add here. If we are killed, ssh ends with the host's gpu, whose input has closed.
func tieToUs(*exec.Cmd) {}
