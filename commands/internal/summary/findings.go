package summary

import (
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Finding is something wrong with the run, with its numbers and a next step.
type Finding struct {
	ID      string            `json:"id"`
	GPU     smi.Optional[int] `json:"gpu"`
	Rank    smi.Optional[int] `json:"rank"`
	Host    string            `json:"host,omitempty"`
	File    string            `json:"file"`
	Message string            `json:"message"`
}

// The limits are set so that a healthy run gets no finding.
const (
	nearFull         = 0.95      // of the card's memory: one larger batch from failing
	startUpExcess    = 1.10      // times production's peak
	noticeableMemory = 256 << 20 // bytes; allocators move by less than this on their own
	leakShare        = 0.01      // of the card's memory
	stragglerGap     = 10        // points of utilisation below the median of the other cards
	leastStalls      = 3
	stalledShare     = 0.05 // of the working samples; checkpoints alone cost less
	longPauseShare   = 0.25 // of the run, in one stall
	idleTailSeconds  = 60
	idleTailShare    = 0.10 // of the run
	idleTailAlways   = 1800 // seconds, however long the run
	tinyShare        = 0.15 // of the card's memory: the smallest MIG instance or two would do
	smallShare       = 0.25 // and with utilisation under
	lightUse         = 50   // %
	throttledShare   = 10   // % of the samples
)

func find(gpus []*GPU) []Finding {
	findings := []Finding{}
	for _, check := range []struct {
		id   string
		test func(*GPU) string
	}{
		{"near_oom", nearOOM},
		{"memory_growth", memoryGrowth},
		{"startup_peak", startUpPeak},
		{"never_worked", neverWorked},
		{"straggler", straggler(gpus)},
		{"stalls", stalls},
		{"throttling", throttling},
		{"idle_tail", idleTail},
		{"oversized", oversized},
		{"gaps", gapsInLog},
	} {
		for _, g := range gpus {
			subject := g.Label
			if subject == "GPU" {
				subject = "The GPU"
			}
			if message := check.test(g); message != "" {
				findings = append(findings, Finding{check.id, g.Index, g.Rank, g.Host, g.File, subject + " " + message})
			}
		}
	}
	return findings
}

// Capacity is the memory that a job could have had, or 0 if the log does not tell. Used plus free
// comes first, since the total takes in what the driver reserves.
func (g *GPU) Capacity() int64 {
	if o := g.Overall; o.MaxUsed.Known && o.MinFree.Known {
		return o.MaxUsed.Value + o.MinFree.Value
	}
	return g.Total.Value
}

// peakShare is false if the log does not tell.
func (g *GPU) peakShare() (float64, bool) {
	return float64(g.Overall.MaxUsed.Value) / float64(g.Capacity()), g.Overall.MaxUsed.Known && g.Capacity() > 0
}

func nearOOM(g *GPU) string {
	share, known := g.peakShare()
	if !known || share < nearFull {
		return ""
	}
	peak := g.Overall.MaxUsed.Value
	message := fmt.Sprintf("came close to running out of memory: %s of %s (%.1f%%). ", words.Size(peak), words.Size(g.Capacity()), 100*share)
	if own := g.JobPeak.Value; own > 0 && own < peak*9/10 {
		return message + "The job itself held at most " + words.Size(own) + ": `gpu users` shows who else is on the card."
	}
	return message + "Unless the framework reserves it on purpose, as JAX and vLLM do, lower the batch size or checkpoint activations."
}

func memoryGrowth(g *GPU) string {
	growth := g.signs.growth
	risen := int64(growth.mebibytes * (1 << 20))
	if risen < max(noticeableMemory, int64(leakShare*float64(g.Capacity()))) {
		return ""
	}
	const advice = " Look for tensors kept from step to step, such as losses appended without detach."
	if growth.seconds == 0 {
		return fmt.Sprintf("has memory growing steadily, by more than %s in all.", words.Size(risen)) + advice
	}
	perSecond := growth.mebibytes / growth.seconds
	message := fmt.Sprintf("has memory growing steadily, by %s a minute", words.Size(int64(60*perSecond*(1<<20))))
	if 60*perSecond < 10 {
		message = fmt.Sprintf("has memory growing steadily, by %s an hour", words.Size(int64(3600*perSecond*(1<<20))))
	}
	left := g.signs.lastFree
	if left < 0 && g.Total.Known && g.signs.lastUsed >= 0 {
		left = inMebibytes(g.Total).Value - g.signs.lastUsed
	}
	if left >= 0 {
		message += "; at that rate it would run out in another " + words.Duration(left/perSecond)
	}
	return message + "." + advice
}

func startUpPeak(g *GPU) string {
	if g.Production == nil || !g.Production.MaxUsed.Known {
		return ""
	}
	early, later := g.Init.MaxUsed.Value, g.Production.MaxUsed.Value
	if float64(early) < startUpExcess*float64(later) || early-later < noticeableMemory {
		return ""
	}
	return fmt.Sprintf("peaked at %s during start-up, above production's %s. Start-up decides whether the job fits: "+
		"load weights in their final precision, a shard at a time.", words.Size(early), words.Size(later))
}

func neverWorked(g *GPU) string {
	if g.Overall.MaxUtilization != smi.Some(0.0) || g.Samples < 2 {
		return ""
	}
	message := "never worked: utilisation was 0 in all " + words.Count(g.Samples, "sample")
	if held := g.Overall.MaxUsed.Value; held >= noticeableMemory {
		message += ", though " + words.Size(held) + " was allocated"
	}
	return message + ". Check that the job uses this card, or ask for fewer."
}

// straggler compares each card with the others of its run.
func straggler(gpus []*GPU) func(*GPU) string {
	means := map[int][]float64{}
	for _, g := range gpus {
		if g.Production != nil {
			means[g.run] = append(means[g.run], g.Production.AvgUtilization.Value)
		}
	}
	for _, run := range means {
		slices.Sort(run)
	}
	return func(g *GPU) string {
		run := means[g.run]
		if g.Production == nil || len(run) < 2 {
			return ""
		}
		// For a card in the lower half, this is the median of the others.
		own, usual := g.Production.AvgUtilization.Value, run[len(run)/2]
		if usual-own < stragglerGap {
			return ""
		}
		return fmt.Sprintf("is a straggler: %.0f%% utilised against %.0f%% on the others. If they run one job, they wait for it: "+
			"check its data loading, CPU binding and share of the work.", own, usual)
	}
}

func stalls(g *GPU) string {
	s := g.signs
	if s.stalls < leastStalls && s.longestStall >= max(idleTailSeconds, longPauseShare*g.Duration.Value) {
		return fmt.Sprintf("stalled for %s in mid-run. Look for a hang, a slow checkpoint or work that needs no GPU.", words.Duration(s.longestStall))
	}
	if s.stalls < leastStalls || float64(s.stalledSamples) < stalledShare*float64(s.activeSamples) {
		return ""
	}
	return fmt.Sprintf("stalled %d times, for %.0f%% of its working time. Look at what the job does between steps: "+
		"data loading, checkpoints, evaluation.", s.stalls, 100*float64(s.stalledSamples)/float64(s.activeSamples))
}

func throttling(g *GPU) string {
	if g.ThrottledPct.Value < throttledShare {
		return ""
	}
	cause := "the power limit, as is usual under heavy compute. Compare the limit with the card's default."
	if g.signs.thermal {
		cause = "heat, at least in part. Have the cooling checked."
	}
	return fmt.Sprintf("was throttled %.0f%% of the time, by %s", g.ThrottledPct.Value, cause)
}

func idleTail(g *GPU) string {
	tail := g.IdleTail.Value
	if tail < idleTailSeconds || tail < min(idleTailShare*g.Duration.Value, idleTailAlways) {
		return ""
	}
	return fmt.Sprintf("sat idle for the last %s, %.0f%% of the run. Release the card when the work ends, "+
		"or move what follows to a job without one.", words.Duration(tail), 100*tail/g.Duration.Value)
}

func oversized(g *GPU) string {
	share, known := g.peakShare()
	if !known || g.Production == nil || share >= smallShare || share >= tinyShare && g.Production.AvgUtilization.Value >= lightUse {
		return ""
	}
	// Work that fills the pipes or the bandwidth needs the card, however little memory it takes.
	if slices.ContainsFunc(g.Verdicts, func(s verdict.Share) bool {
		return s.Percent > 50 && slices.Contains([]verdict.Verdict{verdict.Tensor, verdict.Memory, verdict.FP32, verdict.FP64, verdict.FP16}, s.Verdict)
	}) {
		return ""
	}
	return fmt.Sprintf("has far more memory than the job needs: it peaked at %s of %s. Try a larger batch, a smaller card or a MIG instance.",
		words.Size(g.Overall.MaxUsed.Value), words.Size(g.Capacity()))
}

func gapsInLog(g *GPU) string {
	gaps := g.signs.gaps
	if gaps.count == 0 {
		return ""
	}
	return fmt.Sprintf("has %s in its log, %s in all and %s at the longest, where samples are usually %s apart. "+
		"The figures say nothing of that time: check whether the node or the logger was suspended.",
		words.Count(gaps.count, "gap"), words.Duration(gaps.total), words.Duration(gaps.longest), words.Duration(gaps.interval))
}
