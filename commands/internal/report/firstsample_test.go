package report

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/smi"
)

// rows takes pairs of used memory and utilisation.
func rows(pairs ...[2]int) string {
	return plainLog(len(pairs), func(i int) reading { return reading{used: pairs[i][0], util: pairs[i][1]} })
}

func TestWhereProductionBegins(t *testing.T) {
	for name, c := range map[string]struct {
		log           string
		init, working int
		initSeconds   float64
	}{
		"at once":              {rows([2]int{500, 9}, [2]int{9000, 0}), 0, 2, 0},
		"exactly 5% more":      {rows([2]int{1000, 0}, [2]int{1050, 1}), 1, 1, 5},
		"over 5% more":         {rows([2]int{1000, 0}, [2]int{1051, 90}, [2]int{1051, 90}), 2, 1, 10},
		"after no memory":      {rows([2]int{0, 0}, [2]int{9000, 50}), 1, 1, 5},
		"after unknown memory": {rows([2]int{10, 0}, [2]int{-1, 0}, [2]int{9000, 50}), 2, 1, 10},
		"with unknown memory":  {rows([2]int{10, 0}, [2]int{-1, 50}), 1, 1, 5},
		"never":                {rows([2]int{10, 0}, [2]int{10, -1}, [2]int{10, 0}), 3, 0, 10},
	} {
		g := ofText(t, c.log).GPUs[0]
		working := 0
		if g.Production != nil {
			working = g.Production.Samples
		}
		if g.Init.Samples != c.init || working != c.working || g.Init.Duration != smi.Some(c.initSeconds) {
			t.Errorf("%s: %d + %d samples, start-up %v", name, g.Init.Samples, working, g.Init.Duration)
		}
	}
}

func TestCombined(t *testing.T) {
	r := ofRanks(t,
		rows([2]int{70000, 0}, [2]int{40000, 80}, [2]int{41000, -1}, [2]int{40000, 100}),
		rows([2]int{60000, 60}),
		rows([2]int{5, 0}, [2]int{5, 0}, [2]int{5, 0}, [2]int{5, 0}))
	got, _ := json.Marshal(r.Combined)
	want := fmt.Sprintf(`{"gpu_count":3,"max_memory_used_bytes":%d,"min_memory_free_bytes":%d,"memory_used_pct":75,"avg_utilization_pct":75,`+
		`"max_utilization_pct":100,"imbalance_pct":30,"max_init_s":15,"peak_memory_used_bytes":%d,"energy_j":null,"verdicts":[]}`, 60000<<20, 20000<<20, 70000<<20)
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	c := ofText(t, rows([2]int{5, 0}, [2]int{5, 0})).Combined
	if c.MaxUsed.Known || c.AvgUtilization.Known || c.Imbalance.Known || c.UsedPct.Known || c.MaxInit != smi.Some(5.0) {
		t.Errorf("without production: %+v", c)
	}
}

func TestFiguresMatchThePlainArithmetic(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var utils []float64
		var peak int
		var sum float64
		g := ofText(t, plainLog(1+random.IntN(3000), func(int) reading {
			r := reading{used: phases.Noticeable + random.IntN(capacity-phases.Noticeable), util: random.IntN(101)}
			utils = append(utils, float64(r.util))
			sum += float64(r.util)
			peak = max(peak, r.used)
			return r
		})).GPUs[0]
		slices.Sort(utils)
		n := len(utils)
		drawn := g.Card.Whole.High(smi.MemoryUsed).Value
		o := g.Overall
		if !near(o.AvgUtilization.Value, sum/float64(n), 1e-9) || o.MedianUtilization.Value != (utils[(n-1)/2]+utils[n/2])/2 ||
			o.MaxUsed.Value != int64(peak)<<20 || int(drawn) != peak {
			t.Errorf("seed %d: %+v, timeline's peak %v of %d", seed, o, drawn, peak)
		}
	}
}
