package verdict

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
)

func split(t *testing.T, step float64, rows []string) (Tally, Basis) {
	t.Helper()
	var totals Totals
	splitter := NewSplitter(Defaults(), totals.Add)
	for i, readings := range rows {
		splitter.Add(sample(t, readings), float64(i)*step)
	}
	splitter.Flush()
	return totals.Tally()
}

func times(n int, rows ...string) []string { return slices.Repeat(rows, n) }

func TestSplitter(t *testing.T) {
	const (
		tensor  = "all engine=99 sm=94 tensor=80 dram=20"
		memory  = "all engine=99 sm=94 dram=70"
		partial = "all engine=20 sm=17 tensor=14"
		resting = "util=0 memctl=0 watts=60 limit=400"
		hard    = "util=99 memctl=40 watts=390 limit=400"
	)
	for _, c := range []struct {
		name string
		step float64
		rows [][]string
		want string
	}{
		{"a start and a stop", 1, [][]string{times(7, "all"), {"all engine=5 sm=4", partial}, times(10, tensor), {partial}, times(3, "all")},
			"map[idle:10 tensor:13] counters"},
		{"the same without counters", 1, [][]string{times(7, resting), {"util=99 memctl=3 watts=90 limit=400"}, times(10, hard), {"util=30"}, times(3, resting)},
			"map[busy:12 idle:10] coarse"},
		{"a log that ends in mid-stop", 1, [][]string{times(6, tensor), {partial}}, "map[tensor:7] counters"},
		{"a stop that takes three rows", 1, [][]string{times(6, tensor), times(3, partial), {"all"}}, "map[idle:1 tensor:9] counters"},
		{"a change of kind", 1, [][]string{times(9, tensor), times(11, memory)}, "map[memory:11 tensor:9] counters"},
		{"a lone blip", 1, [][]string{times(9, resting), {"util=40"}, times(10, resting)}, "map[idle:20] coarse"},
		{"work that is on and off", 1, [][]string{times(20, hard, resting)}, "map[idle:22 starved:18] coarse"},
		{"rows a minute apart", 60, [][]string{times(4, resting, hard)}, "map[busy:4 idle:4] coarse"},
		{"ten rows a second", 0.1, [][]string{times(9, hard)}, "map[busy:2] coarse"},
		{"a snapshot", 1, [][]string{{hard}}, "map[busy:1] coarse"},
		{"counters that warm up", 1, [][]string{times(3, hard), times(9, tensor)}, "map[tensor:9] counters"},
		{"counters that are stuck", 1, [][]string{times(4, "all util=0"), times(9, "all "+hard)}, "map[busy:9 idle:4] coarse"},
	} {
		tally, basis := split(t, c.step, slices.Concat(c.rows...))
		if got := fmt.Sprint(tally, " ", basis); got != c.want {
			t.Errorf("%s: %s, want %s", c.name, got, c.want)
		}
	}
}

func TestEveryRowIsCountedOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		rows := make([]string, 1+random.IntN(40))
		for i := range rows {
			rows[i] = "util=" + strconv.Itoa(random.IntN(3)*random.IntN(51))
		}
		tally, _ := split(t, float64(1+random.IntN(6)), rows)
		counted := 0
		for _, n := range tally {
			counted += n
		}
		if counted != len(rows) {
			t.Fatalf("%v counts %d of %q", tally, counted, rows)
		}
	}
}

func BenchmarkSplitter(b *testing.B) {
	var s smi.Sample
	for _, f := range append(DefaultCounters(), smi.Utilization, smi.MemoryUtilization, smi.Power, smi.PowerLimit, smi.ClockReasons) {
		s.Set(f, 96)
	}
	var totals Totals
	splitter := NewSplitter(Defaults(), totals.Add)
	b.ReportAllocs()
	for second := 0.0; b.Loop(); second++ {
		splitter.Add(&s, second)
	}
}
