package summary

import (
	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// Judging a row costs more than reading it. So from some hours into a log on, only the first rows of
// each period are judged, and they stand for the rest. The period is prime so as not to beat with
// the job's own rhythm.
const (
	judgedInFull = 128 * judgedPeriod // rows
	judgedPeriod = 127
	judgedRows   = 16
)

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
	if c.samples >= judgedInFull {
		inPeriod := c.samples % judgedPeriod
		if inPeriod == judgedRows {
			c.splitter.Flush()
			c.stands = (judgedPeriod + 1) / judgedRows
		}
		if inPeriod >= judgedRows {
			return
		}
	}
	current.detailed().add(s, float64(c.stands))
	c.splitter.Add(s, c.at)
}

func (c *card) addVerdict(v *verdict.Span) {
	v.Samples *= c.stands
	c.timeline.spanAt(v.Start).detailed().verdicts.Add(v)
}
