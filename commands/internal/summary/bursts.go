package summary

// burst is active spans in a row.
type burst struct {
	first, last int // positions among the spans
	samples     int // the active ones
	start, end  float64
	busy        weighted
}

func (b *burst) length() float64 { return b.end - b.start }

// burstsOf lists the stretches at or above a utilisation. Time without readings does not end one.
func burstsOf(spans []span, activity func(*span) float64, threshold float64) (bursts []burst) {
	threshold = max(threshold, leastUtilization)
	open := false
	for i := range spans {
		s := &spans[i]
		if s.busy.weight == 0 {
			continue
		}
		if activity(s) < threshold {
			open = false
			continue
		}
		if !open {
			bursts = append(bursts, burst{first: i, start: s.at})
			open = true
		}
		b := &bursts[len(bursts)-1]
		b.last = i
		b.end = s.end()
		b.samples += s.active
		b.busy.merge(s.busy)
	}
	return bursts
}

// isNoise reports activity that is too slight and too rare to be work.
func isNoise(spans []span, bursts []burst, level float64) bool {
	active, all := 0, 0
	for _, b := range bursts {
		active += b.samples
	}
	for i := range spans {
		all += spans[i].utilization.n
	}
	rare := 4*active < all
	return rare && (level < noiseUtilization || active <= 2 && level < busyUtilization)
}

// usualLength is the length of the burst that a moment of activity is likely to be in.
func usualLength(bursts []burst) float64 {
	votes := make([]vote, len(bursts))
	for i, b := range bursts {
		votes[i] = vote{b.length(), b.busy.weight}
	}
	return medianOf(votes)
}

// isStartUp reports whether the first of the bursts belongs to loading, compiling or warming up.
func isStartUp(spans []span, bursts []burst, usual float64) bool {
	b := bursts[0]
	brief := b.length() <= briefSeconds || b.samples <= 2
	used := spans[b.last].used.high()
	if len(bursts) == 1 {
		return brief && onlyLoads(spans, b)
	}
	next := bursts[1]
	if !brief {
		middle := spans[(b.first+b.last)/2].used.high()
		fillsThroughout := middle > 1.1*spans[b.first].used.high() && used > 1.1*middle
		return fillsThroughout && b.length() < usual
	}
	stillFilling := spans[next.last].used.high() > memoryStep*used
	pause := next.start - b.end
	minor := b.length() < usual/4 && pause >= b.length()/2
	return stillFilling && b.length() <= usual || minor || onlyLoads(spans[:next.first], b)
}

// onlyLoads reports a slight burst that came with the memory, and was followed by a far longer rest.
func onlyLoads(spans []span, b burst) bool {
	if b.first == 0 {
		return false
	}
	const lookBack = 3 // spans; the memory is taken a moment before it is filled
	before := spans[max(b.first-lookBack, 0)].used.high()
	memoryCame := spans[b.last].used.high() > loadingStep*before
	slight := b.samples <= 2 || b.busy.mean().Value < lightUse
	rest := spans[len(spans)-1].end() - b.end
	return memoryCame && slight && rest > 10*b.length()
}

// isLightWork reports activity below the usual level that goes on for too long, on memory that is
// too settled, to be loading.
func isLightWork(spans []span) bool {
	var busy weighted
	for i := range spans {
		busy.merge(spans[i].busy)
	}
	start := spans[0].at
	length := spans[len(spans)-1].end() - start
	return length >= lightWorkSeconds && busy.mean().Value >= 2*noiseUtilization && lastFilled(spans) < start+length/4
}

// isOnlyLoading reports that all the bursts together are the slight activity of loading, after which
// the card kept its memory and rested for far longer.
func isOnlyLoading(spans []span, bursts []burst) bool {
	first := bursts[0]
	last := bursts[len(bursts)-1]
	var busy weighted
	for i := first.first; i <= last.last; i++ {
		busy.merge(spans[i].busy)
	}
	length := last.end - first.start
	final := &spans[len(spans)-1]
	if final.end()-last.end < 3*length {
		return false
	}
	if final.used.n == 0 { // without the memory to go by, it must be slighter and brief
		return first.first > 0 && length <= briefSeconds && busy.mean().Value < 3*noiseUtilization
	}
	before := spans[max(first.first-1, 0)].used.high()
	loaded := final.used.high()
	return busy.mean().Value < busyUtilization && loaded > loadingStep*before && lastFilled(spans) >= last.end-length/2
}

// lastFilled returns when used memory last rose by a step, or 0 if it never did.
func lastFilled(spans []span) (at float64) {
	level := spans[0].used.high()
	for i := range spans {
		if used := spans[i].used.high(); used >= emptyCard && used > memoryStep*level {
			level = used
			at = spans[i].at
		}
	}
	return at
}
