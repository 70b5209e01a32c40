package view

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Analysis is the report of `gpu analyze` and `gpu record`.
type Analysis struct {
	Document
	summary.Report
}

const (
	mostInDetail = 4 // cards that get a table each; more get a row each
	mostAlike    = 3 // findings of one kind that are spelt out
)

// Table draws the cards, the combined figures and the findings.
func (r Analysis) Table(s Style) string {
	s.Width = min(s.Width, 120)
	var out strings.Builder
	own := slices.DeleteFunc(slices.Clone(r.GPUs), func(g *summary.GPU) bool { return !g.Counted })
	if len(own) == 0 {
		return s.paragraph("", r.notOwn())
	}
	if len(own) <= mostInDetail {
		for _, g := range own {
			out.WriteString(detail(s, g) + "\n")
		}
	} else {
		out.WriteString(overview(s, own) + "\n")
	}
	if others := r.notOwn(); others != "" {
		out.WriteString(s.paragraph("", others) + "\n")
	}
	out.WriteString(s.paint(strong, "Combined, "+words.Count(r.Combined.GPUCount, "GPU")) + "\n")
	for _, fact := range combinedFacts(r.Combined) {
		out.WriteString(s.paragraph(fmt.Sprintf("  %-13s", fact.Name), fact.Value))
	}
	if len(r.Findings) == 0 {
		return out.String() + "\nNo findings.\n"
	}
	out.WriteString("\n" + s.paint(strong, "Findings") + "\n")
	for _, message := range findingTexts(r.Findings) {
		out.WriteString(s.paragraph("  "+s.paint(caution, "!")+" ", message))
	}
	return out.String()
}

func (r Analysis) notOwn() string {
	var labels []string
	for _, g := range r.GPUs {
		if !g.Counted {
			labels = append(labels, g.Label)
		}
	}
	const most = 8
	if len(labels) > most {
		labels = append(labels[:most], fmt.Sprintf("and %d more", len(labels)-most))
	}
	if len(labels) == 0 {
		return ""
	}
	return "Not the job's own, and not counted: " + strings.Join(labels, ", ") + "."
}

func findingTexts(findings []summary.Finding) (texts []string) {
	alike := 0
	for i, f := range findings {
		if alike++; alike <= mostAlike {
			texts = append(texts, f.Message)
		}
		if i == len(findings)-1 || findings[i+1].ID != f.ID {
			if alike > mostAlike {
				texts = append(texts, fmt.Sprintf("Likewise %s; --json lists them all.", words.Count(alike-mostAlike, "more GPU")))
			}
			alike = 0
		}
	}
	return texts
}

func mebibytes(bytes smi.Optional[int64]) string {
	return number(asFloat(smi.Optional[int64]{Value: (bytes.Value + 1<<19) >> 20, Known: bytes.Known}), "%.0f MiB")
}

func energy(joules float64) string {
	if joules >= 3.6e6 {
		return fmt.Sprintf("%.2f kWh", joules/3.6e6)
	}
	return fmt.Sprintf("%.2f Wh", joules/3600)
}

// fact is a named line of a summary, in the terminal and on the page.
type fact struct{ Name, Value string }

type facts []fact

// add keeps a fact only if the log supports it.
func (f *facts) add(name string, known bool, value string) {
	if known {
		*f = append(*f, fact{name, value})
	}
}

