package logs

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/smi"
)

// Identify returns the card at a position of [smilog.Reader.Cards]. Its index can depend on how
// many cards the log has, so it is final only once every card has had a row.
func (r *Reader) Identify(position int) card.Card {
	cards := r.Cards()
	c := card.Card{Identity: cards[position].Identity, File: r.Name}
	switch {
	case c.Index.Known:
	case c.Instance != "" && len(cards) > 1: // its place in the log does not say which card it is part of
	case len(cards) > 1: // told apart by UUID or bus id, and nvidia-smi prints them in index order
		c.Index = smi.Some(positionOnHost(r, position))
	default:
		c.Index = r.IndexInName()
	}
	if rank := cmp.Or(cards[position].Rank, numberInName(r.Name, rankPattern())); rank.Known {
		c.Ranks = []int{rank.Value}
	}
	return c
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
func Identities(cards []card.Card) []smi.Identity {
	identities := make([]smi.Identity, len(cards))
	for i, c := range cards {
		identities[i] = c.Identity
	}
	return identities
}
