package recorder

import (
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ranks"
	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Loading takes memory steadily too, so before the work only a job that has this share of its limit is warned.
const nearLimit = 0.75

// leakWatch follows the job's host memory from when its cards began to work.
type leakWatch struct {
	track  *track.Track // nil at the start of an attempt
	atWork bool
	warned bool
}

func setHostMemory(samples []smi.Sample, state ranks.State) {
	for i := range samples {
		if state.Memory.Known {
			samples[i].Set(smi.JobHostMemory, float64(state.Memory.Value>>20))
		}
		if state.Limit.Known {
			samples[i].Set(smi.HostMemoryLimit, float64(state.Limit.Value>>20))
		}
	}
}

// check returns a warning, once, when a steady growth threatens the job.
func (l *leakWatch) check(at time.Time, state ranks.State, cardsWork bool) string {
	const trackBytes = 32 << 10
	if l.warned || !state.Memory.Known {
		return ""
	}
	if l.track == nil || cardsWork && !l.atWork {
		l.track = track.New(track.Options{Bytes: trackBytes, Paced: true})
		l.atWork = cardsWork
	}
	sample := []smi.Sample{{Time: at}}
	setHostMemory(sample, state)
	l.track.Add(&sample[0])

	limit := sample[0].Reading(smi.HostMemoryLimit).Value
	g, found := report.FindGrowth(l.track, smi.JobHostMemory, l.track.Span())
	if !found || !g.Threatens(limit) || !l.atWork && g.Reached < nearLimit*limit {
		return ""
	}
	l.warned = true
	return "the job takes steadily more host memory, and has " + words.GibibytesOf(state.Memory.Value, state.Limit.Value) + ": " + g.Describe(limit)
}
