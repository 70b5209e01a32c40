//go:build !linux || !(amd64 || arm64)

package job

import (
	"os"
	"syscall"
)

func systemSignals() []syscall.Signal { return nil }
func isReserved(syscall.Signal) bool  { return false }
func notifyReserved(chan<- os.Signal) {}
