package view

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/gpu-toolbox/gpu/commands/internal/board"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// Bound is the report of `gpu bound`, or one second of it under --watch.
type Bound struct {
	Document
	Time time.Time      `json:"time,omitzero"`
	GPUs []board.Status `json:"gpus"`

	Brief bool `json:"-"` // a line a card
}

func verdictColor(v verdict.Verdict) text.Color {
	switch v {
	case verdict.Tensor:
		return good
	case verdict.Memory, verdict.FP32, verdict.FP64, verdict.FP16:
		return accent
	case verdict.Starved, verdict.Underfilled, verdict.Latency:
		return bad
	case verdict.Communication:
		return special
	case verdict.Mixed:
		return caution
	default:
		return plain
	}
}

func (s Style) verdict(status board.Status) string {
	if status.Stale {
		return s.paint(bad, "stale")
	}
	name := s.paint(verdictColor(status.Verdict), string(status.Verdict))
	if status.Basis == verdict.Coarse {
		name += " (coarse)"
	}
	return name
}

// marks is what stands beside a verdict on a card's one line.
func marks(status board.Status) (all []string) {
	for _, flag := range status.Flags {
		all = append(all, string(flag))
	}
	if status.Differs != "" {
		all = append(all, "differs")
	}
	return all
}

// remarks spells the marks out, and says what was not measured.
func remarks(status board.Status) (all []string) {
	if status.NotOwn {
		all = append(all, "the recorded job did not use this card")
	}
	if status.Unsteady && !slices.Contains(status.Flags, verdict.Stalled) {
		all = append(all, "the load started or stopped during the sample: run again, or look for stalls with --duration 30s")
	}
	if status.Differs != "" {
		all = append(all, "differs: "+status.Differs)
	}
	for _, flag := range status.Flags {
		all = append(all, string(flag)+": "+flag.Advice())
	}
	if len(status.Missing) > 0 && status.Verdict != verdict.Unknown && status.Verdict != verdict.Idle || status.Stuck {
		all = append(all, "not measured: "+strings.Join(status.Missing, ", "))
	}
	return all
}

func sharesText(shares []verdict.Share) string {
	parts := make([]string, len(shares))
	for i, share := range shares {
		if parts[i] = fmt.Sprintf("%s %.0f%%", share.Verdict, share.Percent); share.Percent < 1 {
			parts[i] = string(share.Verdict) + " <1%"
		}
	}
	return strings.Join(parts, ", ")
}

// Table gives each card's verdict, its evidence and what to try.
func (r Bound) Table(s Style) string {
	var out strings.Builder
	for i, g := range r.GPUs {
		if r.Brief {
			if !r.Time.IsZero() {
				out.WriteString(r.Time.Format(time.TimeOnly) + "  ")
			}
			fmt.Fprintf(&out, "GPU %d  %s  %s\n", g.Index, pad(s.verdict(g), 16), strings.Join(append([]string{g.Evidence}, marks(g)...), "; "))
			continue
		}
		if i > 0 {
			out.WriteString("\n")
		}
		fmt.Fprintf(&out, "%s  %s  %s\n", s.paint(strong, fmt.Sprint("GPU ", g.Index)), s.verdict(g), s.origin(g.Name, g.File, s.Width-26))
		for _, share := range g.Shares {
			fmt.Fprintf(&out, "  %-13s %s %3.0f%%\n", share.Verdict, s.bar(verdictColor(share.Verdict), share.Percent/100, 30), share.Percent)
		}
		out.WriteString(s.paragraph("  ", g.Evidence))
		if g.Verdict != verdict.Idle && !g.NotOwn {
			out.WriteString(s.paragraph("  ", g.Advice))
		}
		for _, remark := range remarks(g) {
			out.WriteString(s.paragraph("  ! ", remark))
		}
	}
	return out.String()
}

// CSV has a row for each card, or for a log a row for each card and verdict.
func (r Bound) CSV() string {
	if slices.ContainsFunc(r.GPUs, func(g board.Status) bool { return g.Shares != nil }) {
		rows := [][]string{{"file", "gpu", "basis", "verdict", "share_pct"}}
		for _, g := range r.GPUs {
			for _, share := range g.Shares {
				rows = append(rows, []string{csvCell(g.File), strconv.Itoa(g.Index), string(g.Basis), string(share.Verdict), csvNumber(smi.Some(share.Percent))})
			}
		}
		return csvText(rows)
	}
	rows := [][]string{{"time", "gpu", "verdict", "basis", "flags"}}
	when := ""
	if !r.Time.IsZero() {
		when = r.Time.Format(time.RFC3339)
	}
	for i, g := range r.GPUs {
		row := []string{when, strconv.Itoa(g.Index), string(g.Verdict), string(g.Basis), strings.Trim(fmt.Sprint(g.Flags), "[]")}
		for _, m := range g.Metrics {
			if row = append(row, csvNumber(m.Value())); i == 0 {
				rows[0] = append(rows[0], m.Key())
			}
		}
		rows = append(rows, row)
	}
	return csvText(rows)
}

// Prometheus gives the counters in base units, and a series for every verdict and flag.
func (r Bound) Prometheus() string {
	var m metrics
	for _, g := range r.GPUs {
		labels := func(more ...string) []string {
			return append([]string{"gpu", strconv.Itoa(g.Index), "uuid", g.UUID}, more...)
		}
		for _, v := range verdict.All() {
			m.gauge("gpu_bound_verdict", "1 for what the card is limited by.", asFlag(v == g.Verdict), labels("verdict", string(v), "basis", string(g.Basis))...)
		}
		for _, flag := range verdict.AllFlags() {
			if !g.Stale {
				m.gauge("gpu_bound_flag", "1 while the flag is raised.", asFlag(slices.Contains(g.Flags, flag)), labels("flag", string(flag))...)
			}
		}
		for _, metric := range g.Metrics {
			ratio, perSecond := metric.Mean, metric.Mean
			ratio.Value, perSecond.Value = math.Round(ratio.Value*100)/1e4, math.Round(perSecond.Value*(1<<20))
			switch f := metric.Field; {
			case f == smi.Utilization:
				m.gauge("gpu_utilization_ratio", "Share of time with a kernel resident.", ratio, labels()...)
			case f == smi.MemoryUtilization:
				m.gauge("gpu_memory_controller_ratio", "Share of time the memory controller was busy.", ratio, labels()...)
			case f == smi.Power:
				m.gauge("gpu_power_watts", "Power drawn.", metric.Mean, labels()...)
			case f == smi.PowerLimit:
				m.gauge("gpu_power_limit_watts", "Power limit in force.", metric.Mean, labels()...)
			case f == smi.Temperature:
				m.gauge("gpu_temperature_celsius", "Core temperature.", metric.Mean, labels()...)
			case f.Unit() == "%":
				m.gauge("gpu_activity_ratio", "A GPM counter, as a share of its peak.", ratio, labels("counter", f.String())...)
			case f.Unit() == "MiB/s":
				m.gauge("gpu_link_bytes_per_second", "Traffic on a link.", perSecond, labels("counter", f.String())...)
			}
		}
	}
	return m.String()
}
