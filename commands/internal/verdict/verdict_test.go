package verdict

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// sample reads "util=98 sm=90"; "all" first sets every counter that is not named to 0.
func sample(t *testing.T, readings string) *smi.Sample {
	t.Helper()
	fields := map[string]smi.Field{
		"util": smi.Utilization, "memctl": smi.MemoryUtilization, "watts": smi.Power, "reasons": smi.ClockReasons,
		"engine": smi.Engine, "sm": smi.SMActive, "occupancy": smi.Occupancy, "tensor": smi.Tensor, "dram": smi.DRAM,
		"fp64": smi.FP64, "fp32": smi.FP32, "fp16": smi.FP16, "pcie": smi.PCIeRX, "nvlink": smi.NVLinkTX,
	}
	s := new(smi.Sample)
	s.Set(smi.PowerLimit, 100)
	for word := range strings.FieldsSeq(readings) {
		if word == "all" {
			for _, f := range DefaultCounters() {
				s.Set(f, 0)
			}
			continue
		}
		name, text, _ := strings.Cut(word, "=")
		v, err := strconv.ParseFloat(text, 64)
		f, ok := fields[name]
		if err != nil || !ok {
			t.Fatalf("bad reading %q", word)
		}
		s.Set(f, v)
	}
	return s
}

func track(t *testing.T, seconds ...string) *Tracker {
	t.Helper()
	tracker := &Tracker{Thresholds: Defaults()}
	for _, readings := range seconds {
		tracker.Add(sample(t, readings))
	}
	return tracker
}

func TestRules(t *testing.T) {
	for _, c := range []struct {
		readings string
		want     Verdict
		basis    Basis
		says     string
	}{
		{"all util=0", Idle, Counters, "engine 0%"},
		{"all engine=4 sm=4", Idle, Counters, "SMs 4%"},
		{"all engine=5 sm=4", Starved, Counters, "engine 5%"},
		{"all engine=99 sm=95 tensor=50 dram=90", Tensor, Counters, "tensor 50%"},
		{"all engine=99 sm=95 tensor=49 dram=60", Memory, Counters, "DRAM 60%"},
		{"all engine=84 sm=49 pcie=9000", Starved, Counters, "data loading"},
		{"all engine=85 sm=49 pcie=1024", Communication, Counters, "PCIe 1.0 GiB/s"},
		{"all util=99 pcie=56000", Communication, Counters, "PCIe 54.7 GiB/s"},
		{"all util=99 engine=20 sm=18 pcie=40000", Communication, Counters, "host copies"},
		{"all engine=99 sm=7 nvlink=90000", Communication, Counters, "NVLink"},
		{"all engine=99 sm=7 pcie=1023", Underfilled, Counters, "collective"},
		{"all engine=99 sm=50 fp32=40", FP32, Counters, "TF32"},
		{"all engine=99 sm=99 fp32=45 fp64=90", FP64, Counters, "FP64 90%"},
		{"all engine=99 sm=99 fp16=70 tensor=20", FP16, Counters, "FP16 70%"},
		{"all engine=99 sm=80 fp32=29 dram=29", Latency, Counters, "atomics"},
		{"all engine=99 sm=80 dram=30", Mixed, Counters, "Profile"},

		// Only what was measured is judged.
		{"util=99 sm=99 tensor=0 dram=2 fp32=0", Unknown, Counters, "FP64 (11)"},
		{"util=99 sm=7 tensor=0 dram=2 fp32=0", Unknown, Counters, "PCIe (20,21)"},
		{"util=99 sm=99 tensor=0 dram=2 fp32=80", FP32, Counters, "FP32 80%"},
		{"util=30 tensor=3 dram=4", Starved, Counters, "utilisation 30%"},
		{"util=99 tensor=0 dram=0", Unknown, Counters, "SMs (2)"},
		{"util=99 occupancy=40", Unknown, Counters, "SMs (2)"},
		{"sm=2 pcie=0", Unknown, Counters, "engine (1)"},
		{"all util=98 sm=20", Underfilled, Counters, "utilisation 98%"},

		{"", Unknown, Coarse, "no readings"},
		{"all util=100 memctl=10", Unknown, Coarse, "utilisation 100%"},
		{"all util=100 memctl=80", Memory, Coarse, "memory controller 80%"},
		{"util=4", Idle, Coarse, "utilisation 4%"},
		{"util=35 watts=90", Starved, Coarse, "host"},
		{"util=70 watts=30", Starved, Coarse, "power 30%"},
		{"util=70 watts=95", Unknown, Coarse, "utilization.memory"},
		{"util=100 memctl=0 watts=15", Unknown, Coarse, "collective"},
		{"watts=60 reasons=0", Unknown, Coarse, "MIG"},
		{"watts=10 reasons=1", Idle, Coarse, "Nothing"},
	} {
		d := track(t, c.readings).Latest()
		if said := d.Evidence() + " " + d.Advice(); d.Verdict != c.want || d.Basis != c.basis || !strings.Contains(said, c.says) {
			t.Errorf("%q: %s on %s (%s); want %s on %s, with %q", c.readings, d.Verdict, d.Basis, said, c.want, c.basis, c.says)
		}
	}
}

