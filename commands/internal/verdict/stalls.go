package verdict

import "math/bits"

// Work is stalled when the trail has this many seconds of gaps, and drops into a gap this often.
const (
	leastGapSeconds = 3
	leastDrops      = 2
)

// stallDetector looks for busy bursts with gaps between them.
type stallDetector struct {
	gaps, drops uint32 // a bit for each second of the trail, the latest lowest
	busy        bool
}

// add takes a row that came a number of seconds after the last.
func (d *stallDetector) add(r *Readings, step float64, t *Thresholds) {
	const wholeTrail = 1<<TrailSeconds - 1
	shift := uint(min(max(step+0.5, 1), TrailSeconds))
	d.gaps = d.gaps << shift & wholeTrail
	d.drops = d.drops << shift & wholeTrail
	switch kernel := r.kernelSignal(); {
	case r.reaches(kernel, max(t.SM, t.Stall)):
		d.busy = true
	case r.below(kernel, t.Stall):
		d.gaps |= 1
		if d.busy {
			d.drops |= 1
		}
		d.busy = false
	}
}

func (d *stallDetector) stalled() bool {
	return bits.OnesCount32(d.gaps) >= leastGapSeconds && bits.OnesCount32(d.drops) >= leastDrops
}
