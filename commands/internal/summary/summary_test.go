package summary

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const capacity = 80000 // MiB

// moment is one row. A negative reading is unknown.
type moment struct {
	used, util, reasons int
	late                time.Duration
}

func logOf(n int, row func(i int) moment) string {
	cell := func(v int, unit string) string {
		if v < 0 {
			return "[N/A]"
		}
		return fmt.Sprint(v, " ", unit)
	}
	var text strings.Builder
	text.WriteString("timestamp, memory.used [MiB], memory.free [MiB], utilization.gpu [%], power.draw [W], clocks_event_reasons.active\n")
	for i := range n {
		m := row(i)
		free := capacity - m.used
		if m.used < 0 {
			free = -1
		}
		at := time.Unix(1.7e9, 0).UTC().Add(time.Duration(i)*5*time.Second + m.late)
		fmt.Fprintf(&text, "%s, %s, %s, %s, 300.00 W, 0x%016X\n", at.Format("2006/01/02 15:04:05.000"), cell(m.used, "MiB"), cell(free, "MiB"), cell(m.util, "%"), m.reasons)
	}
	return text.String()
}

func rows(pairs ...[2]int) string {
	return logOf(len(pairs), func(i int) moment { return moment{used: pairs[i][0], util: pairs[i][1]} })
}

func read(t *testing.T, name, text string) Log {
	t.Helper()
	log := Read(Source{name, func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }}, smilog.Options{})
	if log.Err != nil {
		t.Fatal(log.Err)
	}
	return log
}

func build(t *testing.T, texts ...string) (Report, []string) {
	t.Helper()
	var gpus []*GPU
	for rank, text := range texts {
		gpus = append(gpus, read(t, fmt.Sprintf("gpu_%d_rank_%[1]d.log", rank), text).GPUs...)
	}
	return Build(gpus, nil)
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
		g := read(t, "x", c.log).GPUs[0]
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
	r, _ := build(t,
		rows([2]int{70000, 0}, [2]int{40000, 80}, [2]int{41000, -1}, [2]int{40000, 100}),
		rows([2]int{60000, 60}),
		rows([2]int{5, 0}, [2]int{5, 0}, [2]int{5, 0}, [2]int{5, 0}))
	got, _ := json.Marshal(r.Combined)
	want := fmt.Sprintf(`{"gpu_count":3,"max_memory_used_bytes":%d,"min_memory_free_bytes":%d,"memory_used_pct":75,"avg_utilization_pct":75,`+
		`"max_utilization_pct":100,"imbalance_pct":30,"max_init_s":15,"peak_memory_used_bytes":%d,"energy_j":null,"verdicts":[]}`, 60000<<20, 20000<<20, 70000<<20)
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	r, _ = build(t, rows([2]int{5, 0}, [2]int{5, 0}))
	if c := r.Combined; c.MaxUsed.Known || c.AvgUtilization.Known || c.Imbalance.Known || c.UsedPct.Known || c.MaxInit != smi.Some(5.0) {
		t.Errorf("without production: %+v", c)
	}
}

func TestFiguresMatchThePlainArithmetic(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var utils []float64
		peak := 0
		g := read(t, "x", logOf(1+random.IntN(1500), func(int) moment {
			m := moment{used: random.IntN(capacity), util: random.IntN(101)}
			utils, peak = append(utils, float64(m.util)), max(peak, m.used)
			return m
		})).GPUs[0]
		slices.Sort(utils)
		n, sum, drawn := len(utils), 0.0, float32(0)
		for _, u := range utils {
			sum += u
		}
		for _, p := range g.Timeline {
			drawn = max(drawn, p.UsedHigh)
		}
		o := g.Overall
		if math.Abs(o.AvgUtilization.Value-sum/float64(n)) > 1e-9 || o.MedianUtilization.Value != (utils[(n-1)/2]+utils[n/2])/2 ||
			o.MaxUsed.Value != int64(peak)<<20 || int(drawn) != peak || len(g.Timeline) > mostBuckets || g.Energy.Value != 300*5*float64(n-1) {
			t.Errorf("seed %d: %+v, energy %v, timeline's peak %v of %d", seed, o, g.Energy, drawn, peak)
		}
	}
}

func TestTimeThatJumps(t *testing.T) {
	jump := func(by time.Duration) Log {
		return read(t, "x", logOf(21, func(i int) moment { return moment{used: 9, util: 9, reasons: 4, late: by * time.Duration(i/15)} }))
	}
	if log := jump(-time.Hour); log.GPUs[0].Duration.Value != 100 || !strings.Contains(fmt.Sprint(log.Warnings), "steps back") {
		t.Errorf("clock set back: %v s, %q", log.GPUs[0].Duration, log.Warnings)
	}
	if g := jump(time.Hour).GPUs[0]; g.Duration.Value != 3700 || g.Energy.Value != 300*95 || math.Abs(g.Throttled.Value-95) > 1e-6 {
		t.Errorf("a gap counts as time and not as energy or throttling: %v s, %v J, %v s", g.Duration, g.Energy, g.Throttled)
	}
}

