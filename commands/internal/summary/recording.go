package summary

import (
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// recording is one log, or one part of a log that was appended to.
type recording struct {
	smilog.Recording // empty unless recorded
	recorded         bool

	file       string
	namedIndex smi.Optional[int] // the card that the file's name speaks of
	gpus       []*GPU

	timed      bool
	start, end time.Time // of the job if the log tells, or else of the samples
	sampledTo  time.Time // when the sampling was meant to end
	interval   float64
	offset     Figure // from the start of the log, if this is one job's part of it
}

func (l *recording) newGPU(id logs.Card) *GPU {
	g := &GPU{
		File:     id.File,
		Index:    id.Index,
		Rank:     id.Rank,
		Host:     id.Host,
		UUID:     id.UUID,
		Name:     id.Name,
		Instance: id.Instance,
		busID:    id.BusID,
		Verdicts: []verdict.Share{},
		log:      l,
	}
	// The parts of a log can have the same card under another rank.
	if l.Rank.Known {
		g.Rank = l.Rank
	}
	l.gpus = append(l.gpus, g)
	return g
}

// finishedByItself reports a command that succeeded and was no rank, such as one trial of a sweep.
// Nothing is missing from its log, however long the run's other logs go on.
func (l *recording) finishedByItself() bool { return l.Exit == smi.Some(0) && !l.rank().Known }

// measure finds when the log began and ended, given the time that its last sample shows.
func (l *recording) measure(lastSample time.Time) {
	for _, g := range l.gpus {
		l.interval = max(l.interval, g.facts.interval)
		if !g.facts.timed {
			continue
		}
		if !l.timed || g.facts.start.Before(l.start) {
			l.start = g.facts.start
		}
		if end := g.facts.start.Add(duration(g.facts.length)); !l.timed || end.After(l.end) {
			l.end = end
		}
		l.timed = true
	}
	l.sampledTo = l.end
	if started, ok := l.Event(smilog.EventStarted); ok && started.Time.Before(l.start) {
		l.start = started.Time
	}
	if ended, ok := l.Event(smilog.EventEnded); ok && ended.Time.After(lastSample) {
		l.end = l.end.Add(ended.Time.Sub(lastSample))
	}
	_, durationUp := l.Event(smilog.EventDurationUp)
	_, timedOut := l.Event(smilog.EventHangTimeout)
	if !durationUp && !timedOut {
		l.sampledTo = l.end
	}
}
