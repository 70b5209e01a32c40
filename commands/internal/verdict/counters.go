package verdict

import (
	"context"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

// DefaultCounters is what the rules use on any card, and occupancy, which is shown and never judged.
func DefaultCounters() []smi.Field {
	return []smi.Field{
		smi.Engine, smi.SMActive, smi.Occupancy, smi.Tensor, smi.DRAM, smi.FP64, smi.FP32, smi.FP16,
		smi.PCIeTX, smi.PCIeRX, smi.NVLinkRX, smi.NVLinkTX,
	}
}

// AllCounters adds the link to a Grace CPU to the default counters.
func AllCounters() []smi.Field { return append(DefaultCounters(), smi.CPULinkTX, smi.CPULinkRX) }

// CountersFor returns the counters to ask of some cards. A driver that does not know the ids of the
// Grace link refuses the whole request, so they are tried first.
func CountersFor(ctx context.Context, client *smi.Client, cards []smi.Card) []smi.Field {
	for _, card := range cards {
		if !hasGraceCPU(card) {
			continue
		}
		if client.TryCounters(ctx, card, []int{100, 101}) == nil {
			return AllCounters()
		}
		break
	}
	return DefaultCounters()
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
