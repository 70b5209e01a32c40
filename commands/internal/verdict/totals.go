package verdict

import (
	"cmp"
	"slices"
)

// Tally counts samples by verdict.
type Tally map[Verdict]int

// Share is the part of a run spent under one verdict.
type Share struct {
	Verdict Verdict `json:"verdict"`
	Percent float64 `json:"share_pct"`
}

// Percent is the part of the samples that are under a verdict.
func (t Tally) Percent(v Verdict) float64 {
	total := 0
	for _, n := range t {
		total += n
	}
	return 100 * float64(t[v]) / float64(max(total, 1))
}

// Shares lists the verdicts that occurred, the commonest first.
func (t Tally) Shares() []Share {
	shares := []Share{}
	for _, v := range verdicts {
		if t[v] > 0 {
			shares = append(shares, Share{v, t.Percent(v)})
		}
	}
	slices.SortStableFunc(shares, func(a, b Share) int { return cmp.Compare(b.Percent, a.Percent) })
	return shares
}

// Totals counts a card's samples by basis and verdict. The zero value is empty.
type Totals struct {
	counters, coarse [len(verdicts)]int32
}

// Add counts a span.
func (t *Totals) Add(span *Span) {
	position := slices.Index(verdicts[:], span.Verdict)
	if span.Basis == Counters {
		t.counters[position] += int32(span.Samples)
	} else {
		t.coarse[position] += int32(span.Samples)
	}
}

// CountAsIdle turns all that has been counted into idle time.
func (t *Totals) CountAsIdle() {
	idle := slices.Index(verdicts[:], Idle)
	var all Totals
	for i := range verdicts {
		all.counters[idle] += t.counters[i]
		all.coarse[idle] += t.coarse[i]
	}
	*t = all
}

// Merge adds other totals to these.
func (t *Totals) Merge(other *Totals) {
	for i := range verdicts {
		t.counters[i] += other.counters[i]
		t.coarse[i] += other.coarse[i]
	}
}

// Tally returns the counts on the basis that saw most of the work. Where that is the counters, the
// seconds in which they warmed up do not count. Idle time that counters saw is idle on either basis.
func (t *Totals) Tally() (Tally, Basis) {
	const warmUp = 5 // samples
	counters, countersWork := tallyOf(t.counters[:])
	coarse, coarseWork := tallyOf(t.coarse[:])
	if len(counters) > 0 && coarseWork <= countersWork+warmUp {
		return counters, Counters
	}
	if counters[Idle] > 0 {
		coarse[Idle] += counters[Idle]
	}
	return coarse, Coarse
}

// tallyOf also returns how many of the samples were not idle.
func tallyOf(counts []int32) (tally Tally, work int) {
	tally = Tally{}
	for i, n := range counts {
		if n > 0 {
			tally[verdicts[i]] = int(n)
			work += int(n)
		}
	}
	return tally, work - tally[Idle]
}
