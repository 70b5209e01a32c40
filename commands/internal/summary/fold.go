package summary

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// Folded is the like findings of one run, in one line that names the cards.
type Folded struct {
	ID       string
	Severity Severity
	Run      int
	At       Figure // the earliest, from the start of the run
	Message  string
	Cards    []*GPU // the worst first; none for some findings about the whole run

	brief string
}

// fold takes the findings of one run, in which like ones stand together.
func fold(findings []Finding) (folded []Folded) {
	for len(findings) > 0 {
		size := 1
		for size < len(findings) && isLike(&findings[0], &findings[size]) {
			size++
		}
		folded = append(folded, foldLike(findings[:size]))
		findings = findings[size:]
	}
	return folded
}

func isLike(a, b *Finding) bool { return a.ID == b.ID && a.Severity == b.Severity }

func foldLike(like []Finding) Folded {
	first := like[0]
	f := Folded{ID: first.ID, Severity: first.Severity, Run: first.Run, At: first.At, Message: first.Message}
	worst := first.claim
	same := true
	var cards []*GPU
	for _, finding := range like {
		c := finding.claim
		if c.weight > worst.weight {
			worst = c
		}
		if c.card != nil {
			cards = append(cards, c.card)
		}
		same = same && c.detail == first.claim.detail
		f.At.Value = min(f.At.Value, finding.At.Value)
	}
	if worst.card != nil {
		others := slices.DeleteFunc(slices.Clone(cards), func(g *GPU) bool { return g == worst.card })
		f.Cards = append([]*GPU{worst.card}, others...)
	}
	if worst.wholeRun {
		f.brief = worst.brief
		return f
	}
	names := NameCards(cards)
	f.brief = names + " " + worst.brief
	figures, repeatsBrief := strings.CutPrefix(worst.detail, worst.brief)
	switch {
	case len(like) == 1:
	case same:
		f.Message = sentences(capital(names), "each", worst.detail+".", worst.advice)
	case repeatsBrief:
		f.Message = sentences(capital(f.brief)+", most of all", worst.card.Label+figures+".", worst.advice)
	default:
		f.Message = sentences(capital(f.brief)+".", "At worst,", worst.card.Label, worst.detail+".", worst.advice)
	}
	return f
}

// NameCards names one card by its label, and several as briefly as they can be told apart.
func NameCards(gpus []*GPU) string {
	if len(gpus) == 1 {
		if gpus[0].Label == "GPU" {
			return "the GPU"
		}
		return gpus[0].Label
	}
	const most = 8 // names or ranges in one line
	var ranks []int
	var places []string // what follows the index in the labels, such as " on node2"
	indexes := map[string][]int{}
	for _, g := range gpus {
		if g.Rank.Known {
			ranks = append(ranks, g.Rank.Value)
		}
		place, numbered := strings.CutPrefix(g.Label, fmt.Sprint("GPU ", g.Index.Value))
		if !numbered || !g.Index.Known {
			place = g.Label
		}
		if indexes[place] == nil {
			places = append(places, place)
		}
		indexes[place] = append(indexes[place], g.Index.Value)
	}
	if len(ranks) == len(gpus) && len(places) > 1 {
		slices.Sort(ranks)
		ranges := strings.Split(words.Ranges(slices.Compact(ranks)), ",")
		return "the GPUs of ranks " + firstOf(ranges, most, ",", len(gpus))
	}
	names := make([]string, len(places))
	for i, place := range places {
		names[i] = nameAt(place, indexes[place])
	}
	return firstOf(names, most/2, " and ", len(gpus))
}

// nameAt names the cards that share the rest of their label.
func nameAt(place string, indexes []int) string {
	if strings.HasPrefix(place, "GPU") { // a whole label, of a card without an index
		return place
	}
	slices.Sort(indexes)
	if len(indexes) == 1 {
		return fmt.Sprint("GPU ", indexes[0], place)
	}
	return "GPUs " + words.Ranges(indexes) + place
}

func firstOf(names []string, most int, separator string, cards int) string {
	if len(names) <= most {
		return strings.Join(names, separator)
	}
	return fmt.Sprintf("%s and others (%d cards in all)", strings.Join(names[:most], separator), cards)
}
