package phases

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
)

// Found is what some logs show.
type Found struct {
	Runs    []*Run  // in the order of their starts
	Cards   []*Card // each counted once
	Remarks []string
}

// Find makes runs of the logs, which it uses up. A card that keep refuses is left out, but still
// shows where a recorded job ran.
func Find(all []*Log, keep func(smi.Identity) bool) (found Found) {
	var unseenOn []string
	for _, a := range findAttempts(all) {
		cards := a.countOnce()
		unseenOn = append(unseenOn, narrowToJob(cards)...)
		cards = slices.DeleteFunc(cards, func(c *Card) bool { return !keep(c.Identity) })
		if len(cards) == 0 {
			continue
		}
		label(cards)
		found.Cards = append(found.Cards, cards...)
		found.Runs = append(found.Runs, a.runs(cards)...)
	}
	slices.SortStableFunc(found.Runs, func(a, b *Run) int { return a.Start().Compare(b.Start()) })
	if slices.ContainsFunc(found.Runs, func(r *Run) bool { return len(r.Members) > 0 }) { // or nothing is put down to the job
		found.Remarks = unseenRemarks(slices.Compact(slices.Sorted(slices.Values(unseenOn))))
	}
	return found
}

func label(cards []*Card) {
	slices.SortStableFunc(cards, func(a, b *Card) int { return card.Compare(a.Card, b.Card) })
	for i, label := range card.Labels(Plain(cards)) {
		cards[i].Label = label
	}
}

// Plain returns what the cards are, without their readings.
func Plain(cards []*Card) []card.Card {
	plain := make([]card.Card, len(cards))
	for i, c := range cards {
		plain[i] = c.Card
	}
	return plain
}

func unseenRemarks(hosts []string) []string {
	switch len(hosts) {
	case 0:
		return nil
	case 1:
		return []string{"the job was never seen on any card of " + cmp.Or(hosts[0], "its host") + ", so all recorded cards count"}
	}
	return []string{fmt.Sprintf("the job was never seen on any card of %d hosts, such as %s, so all their recorded cards count", len(hosts), hosts[0])}
}

// runs returns at least one.
func (a *attempt) runs(cards []*Card) (runs []*Run) {
	whole := track.Window{To: a.length}
	if a.isOneJob() {
		runs = []*Run{a.newRun(whole, a.membersOfJob(cards, whole))}
	} else {
		for _, piece := range launches(cards, whole) {
			runs = append(runs, a.runsOfMachine(cards, piece)...)
		}
	}
	if len(runs) == 0 {
		runs = []*Run{a.newRun(whole, nil)}
	}
	used := map[*Card]bool{}
	for _, r := range runs {
		r.IsPart = r.Window != whole
		for _, m := range r.Members {
			used[m.Card] = true
		}
	}
	runs[0].Others = slices.DeleteFunc(slices.Clone(cards), func(c *Card) bool { return used[c] })
	return runs
}

// runsOfMachine makes a run of each job that did something. A lone one gets all the time, since it
// may have begun long before it took a card.
func (a *attempt) runsOfMachine(cards []*Card, w track.Window) (runs []*Run) {
	stays := staysOnAll(cards, w)
	var jobs [][]stay
	for _, job := range groupStays(stays, max(launch, 2*a.interval())) {
		jobs = append(jobs, a.apartIfOneStandsStill(job, cards)...)
	}
	if len(jobs) > 1 {
		jobs = slices.DeleteFunc(jobs, func(job []stay) bool {
			r := a.newRun(hull(job), membersOf(job, cards))
			if r.didSomething() {
				runs = append(runs, r)
			}
			return !r.didSomething()
		})
	}
	switch {
	case len(jobs) > 1:
		return runs
	case len(jobs) == 1:
		stays = jobs[0]
	case len(stays) == 0:
		return nil
	}
	r := a.newRun(w, membersOf(stays, cards))
	// What is still there after a gap, and leaves without working, is the end of the job before.
	if w.From > 0 && !r.didSomething() && !slices.ContainsFunc(stays, func(s stay) bool { return s.seenTaken }) {
		return nil
	}
	return []*Run{r}
}

// apartIfOneStandsStill takes a second look at cards that are one job only because all were in use when
// the log began. If those that hold alike stand still while others work, they are not.
func (a *attempt) apartIfOneStandsStill(job []stay, cards []*Card) [][]stay {
	parts := groupByMemory(job)
	standsStill := func(part []stay) bool { return len(a.newRun(hull(part), membersOf(part, cards)).Standstills) > 0 }
	seenTaken := func(s stay) bool { return s.seenTaken }
	if len(parts) > 1 && !slices.ContainsFunc(job, seenTaken) && slices.ContainsFunc(parts, standsStill) && !standsStill(job) {
		return parts
	}
	return [][]stay{job}
}

func staysOnAll(cards []*Card, w track.Window) (stays []stay) {
	for _, c := range cards {
		stays = append(stays, staysOn(c, w)...)
	}
	return withoutBystanders(stays)
}

func hull(stays []stay) track.Window {
	all := stays[0].Window
	for i := range stays {
		all = all.With(stays[i].Window)
	}
	return all
}

// membersOf lists the cards of some stays, in the order of all the cards.
func membersOf(stays []stay, cards []*Card) (members []*Member) {
	byCard := map[*Card][]stay{}
	for _, s := range stays {
		byCard[s.card] = append(byCard[s.card], s)
	}
	for _, c := range cards {
		if own := byCard[c]; own != nil {
			m := &Member{Card: c, Held: hull(own), SeenTaken: own[0].seenTaken}
			for i := range own {
				m.HeldFor += own[i].Seconds()
			}
			members = append(members, m)
		}
	}
	return members
}

// membersOfJob are the cards that the job is known to have used, and otherwise those in use. A
// rank's own card is one even if that rank never got as far as taking memory.
func (a *attempt) membersOfJob(cards []*Card, whole track.Window) []*Member {
	cardsOfRank := map[smi.Optional[int]]int{}
	for _, l := range a.logs {
		cardsOfRank[l.OfRank()] += len(l.Cards)
	}
	var stays, guessed []stay
	for _, c := range cards {
		var own []stay
		if c.Counted {
			own = staysOn(c, whole)
		}
		switch {
		case c.UsedByJob():
			stays = append(stays, stay{card: c, Cell: track.Cell{Window: heldByJob(c)}, seenTaken: true})
		case !c.isRanksOwn():
			guessed = append(guessed, own...)
		case len(own) > 0:
			stays = append(stays, own...)
		case c.Log.namedIndex.Known || cardsOfRank[c.loggedBy] <= 1:
			stays = append(stays, stay{card: c, Cell: c.Whole})
		}
	}
	return membersOf(append(stays, withoutBystanders(guessed)...), cards)
}

// heldByJob is from the first sample in which the job had memory on the card to the last.
func heldByJob(c *Card) (held track.Window) {
	seen := false
	cells := c.Track.Cells()
	for i := range cells {
		job := cells[i].High(smi.JobMemory)
		if job.Value > 0 && !seen {
			held.From = cells[i].From
			seen = true
		}
		// A listing of the processes that failed does not end the job.
		if job.Value > 0 || seen && !job.Known && held.To == cells[i].From && cells[i].State() != track.Empty {
			held.To = cells[i].To
		}
	}
	return held
}

func (a *attempt) interval() (longest float64) {
	for _, l := range a.logs {
		longest = max(longest, l.interval)
	}
	return longest
}
