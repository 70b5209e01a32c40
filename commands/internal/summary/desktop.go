package summary

import (
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// A desktop keeps its card at up to tens of percent, which is no job's work. This file tells the two apart.

// desktopSwing is how many MiB a desktop's memory moves by as windows come and go.
const desktopSwing = 512

// desktopCeiling returns the most MiB that a card holds with only its desktop on it. It is 0 unless
// the card always holds a desktop's worth, and was busy with clearly more.
func desktopCeiling(spans []span) float64 {
	floor := math.Inf(1)
	for i := range spans {
		if spans[i].used.n > 0 {
			floor = min(floor, spans[i].used.low())
		}
	}
	hadJob := slices.ContainsFunc(spans, func(s span) bool {
		return s.used.low() > floor+2*desktopSwing && s.busy.mean().Value >= busyUtilization
	})
	if floor < noticeableMemory || floor > neighbourMemory || !hadJob {
		return 0
	}
	return floor + desktopSwing
}

func drawsDesktop(s *smi.Sample, r *row) bool {
	return r.utilization.Value < lightUse && r.used.Known && verdict.IsAtRestingClock(s)
}

// isDisplay reports a card that drew a desktop, and did nothing else.
func (g *GPU) isDisplay() bool {
	return g.facts.drew && g.facts.work == nil && g.Overall.MaxUsed.Value < neighbourMemory*mebibyte
}
