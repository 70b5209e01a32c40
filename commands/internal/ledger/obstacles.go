package ledger

import (
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Obstacle completes "GPU 0" with why a free card is no place to start a job. It is empty for most.
func (g GPU) Obstacle() string {
	switch {
	case g.MIG:
		return "is in MIG mode" // CUDA then runs only in an instance
	case len(g.Health.Faults) > 0:
		return "has a fault that `gpu status` shows"
	case g.Health.ComputeProhibited:
		return "prohibits compute"
	case g.Claim != nil:
		return "is claimed by " + g.Claim.Name()
	case g.KeptFor != "":
		return KeptFor(g.KeptFor)
	case g.Health.Readings.Reading(smi.Utilization).Value >= busyPercent && !g.Desktop:
		return "is busy with no listed process" // as one in another container is not
	case g.ForDisplay:
		return IsDisplayCard
	}
	return ""
}

// IsDisplayCard is the one obstacle that a user can overrule.
const IsDisplayCard = "is a display card"

// KeptFor is the obstacle of a card that a waiter keeps until it has enough.
func KeptFor(user string) string { return "is kept for " + user }

// IsForDisplay reports a card that is there to draw the desktop while larger ones compute. The
// "NVIDIA DGX Display" of a DGX Station has 4 GiB, and need not have a screen on it. A T1000 has 8.
func IsForDisplay(card smi.Card, hasScreen bool, machine []smi.Card) bool {
	const tiny, small = 4 << 30, 8 << 30
	size := card.MemoryTotal.Value
	hasLarger := slices.ContainsFunc(machine, func(other smi.Card) bool { return size > 0 && size < other.MemoryTotal.Value*3/4 })
	return strings.HasSuffix(card.Name, " Display") || hasLarger && (size <= tiny || hasScreen && size <= small)
}

// Reasons gathers why cards are passed over, and says it once for those that share a reason.
type Reasons struct {
	order []string
	gpus  map[string][]int
}

// Add takes what completes "GPU 0", or nothing.
func (r *Reasons) Add(gpu int, why string) {
	if r.gpus == nil {
		r.gpus = map[string][]int{}
	}
	if r.gpus[why] == nil && why != "" {
		r.order = append(r.order, why)
	}
	r.gpus[why] = append(r.gpus[why], gpu)
}

// Join gives a clause for each reason.
func (r *Reasons) Join(separator string) string {
	var clauses []string
	for _, why := range r.order {
		subject := words.Numbered("GPU", r.gpus[why])
		if len(r.gpus[why]) > 1 {
			subject = "each of " + subject
		}
		clauses = append(clauses, subject+" "+why)
	}
	return strings.Join(clauses, separator)
}
