package summary

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// recorded is one rank's log of two cards, of which its job holds memory on own, if that is one.
func recorded(t *testing.T, host string, rank, own int, start time.Duration, fill func(second int, s *smi.Sample)) string {
	t.Helper()
	var text strings.Builder
	r := smilog.Recording{Host: host, Rank: smi.Some(rank), FollowsJob: true}
	for gpu := range 2 {
		r.Cards = append(r.Cards, smi.Identity{Index: smi.Some(gpu), UUID: fmt.Sprint("GPU-", gpu)})
	}
	w := smilog.NewWriter(&text, r)
	for second := range 40 {
		samples := make([]smi.Sample, 2)
		for gpu := range samples {
			s := &samples[gpu]
			s.Identity, s.Time = r.Cards[gpu], time.Unix(1.7e9+int64(second), 0).Add(start)
			s.Set(smi.Utilization, float64(90-40*gpu))
			if s.Set(smi.JobMemory, 0); gpu == own {
				s.Set(smi.JobMemory, 1000)
			}
			if fill != nil {
				fill(second, s)
			}
		}
		if err := w.Write(samples); err != nil {
			t.Fatal(err)
		}
	}
	return text.String()
}

func TestWhichCardsCount(t *testing.T) {
	for name, c := range map[string]struct {
		logs           []string
		counted, lists string
		remark         string
	}{
		"only the job's own":  {[]string{recorded(t, "a", 0, 1, 0, nil)}, "[GPU 1 (rank 0)]", "2", ""},
		"job never seen":      {[]string{recorded(t, "a", 0, -1, 0, nil)}, "[GPU 0 (rank 0) GPU 1 (rank 0)]", "2", "never seen"},
		"two ranks, one host": {[]string{recorded(t, "a", 0, 1, 0, nil), recorded(t, "a", 1, 0, time.Second, nil)}, "[GPU 1 (rank 0) GPU 0 (rank 1)]", "2", ""},
		"two hosts":           {[]string{recorded(t, "a", 0, 0, 0, nil), recorded(t, "b", 1, 0, 0, nil)}, "[GPU 0 on a (rank 0) GPU 0 on b (rank 1)]", "4", ""},
		"one card, two runs":  {[]string{recorded(t, "a", 0, 0, 0, nil), recorded(t, "a", 1, 0, time.Hour, nil)}, "[GPU 0 (rank 0) GPU 0 (rank 1)]", "4", "2 separate runs"},
	} {
		r, remarks := build(t, c.logs...)
		var counted []string
		for _, g := range r.GPUs {
			if g.Counted {
				counted = append(counted, g.Label)
			}
		}
		remarked := strings.Join(remarks, "\n")
		if fmt.Sprint(counted) != c.counted || r.Combined.GPUCount != len(counted) || fmt.Sprint(len(r.GPUs)) != c.lists ||
			!strings.Contains(remarked, c.remark) || c.remark == "" && remarked != "" {
			t.Errorf("%s: counts %v of %d, with remarks %q", name, counted, len(r.GPUs), remarks)
		}
	}
}

func TestSeparateRunsHaveNoStraggler(t *testing.T) {
	for start, want := range map[time.Duration]int{0: 1, time.Hour: 0} {
		if r, _ := build(t, recorded(t, "a", 0, 0, 0, nil), recorded(t, "a", 1, 1, start, nil)); len(r.Findings) != want {
			t.Errorf("%v apart: %+v", start, r.Findings)
		}
	}
}

func TestVerdictShares(t *testing.T) {
	counters := func(busy float64) func(int, *smi.Sample) {
		return func(second int, s *smi.Sample) {
			s.Set(smi.SMActive, busy)
			if s.Set(smi.Tensor, busy); second >= 30 {
				s.Set(smi.Tensor, 0)
				s.Set(smi.DRAM, busy)
			}
		}
	}
	shares := read(t, "x", recorded(t, "a", 0, 0, 0, counters(90))).GPUs[0].Verdicts
	if len(shares) != 2 || shares[0] != (verdict.Share{Verdict: verdict.Tensor, Percent: 80}) || shares[1].Verdict != verdict.Memory {
		t.Errorf("shares %v", shares)
	}
	if shares := read(t, "x", recorded(t, "a", 0, 0, 0, counters(0))).GPUs[0].Verdicts; len(shares) != 0 {
		t.Errorf("counters stuck at 0 gave %v", shares)
	}
}

func TestChoosingACardDoesNotMakeItTheJobs(t *testing.T) {
	r, remarks := Build(read(t, "x", recorded(t, "a", 0, 1, 0, nil)).GPUs, func(card smi.Identity) bool { return card.Index.Value == 0 })
	if len(r.GPUs) != 1 || r.GPUs[0].Counted || len(remarks) > 0 {
		t.Errorf("%+v, with remarks %q", r.GPUs, remarks)
	}
}

func TestANeighboursMemoryIsNotBlamedOnTheJob(t *testing.T) {
	r, _ := build(t, recorded(t, "a", 0, 0, 0, func(_ int, s *smi.Sample) {
		s.Set(smi.MemoryUsed, 79000)
		s.Set(smi.MemoryFree, 1000)
	}))
	if len(r.Findings) != 1 || !strings.Contains(r.Findings[0].Message, "itself held at most 1000 MiB") {
		t.Errorf("%+v", r.Findings)
	}
}

func TestStartUpEndedByAnotherProcess(t *testing.T) {
	for arrives, want := range map[int]string{0: "[]", 5: "[]", 13: "at least 12s before the job"} {
		r, remarks := build(t, recorded(t, "a", 0, 0, 0, func(second int, s *smi.Sample) {
			if second < arrives {
				s.Set(smi.JobMemory, 0)
			}
		}))
		if !strings.Contains(fmt.Sprint(remarks), want) || r.GPUs[0].Init.Samples != 0 {
			t.Errorf("job after %d s: %d samples of start-up, and remarks %q", arrives, r.GPUs[0].Init.Samples, remarks)
		}
	}
}
