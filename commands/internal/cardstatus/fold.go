package cardstatus

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// alikeWithin is how many points two cards' percentages may be apart for one to speak for both.
const alikeWithin = 12

// Group is cards that have the same answer and like figures. The first speaks for all.
type Group []*Status

// Fold groups like cards, with those that most need attention first.
func Fold(statuses []Status) []Group {
	var groups []Group
	byAnswer := map[string][]int{} // positions among the groups
	for i := range statuses {
		s := &statuses[i]
		answer := s.answerKey()
		candidates := byAnswer[answer]
		match := slices.IndexFunc(candidates, func(at int) bool { return s.hasFiguresLike(groups[at][0]) })
		if match >= 0 {
			groups[candidates[match]] = append(groups[candidates[match]], s)
			continue
		}
		byAnswer[answer] = append(candidates, len(groups))
		groups = append(groups, Group{s})
	}
	slices.SortStableFunc(groups, func(a, b Group) int {
		unusedLast := cmp.Compare(a[0].urgency()/unused, b[0].urgency()/unused)
		return cmp.Or(unusedLast, cmp.Compare(a[0].Run.Value, b[0].Run.Value), cmp.Compare(a[0].urgency(), b[0].urgency()))
	})
	return groups
}

// answerKey is all of a card's answer but its figures. The power cap is left out, since it is
// normal, and comes and goes on the cards of one job.
func (s *Status) answerKey() string {
	flags := slices.DeleteFunc(slices.Clone(s.Flags), func(f verdict.Flag) bool { return f == verdict.PowerCap })
	slices.Sort(flags)
	hostSeen := s.Finding.Evidence != nil
	workers := 0
	if hostSeen {
		workers = s.Finding.Evidence.Workers
	}
	hottest := s.HotLines.Hottest()
	return fmt.Sprintln(hottest.File, hottest.Function, s.Name, s.Verdict, s.Basis, flags, s.Missing, s.Cause, hostSeen, workers,
		s.Sentence != "", s.Differs != "", s.Stale, s.Stuck, s.Unsteady, s.NotUsedByJob, s.Trouble, s.Run)
}

func (s *Status) hasFiguresLike(other *Status) bool {
	figures := other.percentages()
	for i, figure := range s.percentages() {
		if figure.Known != figures[i].Known || math.Abs(figure.Value-figures[i].Value) > alikeWithin {
			return false
		}
	}
	return true
}

func (s *Status) percentages() []smi.Optional[float64] {
	mean := &s.diagnosis.Mean
	figures := []smi.Optional[float64]{s.Time.NoKernel, mean.PowerShare()}
	for _, signal := range []verdict.Signal{verdict.SM, verdict.TensorPipe, verdict.DRAM, verdict.MemoryController} {
		figures = append(figures, mean.Get(signal))
	}
	for _, v := range verdict.All() {
		share := 0.0
		if at := slices.IndexFunc(s.Shares, func(share verdict.Share) bool { return share.Verdict == v }); at >= 0 {
			share = s.Shares[at].Percent
		}
		figures = append(figures, smi.Some(share))
	}
	return figures
}

// The degrees of urgency.
const (
	faulty = iota
	wasted
	working
	idle
	unused
)

// urgency is lowest for the card that a person should read about first.
func (s *Status) urgency() int {
	switch {
	case s.NotUsedByJob:
		return unused
	case s.Stale, s.Trouble != "", slices.ContainsFunc(s.Flags, verdict.Flag.IsFault):
		return faulty
	case s.Verdict == verdict.Idle:
		return idle
	case s.Sentence != "", s.Differs != "", s.Verdict == verdict.Starved, s.Verdict == verdict.Underfilled:
		return wasted
	}
	return working
}

// Phrase completes "the card is" and "the cards are" with what matters most about it.
func (s *Status) Phrase() string {
	switch {
	case s.Stale:
		return "giving no readings"
	case s.Trouble != "":
		return s.Trouble
	case s.NotUsedByJob:
		return "not used by the job"
	case slices.Contains(s.Flags, verdict.HardwareSlowdown):
		return "slowed by a hardware fault"
	case slices.Contains(s.Flags, verdict.ClockSetting):
		return "slowed by a clock setting"
	case slices.Contains(s.Flags, verdict.Thermal) && s.Verdict != verdict.Idle:
		return "slowed by heat"
	}
	phrase := s.Verdict.Phrase()
	if s.Verdict == verdict.Unknown && s.Time.NoKernel.Known {
		phrase = "in use"
	}
	if s.Sentence != "" && s.Verdict != verdict.Starved && s.Verdict != verdict.Idle {
		phrase += " between waits"
	}
	return phrase
}
