package summary

import (
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// row is the part of a sample that is summed, in one cache line. A negative reading is unknown.
type row struct {
	at                                         int64 // Unix nanoseconds, or untimed
	used, free, total, job, utilization, power float64
	reasons, card                              int32
}

const untimed = math.MinInt64

func reading(s *smi.Sample, f smi.Field) float64 {
	if v, known := s.Get(f); known {
		return v
	}
	return -1
}

// take fills the row in place, which is twice as fast as building one and copying it.
func (r *row) take(s *smi.Sample, card int) {
	if r.at = untimed; !s.Time.IsZero() {
		r.at = s.Time.UnixNano()
	}
	r.used = reading(s, smi.MemoryUsed)
	r.free = reading(s, smi.MemoryFree)
	r.total = reading(s, smi.MemoryTotal)
	r.job = reading(s, smi.JobMemory)
	r.utilization = reading(s, smi.Utilization)
	r.power = reading(s, smi.Power)
	r.reasons = int32(reading(s, smi.ClockReasons))
	r.card = int32(card)
}

// gather sums a log's rows on one core while the next ones are parsed on another.
// Verdicts need the whole sample, so they are followed on the parsing side.
func gather(log *smilog.Reader, batchRows int) (cards []*card, verdicts []*verdictLog) {
	const batches = 3
	full, spare, done := make(chan []row, batches), make(chan []row, batches), make(chan struct{})
	go func() {
		defer close(done)
		for batch := range full {
			for i := range batch {
				for int(batch[i].card) >= len(cards) {
					cards = append(cards, new(card))
				}
				cards[batch[i].card].add(&batch[i])
			}
			spare <- batch[:0]
		}
	}()
	for range batches - 1 {
		spare <- nil
	}
	var batch []row
	for log.Next() {
		s, position := log.Sample(), log.Card()
		for position >= len(verdicts) {
			verdicts = append(verdicts, nil)
		}
		if s.HasCounters() && verdicts[position] == nil {
			verdicts[position] = &verdictLog{tracker: verdict.Tracker{Thresholds: verdict.Defaults()}}
		}
		if v := verdicts[position]; v != nil {
			v.tracker.Add(s)
			v.run.Add(v.tracker.Steady())
		}
		if len(batch) == cap(batch) { // a short log needs no whole batch
			batch = slices.Grow(batch, min(max(64, 15*len(batch)), batchRows-len(batch)))
		}
		batch = batch[:len(batch)+1]
		batch[len(batch)-1].take(s, position)
		if len(batch) == batchRows {
			full <- batch
			batch = <-spare
		}
	}
	full <- batch
	close(full)
	<-done
	return cards, verdicts
}

// verdictLog counts a card's samples by verdict, from its first counters on.
type verdictLog struct {
	tracker verdict.Tracker
	run     verdict.Run
}

// measured is empty unless counters speak for the run.
func (v *verdictLog) measured() verdict.Tally {
	if v != nil {
		if tally, basis := v.run.Tally(); basis == verdict.Counters {
			return tally
		}
	}
	return nil
}
