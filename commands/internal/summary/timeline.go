package summary

import (
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/hang"
)

// The number of spans bounds a card's memory. A log with fewer samples keeps a span for each. The
// further cards of a log of a whole cluster get fewer.
const (
	mostSpans, fewerSpans = 512, 96
	cardsWithMost         = 16
)

// timeline is a card's whole log in a bounded number of spans. A span ends where the card starts or
// stops doing something for long, and such borders are the last to go when spans are merged. So the
// start of work, or of a hang, stays exact to the sample however long the log is.
type timeline struct {
	spans []span
	small bool // it has fewerSpans
	// The samples after the spans: first some of mixed kinds, then the latest, which are all alike.
	mixed, streak span
	// continued means that the streak goes on from the last span.
	continued bool
	spanSize  int
	// firstSample is its first sample's position in the card's log.
	firstSample int
}

func (t *timeline) most() int {
	if t.small {
		return fewerSpans
	}
	return mostSpans
}

// open returns the span that takes the next sample.
func (t *timeline) open(k kind, sample int, at float64) *span {
	if k != t.streak.kind || t.room() <= 0 {
		t.endStreak(k, sample, at)
	}
	return &t.streak
}

// room is how many more samples the open spans take.
func (t *timeline) room() int { return t.spanSize - t.streak.samples - t.mixed.samples }

func (t *timeline) endStreak(next kind, sample int, at float64) {
	full := t.room() <= 0
	long := t.streak.samples > t.spanSize/8
	switch {
	case t.streak.samples == 0:
	case long || t.continued:
		t.flush()
		t.continued = long && next == t.streak.kind
	default:
		t.mixed.absorb(&t.streak)
		if full {
			t.push(&t.mixed)
		}
	}
	samples := sample - t.firstSample
	t.spanSize = 1 + 2*samples/t.most()
	if samples < t.most() {
		t.spanSize = 1
	}
	t.streak.kind = next
	t.streak.first = sample
	t.streak.at = at
}

// flush closes the open spans.
func (t *timeline) flush() {
	t.push(&t.mixed)
	t.push(&t.streak)
	t.continued = false
	t.spanSize = 0 // so that the next sample opens a span, which takes its time
}

// push moves a span to the list, and leaves it empty but for its kind.
func (t *timeline) push(s *span) {
	if s.samples == 0 && s.seconds == 0 {
		return
	}
	if len(t.spans) == t.most() {
		t.spans = thin(t.spans)
	}
	t.spans = append(t.spans, *s)
	*s = span{kind: s.kind}
}

// addGap notes time without samples.
func (t *timeline) addGap(sample int, at, seconds float64) {
	t.flush()
	t.push(&span{first: sample, at: at, seconds: seconds, kind: kind{state: hang.Unknown}})
}

// spanAt returns the span of a recent sample.
func (t *timeline) spanAt(at float64) *span {
	if t.streak.samples > 0 && at >= t.streak.at {
		return &t.streak
	}
	if t.mixed.samples > 0 && at >= t.mixed.at {
		return &t.mixed
	}
	i := len(t.spans) - 1
	for i > 0 && t.spans[i].at > at {
		i--
	}
	return &t.spans[i]
}

// thin merges pairs of neighbours across the less telling half of the borders.
func thin(spans []span) []span {
	last := &spans[len(spans)-1]
	origin := spans[0].first
	total := float64(last.first + last.samples - origin)
	losses := make([]float64, len(spans)-1)
	for i := range losses {
		losses[i] = mergeLoss(&spans[i], &spans[i+1], origin, total)
	}
	sorted := slices.Clone(losses)
	slices.Sort(sorted)
	limit := sorted[len(sorted)/2]

	kept := spans[:0]
	for i := 0; i < len(spans); i++ {
		merged := spans[i]
		if i < len(losses) && losses[i] <= limit {
			i++
			merged.absorb(&spans[i])
		}
		kept = append(kept, merged)
	}
	return kept
}

// mergeLoss is how much would be lost with the border between two spans: the more they differ, the
// longer they are and the nearer they lie to the start of the log, the more.
func mergeLoss(a, b *span, origin int, total float64) float64 {
	const (
		anyBorder    = 20 * 20   // keeps a steady log evenly divided
		changeOfKind = 100 * 100 // as much as going from idle to full
	)
	difference := float64(anyBorder)
	if a.kind != b.kind {
		difference += changeOfKind
	}
	utilization := a.busy.sum/max(a.busy.weight, 1e-9) - b.busy.sum/max(b.busy.weight, 1e-9)
	memory := 100 * (a.used.high() - b.used.high()) / max(a.used.high(), b.used.high(), 1)
	difference += utilization*utilization + memory*memory

	size := float64(min(a.samples, b.samples))
	if size == 0 { // a gap, which has no samples to measure it by
		size = math.Sqrt(total)
	}
	nearStart := 1 + total/float64(8*(b.first-origin+1))
	return difference * size * nearStart
}
