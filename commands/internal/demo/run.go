package demo

import (
	"fmt"
	"strings"
	"time"
)

// Log is a saved log of the simulated run.
type Log struct {
	Name string
	Text string
}

// Run returns the logs of a half-hour job on four ranks, in the best-known layout. Rank 2 waits
// for its data, and rank 0 leaks memory.
func Run() (logs []Log) {
	const (
		usable   = 81007 // MiB
		interval = 5 * time.Second
		samples  = 360
		loading  = 18
	)
	start := time.Date(2026, time.March, 2, 9, 30, 0, 0, time.UTC)
	for rank := range 4 {
		var text strings.Builder
		text.WriteString("timestamp, memory.used [MiB], memory.free [MiB], utilization.gpu [%]\n")
		for i := range samples {
			used, busy := 61440, wobble(94, rank, i, 0)
			switch {
			case i < loading:
				used, busy = used*i/loading, 0
			case i%120 == 0: // a checkpoint
				busy = 12
			case rank == 2:
				busy = wobble(71, rank, i, 0)
			}
			if rank == 0 && i > loading {
				used += 36 * (i - loading)
			}
			at := start.Add(time.Duration(i)*interval + time.Duration(7*rank+i)*time.Millisecond)
			fmt.Fprintf(&text, "%s, %d MiB, %d MiB, %.0f %%\n", at.Format("2006/01/02 15:04:05.000"), used, usable-used, busy)
		}
		logs = append(logs, Log{fmt.Sprintf("gpu_%d_rank_%d.log", rank, rank), text.String() + "Done!\n"})
	}
	return logs
}