func TestFlags(t *testing.T) {
	const busy, low = "util=95", "util=2"
	for _, c := range []struct {
		name    string
		seconds []string
		want    []Flag
	}{
		{"bursts", []string{busy, low, low, busy, busy, low}, []Flag{Stalled}},
		{"one long pause", []string{busy, low, low, low, low, busy}, nil},
		{"two blips", []string{busy, low, busy, low, busy}, nil},
		{"bursts that have left the trail", append([]string{busy, low, low, busy, low}, slices.Repeat([]string{busy}, 30)...), nil},
		{"capped and hot", []string{"util=99 reasons=36"}, []Flag{PowerCap, Thermal}},
		{"one capped second", []string{"reasons=0", "reasons=0", "reasons=4", "reasons=0", "reasons=0"}, nil},
	} {
		if got := track(t, c.seconds...).Steady().Flags; !slices.Equal(got, c.want) {
			t.Errorf("%s: flags %v, want %v", c.name, got, c.want)
		}
	}
}

func TestNoFlickerOnAThreshold(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tracker, held, raw := track(t), 0, 0
	for range 300 {
		before, rawBefore := tracker.Steady().Verdict, tracker.Latest().Verdict
		tracker.Add(sample(t, "all engine=99 sm=90 dram=35 tensor="+strconv.Itoa(48+random.IntN(5))))
		if tracker.Steady().Verdict != before {
			held++
		}
		if tracker.Latest().Verdict != rawBefore {
			raw++
		}
	}
	if held > 3 || raw < 30 {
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
		{"all engine=99 sm=90 dram=35 tensor=49", 25, Mixed, Counters},
		{"all util=99", 2, Tensor, Counters}, // counters that lag a pause
		{"all util=99", 4, Unknown, Coarse},
		{"util=99", 1, Tensor, Counters},
		{"util=99", 2, Unknown, Coarse},
	} {
		if d := track(t, slices.Concat(tensor, slices.Repeat([]string{c.then}, c.seconds))...).Steady(); d.Verdict != c.want || d.Basis != c.basis {
			t.Errorf("after %d s of %q: %s on %s, want %s on %s", c.seconds, c.then, d.Verdict, d.Basis, c.want, c.basis)
		}
	}
}

func TestWindowIsInSecondsWhateverTheInterval(t *testing.T) {
	for interval, wantTrail := range map[time.Duration]int{100 * time.Millisecond: 30, time.Second: 30, 10 * time.Second: 3} {
		tracker := track(t)
		for at := time.Duration(0); at <= time.Minute; at += interval {
			s := sample(t, "util=99 memctl=90")
			if at > 53*time.Second {
				s = sample(t, "util=0 memctl=0")
			}
			s.Time = time.Unix(1e9, 0).Add(at)
			tracker.Add(s)
		}
		if got := tracker.Latest().Verdict; got != Idle || len(tracker.Trail()) != wantTrail {
			t.Errorf("every %v: %s with a trail of %d, want idle and %d", interval, got, len(tracker.Trail()), wantTrail)
		}
	}
}

func TestSetThreshold(t *testing.T) {
	thresholds := Defaults()
	if err := thresholds.Set("tensor=35"); err != nil {
		t.Fatal(err)
	}
	if got := Judge([]Readings{Read(sample(t, "all engine=99 sm=99 tensor=36"))}, 1, thresholds).Verdict; got != Tensor {
		t.Errorf("a card capped at 37%% is %s", got)
	}
	for _, setting := range []string{"tensor", "tensor=101", "tensor=NaN", "dram=-1", "speed=3"} {
		if thresholds.Set(setting) == nil {
			t.Errorf("%q was accepted", setting)
		}
	}
}
