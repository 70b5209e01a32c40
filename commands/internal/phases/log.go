// Package phases finds the runs in some logs: which cards are one job, when it worked, and whether
// it hung. It looks at a job's cards together, since the evidence is in how they move.
//
// [Read] turns a log into tracks, and [Find] makes runs of any number of logs.
package phases

import (
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// The tracks of one log, and those of all the logs that are read together, take about this many bytes at most.
const logBytes, allBytes = 3 << 20, 16 << 20

// Log is one log, or one part of a log that gpu record appended to.
type Log struct {
	smilog.Recording // empty unless Recorded
	Recorded         bool
	File             string
	Cards            []*Card

	// Span is of the job if the log tells, or else of the samples. It is on the axis of the log's
	// runs, as is SampledTo, when the sampling was meant to end.
	Span      track.Window
	SampledTo float64

	namedIndex smi.Optional[int] // the card that the file's name speaks of
	timed      bool
	start      time.Time
	interval   float64
}

// Card is one card of one log.
type Card struct {
	card.Card
	Label       card.Label // among the cards of the logs that ran together
	Log         *Log
	Track       *track.Track
	Whole       track.Cell // the sum of all its track
	FirstSample track.FirstSample

	// Counted is false for a card that the recorded job did not use.
	Counted bool
	AlsoIn  []string // the other logs that have it

	// loggedBy is the rank whose log it is in. Its Ranks may be others, which that one launched.
	loggedBy smi.Optional[int]
}

// Capacity is the MiB that a job could have had, or 0 if the log does not tell. Used plus free comes
// first, since the total takes in what the driver reserves.
func (c *Card) Capacity() float64 {
	if used, free := c.Whole.High(smi.MemoryUsed), c.Whole.Low(smi.MemoryFree); used.Known && free.Known {
		return used.Value + free.Value
	}
	return c.Whole.High(smi.MemoryTotal).Value
}

// UsedByJob reports whether the log says that the job held memory on the card.
func (c *Card) UsedByJob() bool { return c.Whole.High(smi.JobMemory).Value > 0 }

// Read reads one log, in memory that does not grow with its length.
func Read(r *logs.Reader) (parts []*Log) {
	var tracks []*track.Track // by position in the log; nil for a card that this part has not had
	part := 0
	for r.Next() {
		if r.Part() != part {
			parts = appendPart(parts, r, part, tracks)
			tracks = nil
			part = r.Part()
		}
		position := r.Card()
		if position >= len(tracks) || tracks[position] == nil {
			tracks = withNewTrack(tracks, r)
		}
		tracks[position].Add(r.Sample())
	}
	parts = appendPart(parts, r, part, tracks)
	warnOfClocks(r, parts)
	if empty := len(r.Parts()) - len(parts); empty > 0 {
		r.Warn("the report leaves out " + words.Count(empty, "recording") + " in this log that ended before the first sample")
	}
	return parts
}

// withNewTrack adds a track for the reader's card, and shares the log's memory out again.
func withNewTrack(tracks []*track.Track, r *logs.Reader) []*track.Track {
	for r.Card() >= len(tracks) {
		tracks = append(tracks, nil)
	}
	tracks[r.Card()] = track.New(track.Options{Paced: r.Part() < len(r.Parts())})
	share := min(logBytes, allBytes/(r.Sources*(r.Part()+1))) / len(tracks)
	for _, t := range tracks {
		if t != nil {
			t.Bytes = share
		}
	}
	return tracks
}

func appendPart(parts []*Log, r *logs.Reader, part int, tracks []*track.Track) []*Log {
	l := &Log{File: r.Name, namedIndex: r.IndexInName()}
	if recordings := r.Parts(); part < len(recordings) {
		l.Recorded = true
		l.Recording = recordings[part]
	}
	for position, t := range tracks {
		if t == nil {
			continue
		}
		c := &Card{Card: r.Identify(position), Log: l, Track: t, FirstSample: t.Finish()}
		if l.Rank.Known { // the parts of a log can have the same card under another rank
			c.Ranks = []int{l.Rank.Value}
		}
		c.loggedBy = c.Rank()
		if launched := l.ranksOn(c); len(launched) > 0 {
			c.Ranks = launched
		}
		c.Whole = t.Whole()
		l.Cards = append(l.Cards, c)
	}
	if len(l.Cards) == 0 {
		return parts
	}
	l.measure()
	return append(parts, l)
}

// measure puts the log's cards on one axis, which starts with the job or else with the first sample.
func (l *Log) measure() {
	var lastSample time.Time
	for _, c := range l.Cards {
		l.interval = max(l.interval, c.Track.Interval())
		if !c.Track.IsTimed() {
			continue
		}
		if !l.timed || c.Track.Start().Before(l.start) {
			l.start = c.Track.Start()
		}
		if c.Track.End().After(lastSample) {
			lastSample = c.Track.End()
		}
		l.timed = true
	}
	if started, ok := l.Event(smilog.EventStarted); ok && started.Time.Before(l.start) {
		l.start = started.Time
	}
	for _, c := range l.Cards {
		if c.Track.IsTimed() {
			c.moveBy(c.Track.Start().Sub(l.start).Seconds())
		}
		l.SampledTo = max(l.SampledTo, c.Whole.To)
	}
	l.Span.To = l.SampledTo
	if ended, ok := l.Event(smilog.EventEnded); ok && l.timed && ended.Time.After(lastSample) {
		l.Span.To += ended.Time.Sub(lastSample).Seconds()
	}
	_, durationUp := l.Event(smilog.EventDurationUp)
	_, timedOut := l.Event(smilog.EventHangTimeout)
	if !durationUp && !timedOut {
		l.SampledTo = l.Span.To
	}
}

func (c *Card) moveBy(seconds float64) {
	c.Track.MoveBy(seconds)
	c.Whole.Window = c.Track.Span()
}

func (l *Log) moveBy(seconds float64) {
	l.Span = track.Window{From: l.Span.From + seconds, To: l.Span.To + seconds}
	l.SampledTo += seconds
	for _, c := range l.Cards {
		c.moveBy(seconds)
	}
}

// At returns where a time of the log lies on its axis.
func (l *Log) At(t time.Time) float64 { return l.Span.From + t.Sub(l.start).Seconds() }

// IsOfMachine reports a log of several cards that one nvidia-smi printed.
func (l *Log) IsOfMachine() bool {
	return len(l.Cards) > 1 && l.Cards[len(l.Cards)-1].loggedBy == l.OfRank()
}

// OfRank is the rank that wrote the log, if one did.
func (l *Log) OfRank() smi.Optional[int] { return l.Cards[0].loggedBy }

// hasCommand reports a log that begins and ends with its job.
func (l *Log) hasCommand() bool { return l.FollowsJob || l.Program != "" || l.Exit.Known }

// warnOfClocks says what was wrong with a log's times, on the card that shows it most.
func warnOfClocks(r *logs.Reader, parts []*Log) {
	var most track.ClockFaults
	for _, l := range parts {
		for _, c := range l.Cards {
			faults := c.Track.ClockFaults()
			most.StepsBack = max(most.StepsBack, faults.StepsBack)
			most.NewCalendars = max(most.NewCalendars, faults.NewCalendars)
			most.Strays = max(most.Strays, faults.Strays)
		}
	}
	if most.StepsBack > 0 {
		r.Warn("the clock steps back " + words.Count(most.StepsBack, "time") + "; each such step is taken as one ordinary interval")
	}
	if most.NewCalendars > 0 {
		r.Warn("the times leap on by years, as when the later ones have a date; that step is taken as one ordinary interval")
	}
	if most.Strays > 0 {
		r.Warn("the log has " + words.Count(most.Strays, "stray timestamp") + "; each such row is placed next to its neighbours")
	}
}
