package phases

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
)

// cardKey is the same for all recordings of one card within an attempt.
type cardKey struct {
	host, name, instance string
	index                smi.Optional[int]
	// Without a name for the card or its host, its readings must stand in for one.
	peak float64
}

// key returns false if the card cannot be known again in another log. Under a scheduler every
// task's card is GPU 0, so an index means something only in a log of several cards.
func (c *Card) key() (cardKey, bool) {
	key := cardKey{host: c.Host, instance: c.Instance}
	switch {
	case c.UUID != "":
		key.name = c.UUID
	case c.Host != "" && c.BusID != "":
		key.name = c.BusID
	case c.Host != "" && c.Log.IsOfMachine():
		key.index = c.Index
	case c.loggedBy.Known && c.Log.IsOfMachine():
		key.index = c.Index
		key.peak = c.Whole.High(smi.MemoryUsed).Value
	default:
		return key, false
	}
	return key, true
}

// isRanksOwn reports whether the log is a rank's, and says that this card is that rank's.
func (c *Card) isRanksOwn() bool {
	named := c.Log.namedIndex.Known && c.Log.namedIndex == c.Index
	return c.loggedBy.Known && (named || !c.Log.IsOfMachine())
}

// countOnce keeps one recording of a card that several logs have: that of the rank that used it
// most, or whose log is named after it, or else the longest.
func (a *attempt) countOnce() (kept []*Card) {
	var all []*Card
	for _, l := range a.logs {
		all = append(all, l.Cards...)
	}
	slices.SortStableFunc(all, func(a, b *Card) int {
		return cmp.Or(
			cmp.Compare(b.Whole.High(smi.JobMemory).Value, a.Whole.High(smi.JobMemory).Value),
			trueFirst(a.isRanksOwn(), b.isRanksOwn()),
			cmp.Compare(b.Track.Samples(), a.Track.Samples()),
			cmp.Compare(a.Rank().Value, b.Rank().Value),
		)
	})
	first := map[cardKey]*Card{}
	claimed := map[smi.Optional[int]]*Card{} // by index, among cards that have no name
	for _, c := range all {
		key, ok := c.key()
		original := first[key]
		if ok && key.name == "" && key.host == "" {
			original = c.unnamedOriginal(original, claimed)
		}
		if ok && original != nil && original.Log != c.Log {
			original.alsoRecordedAs(c)
			continue
		}
		kept = append(kept, c)
		if ok && first[key] == nil {
			first[key] = c
		}
	}
	return kept
}

func (c *Card) alsoRecordedAs(other *Card) {
	c.AlsoIn = append(c.AlsoIn, other.File)
	if other.UsedByJob() && c.Rank().Known {
		c.Ranks = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Ranks, other.Ranks))))
	}
}

// unnamedOriginal finds the card that c repeats, where ranks logged the whole machine and named
// neither it nor its cards. Twin is an earlier card with the same index and peak memory.
func (c *Card) unnamedOriginal(twin *Card, claimed map[smi.Optional[int]]*Card) *Card {
	const samplingNoise = 3 // points between two loggers' means of one card
	if c.isRanksOwn() {
		claimed[c.Index] = c
		return nil
	}
	if twin != nil && math.Abs(twin.Whole.Mean(track.Busy).Value-c.Whole.Mean(track.Busy).Value) <= samplingNoise {
		return twin
	}
	return claimed[c.Index]
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// narrowToJob counts only the cards that the job is known to have used. On a host where a recorded
// job was never seen we cannot tell which those are, so all of them count. It returns those hosts.
func narrowToJob(cards []*Card) (unseenOn []string) {
	seenOn := map[string]bool{}
	for _, c := range cards {
		seenOn[c.Host] = seenOn[c.Host] || c.UsedByJob()
	}
	for _, c := range cards {
		lookedFor := c.Log.FollowsJob || c.Whole.High(smi.JobMemory).Known
		c.Counted = !lookedFor || c.UsedByJob() || !seenOn[c.Host]
		if c.Log.FollowsJob && !seenOn[c.Host] {
			unseenOn = append(unseenOn, c.Host)
		}
	}
	return unseenOn
}
