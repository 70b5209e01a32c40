package verdict

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

func TestFlags(t *testing.T) {
	const busy, low = "util=95", "util=2"
	for _, c := range []struct {
		name    string
		seconds []string
		want    []Flag
	}{
		{"bursts", []string{busy, low, low, busy, busy, low, low}, []Flag{Stalled}},
		{"one long pause", []string{busy, low, low, low, low, busy}, nil},
		{"two blips", []string{busy, low, busy, low, busy}, nil},
		{"bursts that have left the trail", append([]string{busy, low, low, busy, low}, slices.Repeat([]string{busy}, 30)...), nil},
		{"capped and hot", []string{"util=99 reasons=36"}, []Flag{PowerCap, Thermal}},
		{"a power brake", []string{"util=99 reasons=136"}, []Flag{HardwareSlowdown}},
		{"an idle card that reports the power cap", []string{"util=0 reasons=4"}, nil},
		{"one capped second", []string{"reasons=0", "reasons=0", "reasons=4", "reasons=0", "reasons=0"}, nil},
	} {
		if got := follow(t, c.seconds...).Steady().Flags; !slices.Equal(got, c.want) {
			t.Errorf("%s: flags %v, want %v", c.name, got, c.want)
		}
	}
}

func TestNoFlickerOnAThreshold(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	gpu, held, raw := follow(t), 0, 0
	for range 300 {
		before, rawBefore := gpu.Steady().Verdict, gpu.Latest().Verdict
		gpu.Add(sample(t, "all engine=99 sm=90 dram=35 tensor="+strconv.Itoa(48+random.IntN(5))))
		if gpu.Steady().Verdict != before {
			held++
		}
		if gpu.Latest().Verdict != rawBefore {
			raw++
		}
	}
	if held > 8 || raw < 30 {
		t.Errorf("the verdict changed %d times where the bare rules changed %d times", held, raw)
	}
}

func TestVerdictFollowsARealChange(t *testing.T) {
	tensor := slices.Repeat([]string{"all engine=99 sm=90 dram=35 tensor=80"}, 5)
	for _, c := range []struct {
		then    string
		seconds int
		want    Verdict
		basis   Basis
	}{
		{"all engine=99 sm=90 dram=90", 5, Memory, Counters},
		{"all engine=99 sm=90 dram=35 tensor=49", 60, Mixed, Counters},
		{"all util=99", 2, Tensor, Counters}, // counters that lag a pause
		{"all util=99", 4, Unknown, Coarse},
		{"util=99", 1, Tensor, Counters},
		{"util=99", 5, Unknown, Coarse},
	} {
		if d := follow(t, slices.Concat(tensor, slices.Repeat([]string{c.then}, c.seconds))...).Steady(); d.Verdict != c.want || d.Basis != c.basis {
			t.Errorf("after %d s of %q: %s on %s, want %s on %s", c.seconds, c.then, d.Verdict, d.Basis, c.want, c.basis)
		}
	}
}

func TestWindowIsInSecondsWhateverTheInterval(t *testing.T) {
	for interval, wantTrail := range map[time.Duration]int{100 * time.Millisecond: 34, time.Second: 30, 10 * time.Second: 3} {
		gpu := follow(t)
		for at := time.Duration(0); at <= time.Minute; at += interval {
			s := sample(t, "util=99 memctl=90")
			if at > 53*time.Second {
				s = sample(t, "util=0 memctl=0")
			}
			s.Time = time.Unix(1e9, 0).Add(at)
			gpu.Add(s)
		}
		if got := gpu.Latest().Verdict; got != Idle || len(gpu.Between(gpu.Last(TrailSeconds))) != wantTrail {
			t.Errorf("every %v: %s with a trail of %d, want idle and %d", interval, got, len(gpu.Between(gpu.Last(TrailSeconds))), wantTrail)
		}
	}
}

func TestAStartOrStopGivesNoThirdVerdict(t *testing.T) {
	idle := slices.Repeat([]string{"all"}, 12)
	work := slices.Repeat([]string{"all engine=99 sm=94 tensor=80"}, 12)
	start := []string{"all engine=8 sm=7 tensor=6", "all engine=30 sm=28 tensor=24"}
	stop := []string{"all engine=12 sm=8 tensor=8"}
	gpu := follow(t)
	for second, readings := range slices.Concat(idle, start, work, stop, idle) {
		gpu.Add(sample(t, readings))
		if got := gpu.Steady().Verdict; got != Idle && got != Tensor {
			t.Errorf("second %d is %s", second, got)
		}
	}
}
