package phases

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const (
	// launch is the seconds within which the ranks of a job begin, take their cards or give them back.
	launch = 60
	// The ranks of a long job may instead begin within this share of its length.
	launchShare = 0.1
)

// jobKey is what the logs of one attempt have in common, besides their time.
type jobKey struct {
	job     string
	program string // only where neither a job id nor a rank ties the log to others
	place   string // only for a log without times
}

func (l *Log) key() jobKey {
	key := jobKey{job: l.Job}
	if l.Job == "" && !l.OfRank().Known {
		key.program = l.Program
	}
	switch {
	case l.timed:
	case l.OfRank().Known || l.namedIndex.Known: // its name makes it one of a set
		key.place = filepath.Dir(l.File)
	default:
		key.place = l.File
	}
	return key
}

// attempt is logs that ran together. Their axis starts with the first of them.
type attempt struct {
	logs     []*Log
	length   float64
	ranks    map[smi.Optional[int]]bool
	files    map[string]bool
	commands map[string]time.Time // when the command without a rank began on each host
}

// findAttempts sorts logs into attempts, in the order of their starts.
func findAttempts(all []*Log) (attempts []*attempt) {
	latest := map[jobKey]*attempt{}
	for _, l := range slices.SortedStableFunc(slices.Values(all), func(a, b *Log) int { return a.start.Compare(b.start) }) {
		a := latest[l.key()]
		if a == nil || !a.takes(l) {
			a = &attempt{ranks: map[smi.Optional[int]]bool{}, files: map[string]bool{}, commands: map[string]time.Time{}}
			latest[l.key()] = a
			attempts = append(attempts, a)
		}
		a.add(l)
	}
	return attempts
}

func (a *attempt) add(l *Log) {
	a.logs = append(a.logs, l)
	l.moveBy(l.start.Sub(a.logs[0].start).Seconds())
	a.length = max(a.length, l.Span.To)
	a.ranks[l.OfRank()] = true
	a.files[l.File] = true
	if started, ok := l.ownCommand(); ok {
		a.commands[l.Host] = started
	}
}

// ownCommand returns when a recorded command began that is no rank of a larger job.
func (l *Log) ownCommand() (started time.Time, ok bool) {
	event, ok := l.Event(smilog.EventStarted)
	return event.Time, ok && l.hasCommand() && !l.OfRank().Known
}

// takes reports whether a log with the same key, which began no earlier, began together with these.
func (a *attempt) takes(l *Log) bool {
	if a.files[l.File] {
		return false // it was appended by a later attempt
	}
	// Two commands on one host are two trials of a sweep. One recorder's logs share their start.
	if started, ok := l.ownCommand(); ok {
		if other, met := a.commands[l.Host]; met && !other.Equal(started) {
			return false
		}
	}
	late := l.start.Sub(a.logs[0].start).Seconds()
	newRank := l.OfRank().Known && !a.ranks[l.OfRank()]
	// A rank can be over before the next has begun, and snapshots have no length to overlap by.
	const rankSkew, snapshotSkew = 10, 1 // seconds
	shorter := min(a.length, l.Span.Seconds())
	switch {
	case !l.timed, newRank && late <= rankSkew, shorter == 0 && late <= snapshotSkew:
		return true
	case a.length-late < shorter/2:
		return false
	case l.Job != "":
		return true // the scheduler never runs two attempts of a job at once
	case newRank && late <= launchShare*max(a.length, l.Span.Seconds()):
		return true
	}
	return late <= max(launch, 2*l.interval)
}

// isOneJob reports whether the logs say that they are of one job. Others may be of a whole machine.
func (a *attempt) isOneJob() bool {
	return slices.ContainsFunc(a.logs, func(l *Log) bool {
		return l.hasCommand() || l.OfRank().Known || slices.ContainsFunc(l.Cards, (*Card).UsedByJob)
	})
}