func combinedFacts(c summary.Combined) (f facts) {
	f.add("start-up", c.MaxInit.Known && c.Producing > 0 && c.Producing == c.GPUCount, duration(c.MaxInit))
	f.add("start-up", c.MaxInit.Known && c.Producing > 0 && c.Producing < c.GPUCount, duration(c.MaxInit)+" at the longest, counting cards that never started")
	f.add("production", c.Producing == 0, "not reached, or the logs have no utilisation to tell it by")
	f.add("production", c.Producing > 0 && c.Producing < c.GPUCount, fmt.Sprintf("reached by %d of %d; memory and utilisation leave out the rest", c.Producing, c.GPUCount))
	memory := "peak " + mebibytes(c.MaxUsed)
	if c.UsedPct.Known {
		memory += fmt.Sprintf(", least free %s (%.1f%% used)", mebibytes(c.MinFree), c.UsedPct.Value)
	}
	f.add("memory", c.MaxUsed.Known, memory)
	f.add("whole run", c.Peak.Value > c.MaxUsed.Value, "peak "+mebibytes(c.Peak))
	f.add("utilisation", c.AvgUtilization.Known, fmt.Sprintf("%.1f%% on average, %.0f%% at most", c.AvgUtilization.Value, c.MaxUtilization.Value))
	balance := "good"
	if c.Imbalance.Value >= summary.SignificantImbalance {
		balance = "significant"
	}
	f.add("imbalance", c.Producing > 1, fmt.Sprintf("%.1f points: %s", c.Imbalance.Value, balance))
	f.add("energy", c.Energy.Known, energy(c.Energy.Value))
	f.add("limited by", len(c.Verdicts) > 0, sharesText(c.Verdicts))
	return f
}

func cardFacts(g *summary.GPU) (f facts) {
	f.add("job memory", g.JobPeak.Value > 0, "peak "+mebibytes(g.JobPeak))
	f.add("idle tail", g.IdleTail.Value > 0, duration(g.IdleTail))
	power := number(g.AvgPower, "%.0f W on average")
	if g.Energy.Known {
		power += ", " + energy(g.Energy.Value)
	}
	f.add("power", g.AvgPower.Known, power)
	throttled := number(g.ThrottledPct, "%.0f%% of the time")
	if g.Throttled.Known {
		throttled += ", " + duration(g.Throttled)
	}
	f.add("throttled", g.ThrottledPct.Value > 0, throttled)
	f.add("limited by", len(g.Verdicts) > 0, sharesText(g.Verdicts))
	return f
}

// phaseRows is a card's table, headings first.
func phaseRows(g *summary.GPU) [][]string {
	rows := [][]string{{"", ">SAMPLES", ">TIME", ">PEAK MEM", ">MIN FREE", ">AVG UTIL", ">P5/50/95", ">MAX"}}
	add := func(name string, p summary.Stats) {
		spread := unknown
		if p.MedianUtilization.Known {
			spread = fmt.Sprintf("%.0f/%.0f/%.0f", p.P5Utilization.Value, p.MedianUtilization.Value, p.P95Utilization.Value)
		}
		rows = append(rows, []string{
			name, strconv.Itoa(p.Samples), duration(p.Duration), mebibytes(p.MaxUsed), mebibytes(p.MinFree),
			number(p.AvgUtilization, "%.1f%%"), spread, number(p.MaxUtilization, "%.0f%%"),
		})
	}
	if g.Production != nil {
		add("start-up", g.Init)
		add("production", *g.Production)
	}
	add("overall", g.Overall)
	return rows
}

func detail(s Style, g *summary.GPU) string {
	var out strings.Builder
	label := s.fit(g.Label, s.Width/2)
	fmt.Fprintf(&out, "%s  %s\n", s.paint(strong, label), s.origin(g.Name, g.ShortFile, s.Width-width(label)-2))
	rows := phaseRows(g)
	rows[0][0] = pad("", len("production")) // so that a card without phases lines up with the rest
	table := s.grid(rows[0]...)
	table.rows = rows[1:]
	lines := table.lines()
	out.WriteString("  " + strings.Join(lines, "\n  ") + "\n")
	to := max(10, min(width(lines[0])+2, s.Width)-14)
	if g.Overall.MaxUsed.Known {
		fmt.Fprintf(&out, "  %-12s%s\n", "memory", memoryLine(s, g, to))
	}
	if g.Overall.AvgUtilization.Known {
		fmt.Fprintf(&out, "  %-12s%s\n", "utilisation", utilizationLine(s, g, to))
	}
	for _, fact := range cardFacts(g) {
		out.WriteString(s.paragraph(fmt.Sprintf("  %-12s", fact.Name), fact.Value))
	}
	return out.String()
}

