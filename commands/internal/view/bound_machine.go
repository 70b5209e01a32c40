package view

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/cardstatus"
	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// CSV has a row for each card, or for a log a row for each card and verdict.
func (r Bound) CSV() string {
	if len(r.GPUs) > 0 && r.GPUs[0].Shares != nil {
		return r.sharesCSV()
	}
	header := []string{"time", "gpu", "verdict", "basis", "flags"}
	if len(r.GPUs) > 0 {
		for _, m := range r.GPUs[0].Metrics {
			header = append(header, m.Key)
		}
	}
	when := ""
	if !r.Time.IsZero() {
		when = r.Time.Format(time.RFC3339)
	}
	rows := [][]string{append(header, boundClosingHeader()...)}
	for i := range r.GPUs {
		g := &r.GPUs[i]
		row := []string{when, strconv.Itoa(g.Index), string(g.Verdict), string(g.Basis), spaced(g.Flags)}
		for _, m := range g.Metrics {
			row = append(row, csvNumber(m.Value()))
		}
		rows = append(rows, append(row, boundClosingCells(g)...))
	}
	return csvText(rows)
}

func (r Bound) sharesCSV() string {
	rows := [][]string{slices.Concat([]string{"file", "gpu", "basis", "verdict", "share_pct"}, boundClosingHeader(), []string{"run"})}
	for i := range r.GPUs {
		g := &r.GPUs[i]
		for _, share := range g.Shares {
			row := []string{words.Cell(g.File), strconv.Itoa(g.Index), string(g.Basis), string(share.Verdict), csvNumber(smi.Some(share.Percent))}
			rows = append(rows, slices.Concat(row, boundClosingCells(g), []string{csvNumber(g.Run)}))
		}
	}
	return csvText(rows)
}

func boundClosingHeader() []string {
	return []string{"max_speedup", "host_cause", "host_evidence", "host", "label"}
}

func boundClosingCells(g *cardstatus.Status) []string {
	var evidence string
	if g.Finding.Evidence != nil {
		evidence = g.Finding.Evidence.Text
	}
	return []string{csvNumber(g.MaxSpeedup), string(g.Cause), evidence, words.Cell(g.Host), words.Cell(g.Label.String())}
}

// Prometheus gives the readings in base units, and a series for every verdict, flag and host cause.
func (r Bound) Prometheus() string {
	var m metrics
	for i := range r.GPUs {
		g := &r.GPUs[i]
		card := cardSeries{&m, []string{"gpu", strconv.Itoa(g.Index), "uuid", g.UUID}}
		card.addAnswer(g)
		for _, metric := range g.Metrics {
			card.addReading(metric)
		}
	}
	return m.String()
}

// cardSeries adds series that have one card's labels.
type cardSeries struct {
	metrics *metrics
	labels  []string
}

func (c cardSeries) add(name, help string, v smi.Optional[float64], labels ...string) {
	c.metrics.gauge(name, help, v, slices.Concat(c.labels, labels)...)
}

func (c cardSeries) addAnswer(g *cardstatus.Status) {
	for _, v := range verdict.All() {
		c.add("gpu_bound_verdict", "1 for what the card is limited by.", asFlag(v == g.Verdict), "verdict", string(v), "basis", string(g.Basis))
	}
	if g.Stale {
		return
	}
	for _, flag := range verdict.AllFlags() {
		c.add("gpu_bound_flag", "1 while the flag is raised.", asFlag(slices.Contains(g.Flags, flag)), "flag", string(flag))
	}
	c.add("gpu_bound_max_speedup", "How many times faster the work could be if the card never waited.", g.MaxSpeedup)
	if g.Sentence != "" && g.Finding.Evidence == nil {
		return // the card waits and its host could not be seen, so no cause is ruled out
	}
	for _, cause := range []hostcause.Cause{hostcause.Workers, hostcause.MainThread, hostcause.CPUContention, hostcause.Storage, hostcause.Blocked} {
		c.add("gpu_bound_host_cause", "1 for why the card waits for its host.", asFlag(cause == g.Cause), "cause", string(cause))
	}
}

func (c cardSeries) addReading(m cardstatus.Metric) {
	ratio := smi.SomeIf(m.Mean.Known, math.Round(m.Mean.Value*100)/1e4)
	times := func(factor float64) smi.Optional[float64] {
		return smi.SomeIf(m.Mean.Known, math.Round(m.Mean.Value*factor))
	}
	switch f := m.Field; {
	case f == smi.Utilization:
		c.add("gpu_utilization_ratio", "Share of time with a kernel resident.", ratio)
	case f == smi.MemoryUtilization:
		c.add("gpu_memory_controller_ratio", "Share of time the memory controller was busy.", ratio)
	case f == smi.Power:
		c.add("gpu_power_watts", "Power drawn.", m.Mean)
	case f == smi.PowerLimit:
		c.add("gpu_power_limit_watts", "Power limit in force.", m.Mean)
	case f == smi.Temperature:
		c.add("gpu_temperature_celsius", "Core temperature.", m.Mean)
	case f == smi.SMClock:
		c.add("gpu_sm_clock_hertz", "Clock of the SMs.", times(1e6))
	case f.Unit() == "%":
		c.add("gpu_activity_ratio", "A GPM counter, as a share of its peak.", ratio, "counter", m.Key)
	case f.Unit() == "MiB/s":
		c.add("gpu_link_bytes_per_second", "Traffic on a link.", times(1<<20), "counter", m.Key)
	case f.IsCounter():
		c.add("gpu_gpm_reading", "A GPM metric whose unit is not known, as dmon printed it.", m.Mean, "counter", m.Key)
	}
}
