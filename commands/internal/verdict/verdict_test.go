package verdict

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
)

// sample reads "util=98 sm=90"; "all" first sets every counter that is not named to 0.
func sample(t *testing.T, readings string) *smi.Sample {
	t.Helper()
	fields := map[string]smi.Field{
		"util": smi.Utilization, "memctl": smi.MemoryUtilization, "watts": smi.Power, "reasons": smi.ClockReasons,
		"engine": smi.Engine, "sm": smi.SMActive, "occupancy": smi.Occupancy, "tensor": smi.Tensor, "dram": smi.DRAM,
		"fp64": smi.FP64, "fp32": smi.FP32, "fp16": smi.FP16, "pcie": smi.PCIeRX, "nvlink": smi.NVLinkTX,
		"cpulink": smi.CPULinkRX, "rxpci": smi.SampledPCIeRX, "limit": smi.PowerLimit, "clock": smi.SMClock, "top": smi.MaxSMClock,
	}
	s := new(smi.Sample)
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

// card is a track with the thresholds to judge it by.
type card struct {
	*track.Track
	limits Thresholds
}

func (c *card) Latest() Diagnosis { return Now(c.Track, &c.limits) }
func (c *card) Steady() Diagnosis { return Steady(c.Track, &c.limits) }

func follow(t *testing.T, seconds ...string) *card {
	t.Helper()
	c := &card{track.New(track.Options{Bytes: 1 << 20, Keep: 300}), Defaults()}
	for _, readings := range seconds {
		c.Add(sample(t, readings))
	}
	return c
}

type ruleCase struct {
	readings string
	want     Verdict
	says     string
}

func checkRules(t *testing.T, basis Basis, cases []ruleCase) {
	t.Helper()
	for _, c := range cases {
		d := follow(t, strings.Split(c.readings, ";")...).Latest()
		said := d.Evidence() + " " + d.Advice()
		if d.Verdict != c.want || d.Basis != basis || !strings.Contains(said, c.says) {
			t.Errorf("%q: %s on %s (%s); want %s on %s, with %q", c.readings, d.Verdict, d.Basis, said, c.want, basis, c.says)
		}
	}
}

func TestRulesWithCounters(t *testing.T) {
	checkRules(t, Counters, []ruleCase{
		{"all util=0", Idle, "kernel time 0%"},
		{"all engine=4 sm=4", Idle, "SMs 4%"},
		{"all engine=5 sm=4", Starved, "kernel time 5%"},
		{"all engine=99 sm=95 tensor=50 dram=90", Tensor, "tensor 50%"},
		{"all engine=99 sm=95 tensor=49 dram=60", Memory, "DRAM 60%"},
		{"all engine=84 sm=49 pcie=9000", Starved, "kernel time 84%"},
		{"all engine=60 sm=58 tensor=35", Starved, "kernel time 60%"},
		{"all engine=85 sm=49 pcie=1024", Communication, "PCIe 1.0 GiB/s"},
		{"all util=99 pcie=56000", Communication, "PCIe 54.7 GiB/s"},
		{"all util=99 engine=20 sm=18 pcie=40000", Communication, "host copies"},
		{"all engine=99 sm=7 nvlink=90000", Communication, "NVLink"},
		{"all engine=99 sm=7 cpulink=90000", Communication, "CPU link"},
		{"all engine=97 sm=52 tensor=16 dram=36 nvlink=48000", Communication, "NVLink"},
		{"all engine=99 sm=7 pcie=1023", Underfilled, "collective"},
		{"all engine=99 sm=50 fp32=40", FP32, "TF32"},
		{"all engine=99 sm=99 fp32=45 fp64=90", FP64, "FP64 90%"},
		{"all engine=99 sm=99 fp16=70 tensor=20", FP16, "FP16 70%"},
		{"all engine=99 sm=80 fp32=29 dram=29", Latency, "atomics"},
		{"all engine=90 sm=66 dram=38", Mixed, "No single limit"},
		{"all engine=99 sm=94 tensor=44 dram=37 watts=694 limit=700", Mixed, "healthy: the card is well fed and at its power limit"},
		{"all engine=99 sm=94 tensor=44 dram=37 reasons=136", Mixed, "a fault"},
	})
}

func TestOnlyWhatWasMeasuredIsJudged(t *testing.T) {
	checkRules(t, Counters, []ruleCase{
		{"util=99 sm=99 tensor=0 dram=2 fp32=0", Unknown, "not the limit: tensor 0%, FP32 0%, DRAM 2%. Missing: FP64 (11)"},
		{"util=99 sm=99 tensor=0 dram=2 watts=680 limit=700", Busy, "was not measured"},
		{"util=99 sm=94 tensor=44 dram=37", Busy, "tensor 44%, DRAM 37%"},
		{"util=99 sm=65 tensor=12 dram=38", Mixed, "SMs 65%"},
		{"util=99 sm=95 memctl=95", Memory, "memory controller 95%"},
		{"util=99 sm=7 tensor=0 dram=2 fp32=0", Underfilled, "links were not measured"},
		{"util=99 sm=99 tensor=0 dram=2 fp32=80", FP32, "FP32 80%"},
		{"util=30 tensor=3 dram=4", Starved, "utilisation 30%"},
		{"util=99 tensor=0 dram=0", Unknown, "SMs (2)"},
		{"util=99 occupancy=40", Unknown, "SMs (2)"},
		{"util=99 sm=96", Unknown, "active 96% of the time"},
		{"sm=2 pcie=0", Unknown, "active 2%"},
		{"all util=98 sm=20", Underfilled, "utilisation 98%"},
	})
}

func TestRulesWithoutCounters(t *testing.T) {
	const resting = "util=0 watts=160;util=0 watts=128;util=0 watts=125;"
	checkRules(t, Coarse, []ruleCase{
		{"", Unknown, "no readings"},
		{"util=4", Idle, "utilisation 4%"},
		{"util=0 memctl=23 watts=20 limit=320", Idle, "Nothing"},
		{"util=2 rxpci=9000", Communication, "PCIe"},
		{"util=99 memctl=78", Memory, "memory controller 78%"},
		{"util=96 memctl=70 watts=150 limit=250", Mixed, "bandwidth to spare"},
		{"util=35 watts=380 limit=400", Starved, "do not say"},
		{"util=70 watts=250 limit=400", Starved, "power 62%"},
		{"util=60 watts=68 limit=70", Starved, "power 97%"},
		{"util=80 watts=380 limit=400", Busy, "working hard"},
		{"util=30 memctl=35 watts=22 limit=320 clock=255 top=3105 reasons=1", Idle, "Nothing"},
		{"util=30 memctl=5 watts=90 limit=320 clock=2500 top=3105 reasons=1", Starved, "do not say"},
		{"util=80 memctl=15 watts=130 limit=400", Starved, "do not say"},
		{"util=80 memctl=30 watts=250 limit=400", Mixed, "power 62%"},
		{"util=98 memctl=40 watts=310 limit=400 rxpci=2000", Busy, "healthy"},
		{"util=98 memctl=40 watts=250 limit=400 rxpci=2000", Mixed, "PCIe 2.0 GiB/s"},
		{"util=99 memctl=9 watts=190 limit=350 rxpci=11000", Communication, "PCIe"},
		{"util=95 memctl=3 watts=123 limit=600 rxpci=7486", Communication, "PCIe"},

		// A kernel that spins draws what the card draws at rest, which differs much between cards.
		{"util=100 memctl=0 watts=66 limit=300", Underfilled, "collective"},
		{"util=100 memctl=0 watts=110 limit=300", Underfilled, "collective"},
		{"util=100 memctl=0 watts=33 limit=70", Underfilled, "collective"},
		{"util=100 memctl=0 watts=42 limit=70", Underfilled, "collective"},
		{"util=100 memctl=0 watts=65 limit=150", Underfilled, "collective"},
		{"util=100 memctl=0 watts=150 limit=350", Underfilled, "collective"},
		{"util=99 memctl=0 watts=125 limit=250", Mixed, "power 50%"},
		{resting + strings.Repeat("util=100 memctl=0 watts=127;", 5) + "util=100 memctl=0 watts=127", Underfilled, "power 127 W"},
		{"util=100 memctl=40 watts=70 limit=400", Mixed, "memory controller 40%"},

		// A slowed card draws little, however full it is.
		{"util=99 memctl=20 watts=150 limit=450 clock=500 top=2520 reasons=136", Busy, "clock 500 of 2520 MHz"},
		{"util=99 memctl=5 watts=150 limit=450 reasons=136", Mixed, "a fault"},

		{"util=85", Unknown, "waited 15% of the time"},
		{"util=80", Unknown, "waited 20% of the time"},
		{"util=25", Starved, "do not say what it waits for"},
		{"util=99 memctl=45", Busy, "working hard"},
		{"util=99 memctl=2 watts=127", Unknown, "power.limit"},
		{"util=99 memctl=2 watts=690", Busy, "power 690 W"},
		{"watts=60 limit=400 reasons=0", Unknown, "neither utilisation nor"},
		{"watts=390 limit=400 reasons=0", Busy, "power 98%"},
		{"watts=50 reasons=1", Idle, "Nothing"},

		// Counters that are stuck at 0 are no measurement.
		{"all util=100 memctl=10", Unknown, "utilisation 100%"},
		{"all util=100 memctl=80", Memory, "memory controller 80%"},
		{"all util=99 memctl=2 rxpci=55000", Communication, "PCIe"},
	})
}

func TestUtilisationAloneNeverBlamesTheHost(t *testing.T) {
	for busy := range 101 {
		d := follow(t, "util="+strconv.Itoa(busy)).Latest()
		if strings.Contains(d.Advice(), "host") {
			t.Errorf("%d%%: %s", busy, d.Advice())
		}
	}
}

func TestTimeSplitAndMaxSpeedup(t *testing.T) {
	for readings, want := range map[string]string{
		"all engine=38 sm=27 tensor=9 dram=12": `{"no_kernel":62,"empty_sms":11,"active_sms":27,"active_on":["DRAM","tensor"]},2.63`,
		"util=90 sm=104":                       `{"no_kernel":0,"empty_sms":0,"active_sms":100},1.11`,
		"util=50":                              `{"no_kernel":50,"empty_sms":null,"active_sms":null},2`,
		"util=0":                               `{"no_kernel":100,"empty_sms":null,"active_sms":null},null`,
		"all util=100 pcie=56000":              `{"no_kernel":100,"empty_sms":0,"active_sms":0},1`,
		"watts=60":                             `{"no_kernel":null,"empty_sms":null,"active_sms":null},null`,
	} {
		d := follow(t, readings).Latest()
		got, err := json.Marshal([]any{d.Split(), MaxSpeedup(d.BusyShare())})
		if err != nil || string(got) != "["+want+"]" {
			t.Errorf("%q: %s, %v", readings, got, err)
		}
	}
}

func TestAdviceAfterAWaitDoesNotCallTheCardFine(t *testing.T) {
	for readings, want := range map[string]string{
		"all engine=70 sm=68 tensor=60": "In the rest of the time it is limited by the tensor cores.",
		"util=78":                       "How well it is used in the rest cannot be told. Missing: utilization.memory, power.draw, power.limit.",
	} {
		d := follow(t, readings).Latest()
		if got := d.AdviceAfterWait(); got != want {
			t.Errorf("%q: %s", readings, got)
		}
	}
}

func TestSetThreshold(t *testing.T) {
	thresholds := Defaults()
	if err := thresholds.Set("tensor=35"); err != nil {
		t.Fatal(err)
	}
	gpu := follow(t)
	gpu.limits = thresholds
	gpu.Add(sample(t, "all engine=99 sm=99 tensor=36"))
	if got := gpu.Latest().Verdict; got != Tensor {
		t.Errorf("a card capped at 37%% is %s", got)
	}
	for _, setting := range []string{"tensor", "tensor=101", "tensor=NaN", "dram=-1", "speed=3"} {
		if thresholds.Set(setting) == nil {
			t.Errorf("%q was accepted", setting)
		}
	}
}
