package smilog

import (
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// Recording is what a log of gpu record says about itself. An empty field was not known.
type Recording struct {
	Host, Driver, Job, Program string
	Rank                       smi.Optional[int]
	Interval, UTCOffset        time.Duration
	Cards                      []smi.Identity
	Extra                      []string // the header cells of [smi.Sample.Extra], which are written but not read back
	FollowsJob                 bool     // the job's own memory was looked for on each card
	Demo                       bool     // the machine was simulated
	Exit                       smi.Optional[int]
	Unfinished                 bool    // there is no closing line: the log still grows, or was cut off
	Events                     []Event // in the order in which they were written
}

// Event is something that gpu record noted between the samples.
type Event struct {
	Kind      EventKind
	Time      time.Time
	Text      string
	Processes []Process
}

// EventKind says what happened. Its value is the key of the # line.
type EventKind string

// The kinds of event.
const (
	EventStarted     EventKind = "started"      // the job, or else the recording, began
	EventWarning     EventKind = "warning"      // the text is what was printed at the time
	EventDurationUp  EventKind = "duration-up"  // --duration ended the sampling, and the job went on
	EventHangTimeout EventKind = "hang-timeout" // --hang-timeout began to end the job; the text says why
	EventEnded       EventKind = "ended"        // the job, or else the recording, ended

	// EventRestart is an attempt that failed, and that another followed. Its text is the cause and its
	// process the one that went first, where those are known.
	EventRestart EventKind = "restart"
	EventDeath   EventKind = "death" // the same for the last attempt

	// Of each of these kinds, a reader keeps only the latest.
	EventRanks EventKind = "ranks" // its processes are the job's main ones
	EventStuck EventKind = "stuck" // the job made no progress from then on; its processes have their stacks
	EventSpin  EventKind = "spin"  // cards had long waited for a job that still moved; these were its stacks
	EventMoved EventKind = "moved" // that standstill ended
)

// Event returns the first event of a kind.
func (r *Recording) Event(kind EventKind) (Event, bool) {
	for _, event := range r.Events {
		if event.Kind == kind {
			return event, true
		}
	}
	return Event{}, false
}

// Zone is that of the log's timestamps.
func (r *Recording) Zone() *time.Location {
	return time.FixedZone("", int(r.UTCOffset/time.Minute)*60)
}

// Part returns the position in [Reader.Parts] of the recording that the current sample belongs to.
// It is 0 in a log that gpu record did not write.
func (r *Reader) Part() int { return r.parser.part }

// Parts returns the recordings met so far: one for each time that gpu record wrote or appended to
// the log. Each has its own cards, events and exit status, which are complete after the last sample.
func (r *Reader) Parts() []Recording { return r.parser.parts.all }
