package summary

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Build makes one report of the cards of any number of logs, and returns remarks on how they fit together.
// A card that keep refuses is left out, but still shows where a recorded job ran.
func Build(gpus []*GPU, keep func(smi.Identity) bool) (r Report, remarks []string) {
	if runs := assignRuns(gpus); runs > 1 {
		remarks = append(remarks, fmt.Sprintf("the logs do not all overlap in time, so they are %d separate runs; the combined figures take in all of them", runs))
	}
	r.GPUs = countOnce(gpus)
	remarks = append(remarks, narrowToJob(r.GPUs)...)
	r.GPUs = slices.DeleteFunc(r.GPUs, func(g *GPU) bool { return keep != nil && !keep(g.Identity()) })
	slices.SortStableFunc(r.GPUs, func(a, b *GPU) int {
		return cmp.Or(knownFirst(a.Rank, b.Rank), cmp.Compare(a.Host, b.Host), knownFirst(a.Index, b.Index))
	})
	label(r.GPUs)
	counted := slices.DeleteFunc(slices.Clone(r.GPUs), func(g *GPU) bool { return !g.Counted })
	r.Combined, r.Findings = combine(counted), find(counted)
	return r, append(remarks, doubtStartUp(counted)...)
}

// doubtStartUp points out where, by its definition, start-up was ended by another process's work.
func doubtStartUp(gpus []*GPU) []string {
	late := slices.DeleteFunc(slices.Clone(gpus), func(g *GPU) bool { return !g.usedByJob() || g.signs.jobLate == 0 })
	if len(late) == 0 {
		return nil
	}
	g := slices.MaxFunc(late, func(a, b *GPU) int { return cmp.Compare(a.signs.jobLate, b.signs.jobLate) })
	return []string{fmt.Sprintf("%s showed utilisation at least %s before the job held memory on it, so start-up was longer than shown",
		g.Label, words.Duration(g.signs.jobLate))}
}

func knownFirst(a, b smi.Optional[int]) int {
	switch {
	case a.Known == b.Known:
		return a.Value - b.Value
	case a.Known:
		return -1
	}
	return 1
}

// overlaps gives a log of a single moment a second's length, so that its peers' can meet it.
func overlaps(start, end, otherStart time.Time) bool {
	return !otherStart.After(end) || otherStart.Sub(start) < time.Second
}

// assignRuns numbers the groups of logs that overlap in time, and returns how many there are.
func assignRuns(gpus []*GPU) int {
	type span struct {
		start, end time.Time
		gpus       []*GPU
	}
	var files []*span
	for i, g := range gpus {
		if g.start.IsZero() {
			continue
		}
		if len(files) == 0 || gpus[i-1].File != g.File || gpus[i-1].start.IsZero() {
			files = append(files, &span{start: g.start, end: g.end})
		}
		file := files[len(files)-1]
		if file.gpus = append(file.gpus, g); g.end.After(file.end) {
			file.end = g.end
		}
	}
	slices.SortFunc(files, func(a, b *span) int { return a.start.Compare(b.start) })
	var (
		run  span
		runs int
	)
	for _, file := range files {
		if runs == 0 || !overlaps(run.start, run.end, file.start) {
			run, runs = *file, runs+1
		} else if file.end.After(run.end) {
			run.end = file.end
		}
		for _, g := range file.gpus {
			g.run = runs - 1
		}
	}
	return runs
}

func (g *GPU) usedByJob() bool { return g.JobPeak.Value > 0 }

// countOnce keeps one recording of a card that several ranks recorded at the same time: that of
// the rank that used it most, or else the longest.
func countOnce(gpus []*GPU) (kept []*GPU) {
	type cardKey struct{ host, uuid string }
	best := slices.Clone(gpus)
	slices.SortStableFunc(best, func(a, b *GPU) int {
		return cmp.Or(cmp.Compare(b.JobPeak.Value, a.JobPeak.Value), b.Samples-a.Samples, knownFirst(a.Rank, b.Rank))
	})
	recordings, repeated := map[cardKey][]*GPU{}, map[*GPU]bool{}
	for _, g := range best {
		if !g.recorded || g.UUID == "" {
			continue
		}
		key := cardKey{g.Host, g.UUID}
		at := slices.IndexFunc(recordings[key], func(other *GPU) bool {
			return overlaps(g.start, g.end, other.start) && overlaps(other.start, other.end, g.start)
		})
		if at < 0 {
			recordings[key] = append(recordings[key], g)
			continue
		}
		first := recordings[key][at]
		first.AlsoIn, repeated[g] = append(first.AlsoIn, g.File), true
	}
	return slices.DeleteFunc(slices.Clone(gpus), func(g *GPU) bool { return repeated[g] })
}

