package procinfo

// Origin is what the kernel remembers of how a process was started. It is known on Linux only.
type Origin struct {
	Group    int  // the process group; 0 if its leader is in another PID namespace
	Session  int  // the session, likewise
	Terminal bool // it has a controlling terminal
	// Forked means that it still runs the program of the process that forked it.
	Forked bool
	// Image is the same for a program and for all that it forks, and differs from one start of
	// a program to the next. It is 0 for a process whose open files are closed to us.
	Image uint64
	// HandlesTerm means that it has a handler for SIGTERM, and so may clean up or pass the signal on.
	HandlesTerm bool
}