// overview has a row for each card, under its host's name. The figures are production's.
func overview(s Style, gpus []*summary.GPU) string {
	order := map[string]int{}
	for _, g := range gpus {
		order[g.Host] = cmp.Or(order[g.Host], len(order)+1)
	}
	slices.SortStableFunc(gpus, func(a, b *summary.GPU) int { return order[a.Host] - order[b.Host] })
	ranked := slices.ContainsFunc(gpus, func(g *summary.GPU) bool { return g.Rank.Known })
	second := "FILE"
	if ranked || !slices.ContainsFunc(gpus, func(g *summary.GPU) bool { return g.File != gpus[0].File }) {
		second = ">RANK"
	}
	table := s.grid(">GPU", second, ">START-UP", ">PEAK MEM", ">MIN FREE", ">AVG UTIL", "MEMORY", "UTIL")
	for _, g := range gpus {
		p, name := cmp.Or(g.Production, &g.Overall), cmp.Or(csvNumber(g.Rank), unknown)
		if second == "FILE" {
			name = s.fitEnd(strings.TrimSuffix(g.ShortFile, filepath.Ext(g.ShortFile)), max(14, s.Width-80))
		}
		startUp := duration(g.Init.Duration)
		if g.Production == nil {
			startUp = "no work"
			if !g.Overall.AvgUtilization.Known {
				startUp = unknown
			}
		}
		table.add(cmp.Or(csvNumber(g.Index), unknown), name, startUp, mebibytes(p.MaxUsed), mebibytes(p.MinFree), number(p.AvgUtilization, "%.1f%%"), "", "")
	}
	to := max(6, (table.room(6)+len("UTIL"))/2)
	for i, g := range gpus {
		table.rows[i][6], table.rows[i][7] = memoryLine(s, g, to), utilizationLine(s, g, to)
	}
	var out strings.Builder
	for i, line := range table.lines() {
		if i > 0 && len(order) > 1 && (i == 1 || gpus[i-1].Host != gpus[i-2].Host) {
			out.WriteString(s.paint(strong, s.fit(cmp.Or(gpus[i-1].Host, "unknown host"), s.Width)) + "\n")
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}

// CSV has a row for each card.
func (r Analysis) CSV() string {
	rows := [][]string{{"file", "host", "index", "rank", "counted", "init_samples", "init_s", "idle_tail_s", "energy_j", "throttled_s"}}
	for _, phase := range []string{"overall_", "production_"} {
		for _, name := range []string{
			"samples", "duration_s", "max_memory_used_bytes", "min_memory_free_bytes", "avg_utilization_pct",
			"max_utilization_pct", "median_utilization_pct", "p5_utilization_pct", "p95_utilization_pct",
		} {
			rows[0] = append(rows[0], phase+name)
		}
	}
	for _, g := range r.GPUs {
		row := []string{
			csvCell(g.File), csvCell(g.Host), csvNumber(g.Index), csvNumber(g.Rank), strconv.FormatBool(g.Counted),
			strconv.Itoa(g.Init.Samples), csvNumber(g.Init.Duration), csvNumber(g.IdleTail), csvNumber(g.Energy), csvNumber(g.Throttled),
		}
		for _, p := range []*summary.Stats{&g.Overall, cmp.Or(g.Production, &summary.Stats{})} {
			row = append(row, strconv.Itoa(p.Samples), csvNumber(p.Duration), csvNumber(p.MaxUsed), csvNumber(p.MinFree), csvNumber(p.AvgUtilization),
				csvNumber(p.MaxUtilization), csvNumber(p.MedianUtilization), csvNumber(p.P5Utilization), csvNumber(p.P95Utilization))
		}
		rows = append(rows, row)
	}
	return csvText(rows)
}

// Progress says how far reading has come. A pipe has no total.
func Progress(s Style, read, total int64) string {
	if read > total || total == 0 {
		return "reading: " + words.Size(read)
	}
	return fmt.Sprintf("reading %s %s of %s", s.bar(accent, float64(read)/float64(total), 24), words.Size(read), words.Size(total))
}
