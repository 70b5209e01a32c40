// Package card says which card is meant: in a log, on the command line and in a sentence.
package card

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Card is one card of a machine or of a log. Its index is unknown if it is alone in a log and
// nothing numbers it, or if it is a MIG instance whose rows do not name its card.
type Card struct {
	smi.Identity
	Ranks []int // of the job's processes that used it, in order
	File  string
}

// Rank is the lowest of the card's ranks.
func (c Card) Rank() smi.Optional[int] {
	if len(c.Ranks) == 0 {
		return smi.Optional[int]{}
	}
	return smi.Some(c.Ranks[0])
}

// Compare orders cards as reports list them.
func Compare(a, b Card) int {
	return cmp.Or(knownFirst(a.Rank(), b.Rank()), cmp.Compare(a.Host, b.Host), cmp.Compare(a.File, b.File), knownFirst(a.Index, b.Index))
}

func knownFirst(a, b smi.Optional[int]) int {
	switch {
	case a.Known && !b.Known:
		return -1
	case b.Known && !a.Known:
		return 1
	}
	return cmp.Compare(a.Value, b.Value)
}

// Label names a card by as much as it takes to tell it from some others.
type Label struct {
	Index smi.Optional[int]
	Ranks []int
	place place
}

// place is what the cards of one "GPUs 0-3" have in common. A part that is not needed is empty.
type place struct{ instance, host, file string }

func (p place) String() (text string) {
	if p.instance != "" {
		text += " instance " + p.instance
	}
	if p.host != "" {
		text += " on " + p.host
	}
	if p.file != "" {
		text += " of " + p.file
	}
	return text
}

// Numbered returns the label of a card of this machine.
func Numbered(index int) Label { return Label{Index: smi.Some(index)} }

// String is such as "GPU 0 on node2 (rank 4)".
func (l Label) String() string { return strings.TrimSpace("GPU " + l.Short()) }

// Short leaves out the word GPU, for a list of cards.
func (l Label) Short() (text string) {
	if l.Index.Known {
		text = strconv.Itoa(l.Index.Value)
	}
	text += l.place.String()
	if len(l.Ranks) > 0 {
		text += " (" + words.Numbered("rank", l.Ranks) + ")"
	}
	return strings.TrimSpace(text)
}

// MarshalText implements [encoding.TextMarshaler].
func (l Label) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// Labels names each card among the others.
func Labels(cards []Card) []Label {
	severalHosts := slices.ContainsFunc(cards, func(c Card) bool { return c.Host != cards[0].Host })
	labels := make([]Label, len(cards))
	uses := map[string]int{}
	for i, c := range cards {
		labels[i] = Label{Index: c.Index, Ranks: c.Ranks, place: place{instance: c.Instance}}
		if severalHosts {
			labels[i].place.host = c.Host
		}
		uses[labels[i].String()]++
	}
	for i, file := range ShortFiles(cards) {
		c := cards[i]
		nameless := !c.Index.Known && len(c.Ranks) == 0 && c.Instance == ""
		if uses[labels[i].String()] > 1 || nameless && len(cards) > 1 {
			labels[i].place.file = file
		}
	}
	return labels
}

// ShortFiles returns each card's file without its folder, unless that would make two files look the same.
func ShortFiles(cards []Card) []string {
	names := make([]string, len(cards))
	paths := map[string]string{}
	ambiguous := false
	for i, c := range cards {
		names[i] = filepath.Base(c.File)
		if path, seen := paths[names[i]]; seen && path != c.File {
			ambiguous = true
		}
		paths[names[i]] = c.File
	}
	if ambiguous {
		for i, c := range cards {
			names[i] = c.File
		}
	}
	return names
}

// Name names some cards in a sentence, as briefly as they can be told apart: "GPUs 0-3 on node2".
func Name(labels ...Label) string {
	const mostPlaces, mostRanges = 4, 8
	if len(labels) == 1 {
		if name := labels[0].String(); name != "GPU" {
			return name
		}
		return "the GPU"
	}
	var ranks []int
	var places []place
	indexes := map[place][]int{}
	allRanked := true
	for _, l := range labels {
		ranks = append(ranks, l.Ranks...)
		allRanked = allRanked && len(l.Ranks) > 0
		if _, met := indexes[l.place]; !met {
			places = append(places, l.place)
			indexes[l.place] = nil
		}
		if l.Index.Known {
			indexes[l.place] = append(indexes[l.place], l.Index.Value)
		}
	}
	if allRanked && slices.Min(ranks) != slices.Max(ranks) {
		return "the GPUs of ranks " + firstOf(strings.Split(words.Ranges(ranks), ","), mostRanges, ",", len(labels))
	}
	names := make([]string, len(places))
	for i, p := range places {
		names[i] = words.Numbered("GPU", indexes[p]) + p.String()
	}
	return firstOf(names, mostPlaces, " and ", len(labels))
}

func firstOf(names []string, most int, separator string, cards int) string {
	if len(names) <= most {
		return strings.Join(names, separator)
	}
	return fmt.Sprintf("%s and others (%d cards in all)", strings.Join(names[:most], separator), cards)
}

// Model drops the maker from "NVIDIA A100-SXM4-80GB". What is then still longer than the room, it
// shortens to what people call the card.
func Model(name string, room int) string {
	for _, brand := range []string{"NVIDIA ", "GeForce ", "Tesla "} {
		name = strings.TrimPrefix(name, brand)
	}
	if len(name) <= room {
		return name
	}
	for _, variant := range []string{"-SXM", "-PCIE", " PCIe", " 80GB", " 40GB", " Blackwell", " Generation"} {
		name, _, _ = strings.Cut(name, variant)
	}
	return name
}