// healthy loads for a minute and then works, with a little noise and a rare checkpoint.
func healthy(seed uint64, fault func(i int, m *moment)) string {
	random := rand.New(rand.NewPCG(seed, 1))
	return logOf(720, func(i int) moment {
		m := moment{used: 60000 + random.IntN(100), util: 88 + random.IntN(12)}
		if i < 12 {
			m = moment{used: 5000 * i}
		} else if i%150 == 0 {
			m.util = 3
		}
		if fault != nil {
			fault(i, &m)
		}
		return m
	})
}

func TestFindings(t *testing.T) {
	working := func(change func(i int, m *moment)) func(int, *moment) {
		return func(i int, m *moment) {
			if i >= 12 {
				change(i, m)
			}
		}
	}
	for _, c := range []struct {
		want, says string
		fault      func(i int, m *moment)
	}{
		{"near_oom", "(98.0%)", working(func(_ int, m *moment) { m.used = 78400 })},
		{"startup_peak", "68.4 GiB", func(i int, m *moment) { m.used = max(m.used, 70000*min(1, max(0, 9-i))) }},
		{"memory_growth", "120 MiB a minute; at that rate it would run out in another 1h46m", working(func(i int, m *moment) { m.used = 60000 + 10*i })},
		{"memory_growth", "run out in another 1h46m", working(func(i int, m *moment) { m.used = (60000 + 10*i) * min(1, 719-i) })},
		{"memory_growth", "120 MiB a minute", working(func(i int, m *moment) { m.used = 60000 + 10*max(0, i-300) })},
		{"stalls straggler", "70 times", working(func(i int, m *moment) { m.util = 45 * min(1, (i+2)%10/2) })},
		{"straggler idle_tail", "last 50m00s", working(func(i int, m *moment) { m.util = max(m.util*min(1, max(0, 120-i)), i/719) })},
		{"never_worked", "720 samples", func(_ int, m *moment) { m.util = 0 }},
		{"straggler", "60%", working(func(_ int, m *moment) { m.util = 60 })},
		{"stalls straggler", "70 times", working(func(i int, m *moment) { m.util = 95 * min(1, (i+2)%10/2) })},
		{"straggler idle_tail", "last 10m00s", working(func(i int, m *moment) { m.util *= min(1, max(0, 600-i)) })},
		{"oversized", "2.9 GiB", func(_ int, m *moment) { m.used = 3000 }},
		{"throttling", "heat", working(func(i int, m *moment) { m.reasons = smi.ReasonThermal * (i % 2) })},
		{"gaps", "10m05s", working(func(i int, m *moment) { m.late = 10 * time.Minute * time.Duration(i/400) })},

		{"", "", nil},
		{"", "", working(func(i int, m *moment) { m.used += 8000 * (i / 360) })},                  // one step, as at a first evaluation
		{"", "", working(func(i int, m *moment) { m.used += 100 * (i % 60) })},                    // a sawtooth
		{"", "", working(func(i int, m *moment) { m.used += int(8000 - 96000/float64(i)) })},      // a warm-up that levels off
		{"", "", working(func(i int, m *moment) { m.reasons = smi.ReasonIdle | 0x2 })},            // reasons that are no throttling
		{"", "", working(func(i int, m *moment) { m.late = time.Duration(i/100) * time.Second })}, // a slow query now and then
	} {
		r, _ := build(t, healthy(1, nil), healthy(2, c.fault), healthy(3, nil))
		var ids, messages []string
		for _, f := range r.Findings {
			if ids, messages = append(ids, f.ID), append(messages, f.Message); f.GPU != smi.Some(1) {
				t.Errorf("%s blames GPU %v", f.ID, f.GPU)
			}
		}
		want := strings.Fields(c.want)
		slices.Sort(ids)
		if slices.Sort(want); !slices.Equal(ids, want) || !strings.Contains(strings.Join(messages, "\n"), c.says) {
			t.Errorf("want %q saying %q, got %v: %q", c.want, c.says, ids, messages)
		}
	}
}

func TestOneLongPauseIsAStall(t *testing.T) {
	r, _ := build(t, logOf(300, func(i int) moment { return moment{used: 50000, util: 90 * (1 - i/100%2)} }))
	if len(r.Findings) != 1 || !strings.Contains(r.Findings[0].Message, "stalled for 8m20s") {
		t.Errorf("%+v", r.Findings)
	}
}

func TestLabelsTellCardsApart(t *testing.T) {
	log := rows([2]int{1, 1})
	r, _ := Build(append(read(t, "a/gpu0.log", log).GPUs, read(t, "b/gpu0.log", log).GPUs...), nil)
	if r.GPUs[0].Label != "GPU 0 of a/gpu0.log" || r.GPUs[1].Label != "GPU 0 of b/gpu0.log" {
		t.Errorf("%q and %q", r.GPUs[0].Label, r.GPUs[1].Label)
	}
}