// narrowToJob counts only the cards that a recorded job used. On a host where it was never seen
// we cannot tell which those are, so all of them count.
func narrowToJob(gpus []*GPU) (remarks []string) {
	type place struct {
		run  int
		host string
	}
	seen := map[place]bool{}
	for _, g := range gpus {
		seen[place{g.run, g.Host}] = seen[place{g.run, g.Host}] || g.usedByJob()
	}
	var unseen []string
	for _, g := range gpus {
		here := seen[place{g.run, g.Host}]
		if g.Counted = !g.followsJob || g.usedByJob() || !here; g.followsJob && !here && !slices.Contains(unseen, g.Host) {
			unseen = append(unseen, g.Host)
		}
	}
	switch len(unseen) {
	case 0:
		return nil
	case 1:
		return []string{"the job was never seen on any card of " + cmp.Or(unseen[0], "its host") + ", so all recorded cards count"}
	}
	return []string{fmt.Sprintf("the job was never seen on any card of %d hosts, such as %s, so all their recorded cards count", len(unseen), unseen[0])}
}

// label names each card by as much as it takes to tell it from the others.
func label(gpus []*GPU) {
	severalHosts := slices.ContainsFunc(gpus, func(g *GPU) bool { return g.Host != gpus[0].Host })
	paths, uses := map[string]string{}, map[string]int{}
	sameNames := slices.ContainsFunc(gpus, func(g *GPU) bool {
		name := filepath.Base(g.File)
		paths[name] = cmp.Or(paths[name], g.File)
		return paths[name] != g.File
	})
	for _, g := range gpus {
		if g.ShortFile = filepath.Base(g.File); sameNames {
			g.ShortFile = g.File
		}
		if g.Label = "GPU"; g.Index.Known {
			g.Label = fmt.Sprint("GPU ", g.Index.Value)
		}
		if g.Instance != "" {
			g.Label += " instance " + g.Instance
		}
		if severalHosts && g.Host != "" {
			g.Label += " on " + g.Host
		}
		if g.Rank.Known {
			g.Label += fmt.Sprintf(" (rank %d)", g.Rank.Value)
		}
		uses[g.Label]++
	}
	for _, g := range gpus {
		if uses[g.Label] > 1 || len(gpus) > 1 && !g.Index.Known && !g.Rank.Known {
			g.Label += " of " + g.ShortFile
		}
	}
}

func combine(gpus []*GPU) Combined {
	var used, free, means, highs, inits, peaks, energy stat
	c := Combined{GPUCount: len(gpus)}
	verdicts := verdict.Tally{}
	for _, g := range gpus {
		inits.addKnown(g.Init.Duration)
		peaks.addKnown(inMebibytes(g.Overall.MaxUsed))
		energy.addKnown(g.Energy)
		for v, n := range g.signs.verdicts {
			verdicts[v] += n
		}
		if p := g.Production; p != nil {
			c.Producing++
			used.addKnown(inMebibytes(p.MaxUsed))
			free.addKnown(inMebibytes(p.MinFree))
			means.addKnown(p.AvgUtilization)
			highs.addKnown(p.MaxUtilization)
		}
	}
	c.MaxUsed, c.MinFree, c.Peak = inBytes(used.highest()), inBytes(free.lowest()), inBytes(peaks.highest())
	c.AvgUtilization, c.MaxUtilization, c.Imbalance = means.mean(), highs.highest(), means.figure(means.high-means.low)
	c.MaxInit, c.Verdicts = inits.highest(), verdicts.Shares()
	if energy.n == len(gpus) { // a sum over some of the cards would pass for the whole
		c.Energy = energy.figure(energy.sum)
	}
	if used.n > 0 && free.n > 0 && used.high+free.low > 0 {
		c.UsedPct = smi.Some(100 * used.high / (used.high + free.low))
	}
	return c
}
