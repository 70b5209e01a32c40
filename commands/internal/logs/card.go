package logs

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"

	"github.com/gpu-toolbox/gpu/smi"
)

// Card is one card of one log. Its index is unknown if it is alone there and nothing numbers it, or
// if it is a MIG instance whose rows do not name its card.
type Card struct {
	smi.Identity
	Rank smi.Optional[int]
	File string
}

// Identify returns the card at a position of [smilog.Reader.Cards]. Its index can depend on how
// many cards the log has, so it is final only once every card has had a row.
func (r *Reader) Identify(position int) Card {
	cards := r.Cards()
	card := Card{Identity: cards[position].Identity, Rank: cards[position].Rank, File: r.Name}
	switch {
	case card.Index.Known:
	case card.Instance != "" && len(cards) > 1: // its place in the log does not say which card it is part of
	case len(cards) > 1: // told apart by UUID or bus id, and nvidia-smi prints them in index order
		card.Index = smi.Some(positionOnHost(r, position))
	default:
		card.Index = r.IndexInName()
	}
	if !card.Rank.Known {
		card.Rank = numberInName(r.Name, rankPattern())
	}
	return card
}

// positionOnHost counts the earlier cards that the same nvidia-smi printed.
func positionOnHost(r *Reader, position int) int {
	cards := r.Cards()
	count := 0
	for _, earlier := range cards[:position] {
		if earlier.Host == cards[position].Host && earlier.Rank == cards[position].Rank && earlier.Instance == "" {
			count++
		}
	}
	return count
}

// IndexInName returns the card that a name such as gpu_0_rank_3.log speaks of.
func (r *Reader) IndexInName() smi.Optional[int] { return numberInName(r.Name, indexPattern()) }

// The patterns are compiled on first use, to keep that out of every command's start-up. After
// "gpu", more than three digits are a date or a job id.
var (
	indexPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)gpu[_-]?(\d{1,3})(?:\D|$)`) })
	rankPattern  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)rank[_-]?(\d{1,7})(?:\D|$)`) })
)

func numberInName(path string, pattern *regexp.Regexp) smi.Optional[int] {
	match := pattern.FindStringSubmatch(filepath.Base(path))
	if match == nil {
		return smi.Optional[int]{}
	}
	n, _ := strconv.Atoi(match[1]) // the pattern has only a few digits
	return smi.Some(n)
}

// Identities returns what the cards can be named by on the command line.
func Identities(cards []Card) []smi.Identity {
	identities := make([]smi.Identity, len(cards))
	for i, card := range cards {
		identities[i] = card.Identity
	}
	return identities
}

// Labels names each card by as much as it takes to tell it from the others, such as
// "GPU 0 on node2 (rank 4)".
func Labels(cards []Card) []string {
	severalHosts := false
	for _, card := range cards {
		severalHosts = severalHosts || card.Host != cards[0].Host
	}
	labels := make([]string, len(cards))
	uses := map[string]int{}
	for i, card := range cards {
		labels[i] = card.label(severalHosts)
		uses[labels[i]]++
	}
	files := ShortFiles(cards)
	for i, card := range cards {
		nameless := !card.Index.Known && !card.Rank.Known && card.Instance == ""
		if uses[labels[i]] > 1 || nameless && len(cards) > 1 {
			labels[i] += " of " + files[i]
		}
	}
	return labels
}

func (c Card) label(withHost bool) string {
	label := "GPU"
	if c.Index.Known {
		label += " " + strconv.Itoa(c.Index.Value)
	}
	if c.Instance != "" {
		label += " instance " + c.Instance
	}
	if withHost && c.Host != "" {
		label += " on " + c.Host
	}
	if c.Rank.Known {
		label += fmt.Sprintf(" (rank %d)", c.Rank.Value)
	}
	return label
}

// ShortFiles returns each card's file without its folder, unless that would make two files look the same.
func ShortFiles(cards []Card) []string {
	names := make([]string, len(cards))
	paths := map[string]string{}
	ambiguous := false
	for i, card := range cards {
		names[i] = filepath.Base(card.File)
		if path, seen := paths[names[i]]; seen && path != card.File {
			ambiguous = true
		}
		paths[names[i]] = card.File
	}
	if ambiguous {
		for i, card := range cards {
			names[i] = card.File
		}
	}
	return names
}
