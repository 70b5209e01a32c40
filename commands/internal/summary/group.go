package summary

import (
	"path/filepath"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// jobKey is what the logs of one run have in common, besides their time.
type jobKey struct {
	job     string
	program string // only where neither a job id nor a rank ties the log to others
	place   string // only for a log without times
}

func (l *recording) key() jobKey {
	key := jobKey{job: l.Job}
	if l.Job == "" && !l.rank().Known {
		key.program = l.Program
	}
	switch {
	case l.timed:
	case l.rank().Known || l.namedIndex.Known: // its name makes it one of a set
		key.place = filepath.Dir(l.file)
	default:
		key.place = l.file
	}
	return key
}

func (l *recording) rank() smi.Optional[int] { return l.gpus[0].Rank }

// attempt is the logs that have been found to be one run so far.
type attempt struct {
	logs       []*recording
	start, end time.Time
	ranks      map[smi.Optional[int]]bool
	files      map[string]bool
}

// groupRuns sorts logs, which must be in the order of their starts, into runs.
func groupRuns(recordings []*recording) [][]*recording {
	var attempts []*attempt
	latest := map[jobKey]*attempt{}
	for _, l := range recordings {
		a := latest[l.key()]
		if a == nil || !a.takes(l) {
			a = &attempt{start: l.start, end: l.end, ranks: map[smi.Optional[int]]bool{}, files: map[string]bool{}}
			latest[l.key()] = a
			attempts = append(attempts, a)
		}
		a.add(l)
	}
	runs := make([][]*recording, len(attempts))
	for i, a := range attempts {
		runs[i] = a.logs
	}
	return runs
}

func (a *attempt) add(l *recording) {
	a.logs = append(a.logs, l)
	a.ranks[l.rank()] = true
	a.files[l.file] = true
	if l.end.After(a.end) {
		a.end = l.end
	}
}

// takes reports whether a log with the same key, which began no earlier, began together with these.
func (a *attempt) takes(l *recording) bool {
	if a.files[l.file] {
		return false // it was appended by a later attempt
	}
	late := l.start.Sub(a.start).Seconds()
	newRank := l.rank().Known && !a.ranks[l.rank()]
	// A rank can be over before the next has begun, and snapshots have no length to overlap by.
	const rankSkew, snapshotSkew = 10, 1 // seconds
	shorter := min(a.end.Sub(a.start), l.end.Sub(l.start)).Seconds()
	if !l.timed || newRank && late <= rankSkew || shorter == 0 && late <= snapshotSkew {
		return true
	}
	overlap := a.end.Sub(l.start).Seconds()
	if overlap < shorter/2 {
		return false
	}
	if l.Job != "" {
		return true // the scheduler never runs two attempts of a job at once
	}
	longer := max(a.end.Sub(a.start), l.end.Sub(l.start)).Seconds()
	if newRank {
		return late <= max(launchSeconds, 2*l.interval, launchShare*longer)
	}
	return late <= max(launchSeconds, 2*l.interval)
}
