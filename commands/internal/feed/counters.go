package feed

import (
	"context"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// CountersFor returns the counters to ask of some cards. A driver that does not know the ids of the
// Grace link refuses the whole request, so they are tried first.
func CountersFor(ctx context.Context, client *smi.Client, cards []smi.Card) []smi.Field {
	for _, card := range cards {
		if !hasGraceCPU(card) {
			continue
		}
		if client.TryCounters(ctx, card, []int{100, 101}) == nil {
			return verdict.AllCounters()
		}
		break
	}
	return verdict.DefaultCounters()
}

// hasGraceCPU goes by the name, which has GH200, GB200, GB300 or GB10 in it for such a card.
func hasGraceCPU(card smi.Card) bool {
	for word := range strings.FieldsSeq(card.Name) {
		if strings.HasPrefix(word, "GH2") || strings.HasPrefix(word, "GB") && word != "GB" {
			return true
		}
	}
	return false
}
