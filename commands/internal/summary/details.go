package summary

import (
	"math/rand/v2"

	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// Judging a row costs more than reading it. So from some hours into a log on, only one block of rows
// in each period is judged, and it stands for the rest.
const (
	judgedRows   = 16 // in a block
	periodBlocks = 8
	judgedInFull = 125 * periodBlocks * judgedRows
)

// isJudged picks a period's block as if at random, so that no rhythm of the job can keep in step
// with it. The same log always gives the same report.
func isJudged(block int) bool {
	period := uint64(block / periodBlocks)
	return uint64(block%periodBlocks) == rand.NewPCG(period, period).Uint64()%periodBlocks
}

// details is what only the richer logs have.
type details struct {
	verdicts verdict.Totals
	host     hostcause.Means

	smActive, tensor, memoryActivity weighted
}

func (d *details) merge(other *details) {
	d.verdicts.Merge(&other.verdicts)
	d.host.Merge(&other.host)
	d.smActive.merge(other.smActive)
	d.tensor.merge(other.tensor)
	d.memoryActivity.merge(other.memoryActivity)
}

func (d *details) add(s *smi.Sample, weight float64) {
	d.host.Add(s, weight)
	if active, known := s.Get(smi.SMActive); known {
		d.smActive.add(active, weight)
	}
	if tensor, known := s.Get(smi.Tensor); known {
		d.tensor.add(tensor, weight)
	}
	if dram, known := s.Get(smi.DRAM); known {
		d.memoryActivity.add(dram, weight)
	} else if controller, known := s.Get(smi.MemoryUtilization); known {
		d.memoryActivity.add(controller, weight)
	}
}

// hasDetails reports whether a sample says more about the card's limit than utilisation does.
func hasDetails(s *smi.Sample) bool {
	_, hasMemoryActivity := s.Get(smi.MemoryUtilization)
	_, hasLimit := s.Get(smi.PowerLimit)
	_, hasHost := s.Get(smi.HostMainCPU)
	return hasMemoryActivity || hasLimit || hasHost || s.HasCounters()
}

func (c *card) addDetails(s *smi.Sample, current *span) {
	if c.splitter == nil {
		c.splitter = verdict.NewSplitter(verdict.Defaults(), c.addVerdict)
		c.stands = 1
	}
	if c.samples >= judgedInFull && c.samples%judgedRows == 0 {
		c.splitter.Flush()
		c.stands = periodBlocks
		c.skipping = !isJudged(c.samples / judgedRows)
	}
	if c.skipping {
		return
	}
	current.detailed().add(s, float64(c.stands))
	c.splitter.Add(s, c.at)
}

func (c *card) addVerdict(v *verdict.Span) {
	v.Samples *= c.stands
	c.timeline.spanAt(v.Start).detailed().verdicts.Add(v)
}
