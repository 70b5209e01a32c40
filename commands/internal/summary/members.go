package summary

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// cardKey is the same for all recordings of one card within a run.
type cardKey struct {
	host, name, instance string
	index                smi.Optional[int]
	// Without a name for the card, its readings must stand in for one.
	peak int64
}

// key returns false if the card cannot be known again in another log. Under a scheduler every
// task's card is GPU 0, so an index means something only in a log of several cards.
func (g *GPU) key() (cardKey, bool) {
	key := cardKey{host: g.Host, instance: g.Instance}
	wholeMachine := g.log.isOfMachine()
	switch {
	case g.UUID != "":
		key.name = g.UUID
	case g.Host != "" && g.busID != "":
		key.name = g.busID
	case g.Host != "" && wholeMachine:
		key.index = g.Index
	case g.Rank.Known && wholeMachine:
		key.index = g.Index
		key.peak = g.Overall.MaxUsed.Value
	default:
		return key, false
	}
	return key, true
}

// isOfMachine reports a log of several cards that one nvidia-smi printed.
func (l *recording) isOfMachine() bool {
	last := l.gpus[len(l.gpus)-1]
	return len(l.gpus) > 1 && last.Rank == l.gpus[0].Rank
}

// isRanksOwn reports whether the log is a rank's, and says that this card is that rank's.
func (g *GPU) isRanksOwn() bool {
	return g.Rank.Known && (!g.log.isOfMachine() || g.log.namedIndex.Known && g.log.namedIndex == g.Index)
}

// countOnce keeps one recording of a card that several logs of a run have: that of the rank that
// used it most, or whose log is named after it, or else the longest.
func countOnce(recordings []*recording) []*GPU {
	var all []*GPU
	for _, l := range recordings {
		all = append(all, l.gpus...)
	}
	slices.SortStableFunc(all, func(a, b *GPU) int {
		return cmp.Or(
			cmp.Compare(b.JobPeak.Value, a.JobPeak.Value),
			trueFirst(a.isRanksOwn(), b.isRanksOwn()),
			cmp.Compare(b.Samples, a.Samples),
			knownFirst(a.Rank, b.Rank),
		)
	})
	var kept []*GPU
	first := map[cardKey]*GPU{}
	claimed := map[smi.Optional[int]]*GPU{} // by index, among cards that have no name
	for _, g := range all {
		key, ok := g.key()
		original := first[key]
		if ok && key.name == "" && key.host == "" {
			original = g.unnamedOriginal(original, claimed)
		}
		if ok && original != nil && original.log != g.log {
			original.alsoRecordedAs(g)
			continue
		}
		kept = append(kept, g)
		if ok && first[key] == nil {
			first[key] = g
		}
	}
	return kept
}

func (g *GPU) alsoRecordedAs(other *GPU) {
	g.AlsoIn = append(g.AlsoIn, other.File)
	if other.usedByJob() && other.Rank.Known && g.Rank.Known && other.Rank != g.Rank {
		g.OtherRanks = append(g.OtherRanks, other.Rank.Value)
	}
}

// withAllRanks makes a card's label name every rank that used it.
func (g *GPU) withAllRanks(label string) string {
	if len(g.OtherRanks) == 0 {
		return label
	}
	slices.Sort(g.OtherRanks)
	ranks := slices.Sorted(slices.Values(append([]int{g.Rank.Value}, g.OtherRanks...)))
	return strings.Replace(label, fmt.Sprintf("(rank %d)", g.Rank.Value), "(ranks "+words.Ranges(ranks)+")", 1)
}

