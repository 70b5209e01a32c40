package procinfo

import "time"

// Activity is what a process is and has used so far. Reading it is cheap and cannot block.
type Activity struct {
	Name   string
	Parent int
	State  State
	Origin
	CPU time.Duration // with that of the children that it has waited for
	// Anonymous is the bytes of its resident memory that are no file's, and not shared memory. It
	// takes in what a forked process still has in common with its parent. It is known on Linux only.
	Anonymous int64
	Resident  int64
}

// Traffic is the bytes that a process has read and written so far, wherever they went. It takes in
// those of the children that it has waited for.
type Traffic struct{ Read, Written int64 }

// Sharing is the bytes of a process's memory that others may have too.
type Sharing struct {
	Inherited int64 // of [Activity.Anonymous]
	Segments  int64 // its part of the shared memory that it maps, such as /dev/shm
}

// StatusKilled is how a shell shows that SIGKILL ended a process.
const StatusKilled = 128 + 9
