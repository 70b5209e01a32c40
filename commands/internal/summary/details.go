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
	// A block has at least this many rows and lasts as many seconds, since a verdict needs both.
	leastBlock   = 16
	periodBlocks = 8
	judgedInFull = 100 * periodBlocks // blocks
)

// sampler picks the rows that are judged. A block's length, and which block of a period is judged,
// are as if random, so that no rhythm of the job can keep in step with them. The same log always
// gives the same report.
type sampler struct {
	random  rand.PCG
	blocks  int
	judged  int // the position of the block that is judged in this period
	endRow  int
	endTime float64

	stands int // how many rows each row of this block stands for; 0 if it is not judged
}

func (s *sampler) beginBlock(row int, at float64) {
	length := leastBlock + int(s.random.Uint64()%(leastBlock/2))
	s.endRow = row + length
	s.endTime = at + float64(length)
	position := s.blocks % periodBlocks
	if position == 0 {
		s.judged = int(s.random.Uint64() % periodBlocks)
	}
	switch {
	case s.blocks < judgedInFull:
		s.stands = 1
	case position == s.judged:
		s.stands = periodBlocks
	default:
		s.stands = 0
	}
	s.blocks++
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
	}
	if c.samples >= c.sampler.endRow && c.at >= c.sampler.endTime {
		if c.sampler.blocks >= judgedInFull {
			c.splitter.Flush()
		}
		c.sampler.beginBlock(c.samples, c.at)
	}
	if c.sampler.stands == 0 {
		return
	}
	current.detailed().add(s, float64(c.sampler.stands))
	c.splitter.Add(s, c.at)
}

func (c *card) addVerdict(v *verdict.Span) {
	v.Samples *= c.sampler.stands
	c.timeline.spanAt(v.Start).detailed().verdicts.Add(v)
}