// unnamedOriginal finds the card that g repeats, where ranks logged the whole machine and named
// neither it nor its cards. Twin is an earlier card with the same index and peak memory.
func (g *GPU) unnamedOriginal(twin *GPU, claimed map[smi.Optional[int]]*GPU) *GPU {
	const samplingNoise = 3 // points between two loggers' means of one card
	if g.isRanksOwn() {
		claimed[g.Index] = g
		return nil
	}
	if twin != nil && math.Abs(twin.Overall.AvgUtilization.Value-g.Overall.AvgUtilization.Value) <= samplingNoise {
		return twin
	}
	return claimed[g.Index]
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

// narrowToJob counts only the cards that a recorded job used. On a host where it was never seen we
// cannot tell which those are, so all of them count. It returns those hosts.
func narrowToJob(gpus []*GPU) (unseenOn []string) {
	seenOn := map[string]bool{}
	for _, g := range gpus {
		seenOn[g.Host] = seenOn[g.Host] || g.usedByJob()
	}
	for _, g := range gpus {
		g.Counted = !g.log.FollowsJob || g.usedByJob() || !seenOn[g.Host]
		if g.log.FollowsJob && !seenOn[g.Host] {
			unseenOn = append(unseenOn, g.Host)
		}
	}
	return unseenOn
}

// onlyCardsOfRanks returns the cards that are all that some rank logged. Such a card is the run's
// even if its rank never got as far as taking memory.
func onlyCardsOfRanks(recordings []*recording) map[*GPU]bool {
	cardsOf := map[int][]*GPU{}
	for _, l := range recordings {
		if rank := l.rank(); rank.Known {
			cardsOf[rank.Value] = append(cardsOf[rank.Value], l.gpus...)
		}
	}
	only := map[*GPU]bool{}
	for _, cards := range cardsOf {
		only[cards[0]] = len(cards) == 1
	}
	return only
}

// isInUse reports whether a card is one of its run's. Where the log does not give its memory, a
// card is in use if it works, or if no other does.
func (g *GPU) isInUse(someWork bool) bool {
	peak := inMebibytes(g.Overall.MaxUsed)
	switch {
	case !g.Counted:
		return false
	case g.usedByJob() || g.facts.work != nil || g.isRanksOwn():
		return true
	case g.isDisplay():
		return false
	case !peak.Known:
		return !someWork || !g.log.isOfMachine()
	}
	return peak.Value >= noticeableMemory || peak.Value >= emptyCard && !g.log.isOfMachine()
}

// groupPeers sorts the working cards into groups that each look like one job: by their ranks or
// their recording, or else by when they started and what they hold.
func groupPeers(gpus []*GPU, interval float64) (groups [][]*GPU) {
	oneRecorder := hasOneRecorder(gpus)
	var declared, others []*GPU
	for _, g := range gpus {
		switch {
		case g.facts.work == nil:
		case g.Rank.Known || g.usedByJob() && (g.log.Job != "" || oneRecorder):
			declared = append(declared, g)
		default:
			others = append(others, g)
		}
	}
	if len(declared) > 0 {
		groups = append(groups, declared)
	}
	start := func(g *GPU) float64 { return g.Offset + g.facts.work.start }
	startsLater := func(first, next float64) bool { return next-first > max(launchSeconds, 2*interval) }
	peak := func(g *GPU) float64 { return g.facts.work.peak.Value }
	holdsMore := func(first, next float64) bool { return next > sameMemory*first }
	for _, together := range cluster(others, start, startsLater) {
		groups = append(groups, cluster(together, peak, holdsMore)...)
	}
	return groups
}

// hasOneRecorder tells one recorder's logs of several cards, which begin and end together, from
// those of separate commands.
func hasOneRecorder(gpus []*GPU) bool {
	const sameMoment = 100 * time.Millisecond
	recorded := slices.DeleteFunc(slices.Clone(gpus), func(g *GPU) bool { return !g.usedByJob() })
	return !slices.ContainsFunc(recorded, func(g *GPU) bool {
		first := recorded[0].log
		endsApart := first.Exit.Known && g.log.Exit.Known && g.log.end.Sub(first.end).Abs() > time.Second
		return g.log.start.Sub(first.start).Abs() > sameMoment || endsApart
	})
}

// cluster sorts cards by a figure, and begins a group wherever it is far from the group's first.
func cluster(gpus []*GPU, figure func(*GPU) float64, far func(first, next float64) bool) (groups [][]*GPU) {
	slices.SortStableFunc(gpus, func(a, b *GPU) int { return cmp.Compare(figure(a), figure(b)) })
	for len(gpus) > 0 {
		size := 1
		for size < len(gpus) && !far(figure(gpus[0]), figure(gpus[size])) {
			size++
		}
		groups = append(groups, gpus[:size])
		gpus = gpus[size:]
	}
	return groups
}

// looksLikeOneJob is false for cards that are grouped on no evidence: the log has no memory, and
// they were all at work when it began.
func looksLikeOneJob(peers []*GPU) bool {
	g := peers[0]
	return g.Rank.Known || g.usedByJob() || g.facts.work.peak.Known || g.facts.work.start > 0
}
