package phases

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// Noticeable is the MiB from which a card has gained a job. A display server takes fewer, and
	// allocators move by fewer on their own.
	Noticeable = 256
	// Memory up to this share of a card's peak may be a bystander's. Beside real vLLM jobs on 80 GiB
	// cards, others came and went with 1.3 to 6.2 GiB.
	bystanderShare = 0.1
	// The cards of one job hold about as much, to this factor.
	sameMemory = 1.25
	// No job follows another within fewer seconds, so less is a bad reading.
	quickestRestart = 2.5
	// A desktop or a bystander seldom keeps a card as busy as this.
	bystanderBusy = 50
)

// stay is a time for which a job had a card. One that reaches an end of the log may have gone on beyond it.
type stay struct {
	card *Card
	track.Cell
	seenTaken, seenLeft bool
}

// use is how much of a card is in use, beyond what it always holds.
type use int

const (
	unknownUse use = iota
	unused
	slightUse // memory that may be a bystander's, at rest
	inUse
)

// useOf judges a card's cells. What the card holds before and after a job is another process's,
// provided that it is the smaller part and does not keep the card busy.
func useOf(c *Card) func(*track.Cell) use {
	floor, peak := c.Whole.Low(smi.MemoryUsed).Value, c.Whole.High(smi.MemoryUsed).Value
	busyAtFloor := 0.0
	cells := c.Track.Cells()
	for i := range cells {
		if cells[i].High(smi.MemoryUsed).Value < floor+Noticeable && cells[i].Mean(track.Busy).Value >= bystanderBusy {
			busyAtFloor += cells[i].Samples
		}
	}
	isAnothers := floor <= peak/2 && busyAtFloor <= fewSamples
	if !isAnothers {
		floor = 0
	}
	return func(cell *track.Cell) use {
		used, busy := cell.High(smi.MemoryUsed), cell.Mean(track.Busy).Value
		above := used.Value - floor
		switch {
		case !used.Known:
			return unknownUse
		case used.Value < track.EmptyCard: // an H200 showed the last job's utilisation for a second after it had gone
			return unused
		case above < Noticeable && (isAnothers || busy == 0):
			return unused
		case above < bystanderShare*peak && busy < track.Noise:
			return slightUse
		}
		return inUse
	}
}

// staysOn finds the stays within a window. A card whose log has no memory has one, unless it is seen to rest.
func staysOn(c *Card, w track.Window) (stays []stay) {
	w = w.Within(c.Whole.Window)
	if !c.Whole.High(smi.MemoryUsed).Known {
		if all := c.Track.Sum(w); all.High(track.Busy).Value >= track.Noise || !all.High(track.Busy).Known || !c.Log.IsOfMachine() {
			stays = append(stays, stay{card: c, Cell: all})
		}
		return stays
	}
	judge := useOf(c)
	longRest := max(launch, 3*c.Track.Interval())
	open, seenVacant := false, false
	cells := c.Track.Between(w)
	for i := range cells {
		cell := &cells[i]
		at := cell.Within(w)
		use := judge(cell)
		switch {
		case use == inUse && open:
			stays[len(stays)-1].To = at.To
			stays[len(stays)-1].seenLeft = false
		case use == inUse:
			stays = append(stays, stay{card: c, Cell: track.Cell{Window: at}, seenTaken: seenVacant})
			open = true
		case use != unknownUse && open:
			stays[len(stays)-1].seenLeft = true
			away := at.To - stays[len(stays)-1].To
			open = away < quickestRestart || use == slightUse && away < longRest
		}
		seenVacant = seenVacant || use == unused || use == slightUse
	}
	for i := range stays {
		stays[i].Cell = c.Track.Sum(stays[i].Window)
	}
	return stays
}

// withoutBystanders drops what was on a card all along, and is small and quiet beside the others:
// a desktop, or somebody's notebook.
func withoutBystanders(stays []stay) []stay {
	var fullest, busiest float64
	for i := range stays {
		fullest = max(fullest, stays[i].High(smi.MemoryUsed).Value)
		busiest = max(busiest, stays[i].Mean(track.Busy).Value)
	}
	return slices.DeleteFunc(stays, func(s stay) bool {
		small := s.High(smi.MemoryUsed).Value < fullest/2
		quiet := s.Mean(track.Busy).Value <= min(busiest/2, bystanderBusy)
		onlyDraws := s.Mean(track.Busy).Value < leastBusy && s.Mean(smi.Utilization).Value >= track.Noise
		return !s.seenTaken && !s.seenLeft && (small && quiet || onlyDraws)
	})
}

