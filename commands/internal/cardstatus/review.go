package cardstatus

import (
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/smi"
)

// Reviewed is what one log showed. It still needs [Choose].
type Reviewed struct {
	statuses []Status // in the order of the log's cards
	digests  []*summary.GPU
}

// Review gives each card of a saved log its share of time under each verdict.
func Review(log *logs.Reader, o Options) Reviewed {
	var cards []*reviewedCard
	digests := summary.DigestBeside(log, func() {
		for log.Card() >= len(cards) {
			cards = append(cards, newReviewedCard(o))
		}
		cards[log.Card()].add(log.Sample())
	})
	jobSeen := slices.ContainsFunc(cards, func(c *reviewedCard) bool { return c.usedByJob })
	statuses := make([]Status, len(cards))
	for i, c := range cards {
		c.splitter.Flush()
		statuses[i] = c.status(numbered(log.Identify(i)).Identity)
		statuses[i].File = log.Name
		statuses[i].NotUsedByJob = jobSeen && !c.usedByJob
	}
	markOutliers(statuses, &o.Thresholds)
	return Reviewed{statuses, digests}
}

// Choose labels the reviewed cards so that they can be told apart, and returns the chosen ones.
func Choose(loaded logs.Loaded[Reviewed], chosen func(smi.Identity) bool) []Status {
	var all []Status
	var digests []*summary.GPU
	for _, log := range loaded.Results {
		all = append(all, log.statuses...)
		digests = append(digests, log.digests...)
	}
	troubles := findTroubles(digests)
	statuses := []Status{}
	labels := labelsOf(loaded.Cards)
	for i, s := range all {
		if card := loaded.Cards[i]; chosen(numbered(card).Identity) {
			s.Label = labels[i]
			s.noteTrouble(troubles[keyOf(card)])
			statuses = append(statuses, s)
		}
	}
	return statuses
}

// Identities returns what the cards of some logs can be named by.
func Identities(cards []logs.Card) []smi.Identity {
	identities := make([]smi.Identity, len(cards))
	for i, card := range cards {
		identities[i] = numbered(card).Identity
	}
	return identities
}

// numbered makes a lone card that nothing numbers GPU 0.
func numbered(card logs.Card) logs.Card {
	card.Index.Known = true
	return card
}

// labelsOf leaves out what the name of the file tells, since that is shown beside the label.
func labelsOf(cards []logs.Card) []string {
	cardsInFile := map[string]int{}
	for _, card := range cards {
		cardsInFile[card.File]++
	}
	shown := make([]logs.Card, len(cards))
	for i, card := range cards {
		shown[i] = numbered(card)
		if cardsInFile[card.File] == 1 {
			shown[i].Rank = smi.Optional[int]{}
		}
	}
	labels := logs.Labels(shown)
	for i, file := range logs.ShortFiles(shown) {
		labels[i] = strings.TrimSuffix(labels[i], " of "+file)
	}
	return labels
}
