package summary

import (
	"math"

	"github.com/gpu-toolbox/gpu/smi"
)

// SampleRange is a card's samples from First up to, but not including, End. They count from 0.
type SampleRange struct{ First, End int }

// Len is the number of samples.
func (r SampleRange) Len() int { return r.End - r.First }

// LocatedWork is where a card's work lies in its log.
type LocatedWork struct {
	SampleRange
	Utilization float64 // the mean of the work, without the time between two jobs
}

// WorkLocator finds where one card's work begins and ends, by the same rules as [Digest], for a
// caller that reads the log itself. The zero value is ready.
type WorkLocator struct {
	card card
	row  smi.Sample
}

// Add takes the card's next sample.
func (l *WorkLocator) Add(s *smi.Sample) {
	l.row = smi.Sample{Time: s.Time}
	for _, f := range [...]smi.Field{smi.Utilization, smi.MemoryUsed, smi.JobMemory} {
		if value, known := s.Get(f); known {
			l.row.Set(f, value)
		}
	}
	if kernelTime, known := s.Get(smi.Engine); known && !s.Reading(smi.Utilization).Known {
		l.row.Set(smi.Utilization, kernelTime)
	}
	l.card.add(&l.row)
}

// Locate returns nil if the card did no work, or the log cannot tell. The locator is used up.
func (l *WorkLocator) Locate() *LocatedWork {
	var g GPU
	l.card.finish(&g, math.MaxInt)
	w := g.facts.work
	if w == nil {
		return nil
	}
	var samples SampleRange
	for _, s := range l.card.timeline.spans {
		if s.at < w.start {
			samples.First += s.samples
		}
		if s.at < w.end || s.seconds == 0 && s.at == w.end {
			samples.End += s.samples
		}
	}
	return &LocatedWork{SampleRange: samples, Utilization: w.utilization()}
}