// groupStays makes a job of the cards that are taken together or given back together. Those that
// were in use when the log began count as taken together, and go with a later one only if it holds
// as much and they had not begun to work.
func groupStays(stays []stay, slack float64) (jobs [][]stay) {
	slices.SortStableFunc(stays, func(a, b stay) int { return cmp.Compare(a.From, b.From) })
	leader := make([]int, len(stays))
	leaderOf := func(i int) int {
		for leader[i] != i {
			i = leader[i]
		}
		return i
	}
	var present []int
	for i := range stays {
		leader[i] = i
		present = slices.DeleteFunc(present, func(j int) bool { return stays[j].To < stays[i].From })
		for _, j := range present {
			if stays[i].goesWith(&stays[j], slack) {
				a, b := leaderOf(i), leaderOf(j)
				leader[max(a, b)] = min(a, b)
			}
		}
		present = append(present, i)
	}
	positions := map[int]int{}
	for i, s := range stays {
		position, met := positions[leaderOf(i)]
		if !met {
			position = len(jobs)
			positions[i] = position
			jobs = append(jobs, nil)
		}
		jobs[position] = append(jobs[position], s)
	}
	return jobs
}

func (s *stay) goesWith(earlier *stay, slack float64) bool {
	if s.seenTaken && earlier.seenLeft && earlier.To-s.From < min(s.Seconds(), earlier.Seconds())/2 {
		return false // one came as the other left
	}
	alike := s.seenTaken == earlier.seenTaken
	if !alike && holdAlike(s.High(smi.MemoryUsed).Value, earlier.High(smi.MemoryUsed).Value) {
		meanwhile := earlier.card.Track.Sum(track.Window{From: earlier.From, To: s.From})
		alike = meanwhile.Active() == 0
	}
	takenTogether := alike && s.From-earlier.From <= slack || !s.seenTaken && !earlier.seenTaken
	leftTogether := s.seenLeft && earlier.seenLeft && math.Abs(s.To-earlier.To) <= slack
	return takenTogether || leftTogether
}

// groupByMemory sorts stays into groups that hold alike.
func groupByMemory(stays []stay) (groups [][]stay) {
	peak := func(s *stay) float64 { return s.High(smi.MemoryUsed).Value }
	for _, s := range slices.SortedStableFunc(slices.Values(stays), func(a, b stay) int { return cmp.Compare(peak(&a), peak(&b)) }) {
		if last := len(groups) - 1; last >= 0 && holdAlike(peak(&groups[last][0]), peak(&s)) {
			groups[last] = append(groups[last], s)
		} else {
			groups = append(groups, []stay{s})
		}
	}
	return groups
}

// launches cuts a log where its logger stopped for long and no job went on across the gap, as when
// each launch of a script appends to one file.
func launches(cards []*Card, whole track.Window) (pieces []track.Window) {
	isGap := func(cell *track.Cell) bool { return cell.Samples == 0 }
	from := whole.From
	for _, gap := range cards[0].Track.Stretches(whole, isGap) {
		spansGap := func(c *Card) bool { return !isLeftAround(c, gap.Window) }
		if gap.Seconds() < launch || slices.ContainsFunc(cards, spansGap) {
			continue
		}
		pieces = append(pieces, track.Window{From: from, To: gap.From})
		from = gap.To
	}
	return append(pieces, track.Window{From: from, To: whole.To})
}

// isLeftAround reports whether a card was unused just before a gap or just after it.
func isLeftAround(c *Card, gap track.Window) bool {
	step := c.Track.Interval()
	before := c.Track.Sum(track.Window{From: gap.From - step, To: gap.From})
	after := c.Track.Sum(track.Window{From: gap.To, To: gap.To + step})
	judge := useOf(c)
	return judge(&before) == unused || judge(&after) == unused
}

// holdAlike reports whether two amounts of memory could be those of one job's ranks.
func holdAlike(a, b float64) bool { return a <= sameMemory*b && b <= sameMemory*a }
