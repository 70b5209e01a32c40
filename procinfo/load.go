package procinfo

// LoaderName is what PyTorch calls the worker processes of a DataLoader. Older versions do not name them.
const LoaderName = "pt_data_worker"

// Usage is how a thread or a process spent the time between two looks of a [Meter]. The figures
// are percentages of that time. A process has the sum of its threads', which can pass 100.
type Usage struct {
	ID     int    // the PID or thread id
	Name   string // the kernel's short name: untrusted
	CPU    float64
	Queued float64 // ready to run, and waiting for a core
	Disk   float64 // in uninterruptible waits, or waiting for a FUSE server
}

// Load is what a process and its descendants did between two looks of a [Meter].
type Load struct {
	Threads  []Usage // the process's first thread, then those of its others that have been awake
	Children []Usage // its descendants, except other measured processes and their descendants
	// Departed is the percentage of a core that threads and descendants used before they exited.
	Departed float64
	// Throttled is at most how long, as a percentage, a cgroup's CPU quota stopped the process.
	Throttled float64
	// FreeCores counts the idle cores within the affinity and the quota. It is negative if unknown.
	FreeCores float64
	// ReadRate is in bytes a second from storage. It is negative if unknown, as for another user.
	ReadRate float64
}
