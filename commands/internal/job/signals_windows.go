package job

import "syscall"

func handled() []syscall.Signal { return []syscall.Signal{syscall.SIGINT} }

// witnesses has nothing to find out: the console sends Ctrl-C to the job itself, and there are no other signals.
type witnesses struct{}

func startWitnesses([]string) witnesses       { return witnesses{} }
func (witnesses) pids() []int                 { return nil }
func (witnesses) stop()                       {}
func (witnesses) jobMissed(int, arrival) bool { return false }
