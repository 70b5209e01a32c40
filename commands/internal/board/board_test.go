package board

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

func newBoard(cards int) *Board {
	b := &Board{Counters: verdict.DefaultCounters(), Thresholds: verdict.Defaults(), History: 300}
	for i := range cards {
		b.Expect(smi.Identity{Index: smi.Some(i)})
	}
	return b
}

// tick has a card for each SM activity, most of which is tensor work.
func tick(activities ...float64) (t smi.Tick) {
	for i, sm := range activities {
		s := smi.Sample{Identity: smi.Identity{Index: smi.Some(i)}}
		s.Set(smi.Utilization, sm)
		s.Set(smi.SMActive, sm)
		s.Set(smi.Tensor, 0.9*sm)
		t.Samples = append(t.Samples, s)
	}
	return t
}

func TestOddOneOut(t *testing.T) {
	for want, activities := range map[string][]float64{
		"[2]":  {95, 95, 30, 95},
		"[1]":  {95, 60, 95, 0},
		"[]":   {95, 90, 93, 0},
		"[] ":  {95, 30},
		"[]  ": {95, 95, 30, 30},
	} {
		b := newBoard(len(activities))
		b.Tick(tick(activities...))
		odd := []int{}
		for _, s := range b.Statuses() {
			if s.Differs != "" {
				odd = append(odd, s.Index)
			}
		}
		if fmt.Sprint(odd) != strings.TrimSpace(want) {
			t.Errorf("%v: %v differ, want %s", activities, odd, want)
		}
	}
}

func TestOldReadingsAreNeverCurrent(t *testing.T) {
	b := newBoard(2)
	b.Tick(tick(95, 95))
	b.Tick(tick(95))
	s := b.Statuses()
	gauges, _ := b.Detail(1)
	if s[0].Stale || !s[1].Stale || s[1].Verdict != verdict.Unknown || s[1].Metrics[0].Mean.Known || gauges[0].Now.Known {
		t.Errorf("%+v\n%+v", s, gauges[0])
	}
}

func TestHistorySetsTheWindowOfAvgAndMax(t *testing.T) {
	b := newBoard(0)
	b.History = 2
	b.Expect(smi.Identity{Index: smi.Some(0)})
	for _, v := range []float64{100, 100, 100, 100, 100, 60, 20} {
		b.Tick(tick(v))
	}
	if gauges, _ := b.Detail(0); gauges[0] != (Gauge{smi.Utilization, smi.Some(20.0), smi.Some(40.0), smi.Some(60.0)}) {
		t.Errorf("%+v", gauges[0])
	}
}

func TestMemoryIsFlatOverADay(t *testing.T) {
	b, round := newBoard(8), tick(95, 95, 30, 95, 0, 60, 95, 95)
	heapAfter := func(seconds int) int64 {
		for range seconds {
			b.Tick(round)
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	if early, late := heapAfter(600), heapAfter(86400); late-early > 256<<10 || b.Len() != 8 {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
}

func TestReview(t *testing.T) {
	const header = "# gpu sm mem gract smutil mmaact dram\n# Idx % % GPM:% GPM:% GPM:% GPM:%\n"
	for want, rows := range map[string]string{
		"counters [{tensor 100}]":            "0 99 9 0 0 0 0\n0 99 9 - - - -\n" + strings.Repeat("0 99 9 99 95 80 9\n", 9),
		"coarse [{memory 100}]":              strings.Repeat("0 99 90 - - - -\n", 9),
		"coarse [{unknown 100}]":             strings.Repeat("0 99 9 0 0 0 0\n", 9),
		"counters [{tensor 60} {memory 40}]": "0 99 9 - - - -\n" + strings.Repeat("0 99 9 99 95 99 59\n", 10) + strings.Repeat("0 99 9 99 95 0 99\n", 10),
	} {
		s, err := newBoard(0).Review(smilog.NewReader(strings.NewReader(header+rows), smilog.Options{}), func(int) smi.Identity { return smi.Identity{} })
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(s[0].Basis, " ", s[0].Shares); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
