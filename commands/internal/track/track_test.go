package track

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

type readings map[smi.Field]float64

func sampleAt(second float64, r readings) *smi.Sample {
	s := &smi.Sample{Time: time.Unix(1.7e9, 0).Add(time.Duration(second * 1e9))}
	for f, v := range r {
		s.Set(f, v)
	}
	return s
}

func TestStates(t *testing.T) {
	const util, memory, watts, limit = smi.Utilization, smi.MemoryUtilization, smi.Power, smi.PowerLimit
	rest := readings{util: 0, watts: 119}
	work := readings{util: 95, memory: 50, watts: 650}
	for name, c := range map[string]struct {
		samples []readings
		want    State
	}{
		"no readings":                     {[]readings{{}}, Unobserved},
		"utilisation that stops":          {[]readings{work, {smi.MemoryUsed: 9000}}, Unobserved},
		"memory alone":                    {[]readings{{smi.MemoryUsed: 9000}}, Holding},
		"no memory in use":                {[]readings{{smi.MemoryUsed: 4, util: 0}}, Empty},
		"a desktop at its resting clock":  {[]readings{{util: 23, smi.ClockReasons: 1, smi.SMClock: 210, smi.MaxSMClock: 3105}}, Holding},
		"a video encoder":                 {[]readings{{util: 1, smi.Encoder: 98}}, Working},
		"100% and nothing else":           {[]readings{{util: 100}}, Pinned},
		"100% with memory traffic":        {[]readings{{util: 100, memory: 3}}, Working},
		"100% near the power limit":       {[]readings{{util: 100, memory: 0, watts: 380, limit: 400}}, Working},
		"a copy from the host":            {[]readings{{util: 99, memory: 2, watts: 133, limit: 700, smi.PCIeRX: 55742}}, Working},
		"an H200 that spins":              {[]readings{{util: 100, memory: 0, watts: 127, limit: 700}}, Spinning},
		"at the power that it rested at":  {[]readings{rest, {util: 100, watts: 120}}, Spinning},
		"much data, and none of it moves": {[]readings{{util: 100, memory: 0, watts: 150, smi.MemoryUsed: 72000}}, Spinning},
		"polling, by power alone":         {[]readings{rest, {util: 100, watts: 335}}, Pinned},
		"polling, once the traffic stops": {[]readings{work, {util: 100, memory: 0, watts: 335}}, Spinning},
		"low power at a low clock":        {[]readings{{util: 100, watts: 175, limit: 700, smi.SMClock: 345, smi.MaxSMClock: 1980}}, Pinned},
	} {
		track := New(Options{})
		for second, r := range c.samples {
			track.Add(sampleAt(float64(second), r))
		}
		if track.Latest() != c.want {
			t.Errorf("%s: state %d, want %d", name, track.Latest(), c.want)
		}
	}
}

// However coarse the cells grow, they tile the time, and keep the means and extremes of their samples.
func TestCellsKeepTheWholeLog(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		track := New(Options{Bytes: 1 << random.IntN(20)})
		var at, busy, sum, peak, gaps float64
		samples := 2 + random.IntN(5000)
		for i := range samples {
			if random.IntN(20) == 0 {
				busy = []float64{0, 40, 100}[random.IntN(3)]
			}
			used := float64(1000 + random.IntN(9000))
			track.Add(sampleAt(at, readings{smi.Utilization: busy, smi.MemoryUsed: used}))
			sum += busy
			peak = max(peak, used)
			at++
			if i%700 == 350 && i < samples-2 {
				at += 100
				gaps += 100
			}
		}
		track.Finish()
		end := 0.0
		for _, c := range track.Cells() {
			if math.Abs(c.From-end) > dust || math.Abs(c.Observed()+c.In[Unobserved]-c.Seconds()) > dust {
				t.Fatalf("seed %d: %+v follows %v", seed, c, end)
			}
			end = c.To
		}
		whole := track.Whole()
		if end != at-1 || math.Abs(whole.In[Unobserved]-gaps) > 1e-3 || math.Round(whole.Samples) != float64(samples) ||
			math.Abs(whole.Mean(Busy).Value-sum/float64(samples)) > 0.01 || whole.High(smi.MemoryUsed).Value != peak {
			t.Errorf("seed %d: to %v of %v: %+v", seed, end, at-1, whole)
		}
		if len(track.Cells()) > track.mostCells()+2 {
			t.Errorf("seed %d: %d cells", seed, len(track.Cells()))
		}
	}
}

func TestALiveTrackDropsItsOldestCells(t *testing.T) {
	track := New(Options{Bytes: 1 << 20, Keep: 300})
	for second := range 10_000 {
		track.Add(sampleAt(float64(second), readings{smi.Utilization: float64(second % 100)}))
	}
	last := track.Sum(track.Last(5))
	if kept := track.Span().Seconds(); kept < 300 || kept > 300+2*fineCells || last.Mean(Busy).Value != 97 {
		t.Errorf("it keeps %v s, of which the last five average %v", kept, last.Mean(Busy))
	}
}
