package report

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/smi"
)

// healthy loads for a minute and then works, with a little noise and a rare checkpoint.
func healthy(seed uint64, fault func(i int, r *reading)) string {
	random := rand.New(rand.NewPCG(seed, 1))
	return plainLog(720, func(i int) reading {
		r := reading{used: 60000 + random.IntN(100), util: 88 + random.IntN(12)}
		if i < 12 {
			r = reading{used: 5000 * i}
		} else if i%150 == 0 {
			r.util = 3
		}
		if fault != nil {
			fault(i, &r)
		}
		return r
	})
}

// between applies a change to the rows from first to before end.
func between(first, end int, change func(i int, r *reading)) func(int, *reading) {
	return func(i int, r *reading) {
		if i >= first && i < end {
			change(i, r)
		}
	}
}

func atWork(change func(i int, r *reading)) func(int, *reading) { return between(12, 720, change) }

func TestFindingsOfOneCard(t *testing.T) {
	idle := func(_ int, r *reading) { r.util = 0 }
	unreadable := func(_ int, r *reading) { *r = reading{used: -1, util: -1} }
	reasons := func(mask int) func(int, *reading) { return func(_ int, r *reading) { r.reasons = mask } }
	for _, c := range []struct {
		want, says string
		fault      func(i int, r *reading)
	}{
		{"near_oom", "76.6 of 78.1 GiB", atWork(func(_ int, r *reading) { r.used = 78400 })},
		{"startup_peak", "68.4 GiB", between(5, 9, func(_ int, r *reading) { r.used = 70000 })},
		{"memory_growth", "0.12 GiB a minute; at that rate it would run out in another 1h46m", atWork(func(i int, r *reading) { r.used = 60000 + 10*i })},
		{"memory_growth", "0.12 GiB a minute", atWork(func(i int, r *reading) { r.used = 60000 + 10*max(0, i-300) })},
		{"straggler", "60% utilised against 93%", atWork(func(_ int, r *reading) { r.util = 60 })},
		{"straggler", "76% utilised", atWork(func(i int, r *reading) { r.util = 95 * min(1, (i+2)%10/2) })},
		{"stalls", "longest at 16m40s, for 16m40s", between(200, 400, idle)},
		{"stopped_early", "stopped early, at 49m55s", between(599, 720, idle)},
		{"never_worked", "never worked: up to 58.7 GiB", idle},
		{"throttling", "because of heat", atWork(reasons(smi.ReasonThermal))},
		{"throttling", "normal for a card that works hard", atWork(reasons(smi.ReasonPowerCap))},
		{"hardware_slowdown", "first at 25m00s. That is a fault", between(300, 320, reasons(smi.ReasonPowerBrake|smi.ReasonPowerCap))},
		{"readings_lost", "unreadable at 50m00s", between(600, 720, unreadable)},
		{"readings_lost", "came back 16m40s later", between(200, 400, unreadable)},

		{"", "", nil},
		{"", "", atWork(func(i int, r *reading) { r.used += 8000 * (i / 360) })},                  // one step, as at a first evaluation
		{"", "", atWork(func(i int, r *reading) { r.used += 100 * (i % 60) })},                    // a sawtooth
		{"", "", atWork(func(i int, r *reading) { r.used += int(8000 - 96000/float64(i)) })},      // a warm-up that levels off
		{"", "", atWork(func(i int, r *reading) { r.late = time.Duration(i/100) * time.Second })}, // a slow query now and then
		{"", "", atWork(reasons(smi.ReasonIdle | 0x2))},                                           // reasons that are no throttling
		{"", "", between(300, 301, reasons(smi.ReasonSlowdown))},                                  // a blink as the clock changes
		{"", "", between(300, 302, unreadable)},
		{"", "", between(715, 720, idle)}, // ranks wind down a little apart
	} {
		r := ofRanks(t, healthy(1, nil), healthy(2, c.fault), healthy(3, nil))
		for _, f := range r.Findings {
			if f.GPU != smi.Some(1) || !f.At.Known {
				t.Errorf("%s blames GPU %v at %v", f.ID, f.GPU, f.At)
			}
		}
		if ids(r, Note) != c.want || !strings.Contains(prose(r), c.says) {
			t.Errorf("want %q saying %q, got %q:\n%s", c.want, c.says, ids(r, Note), prose(r))
		}
	}
}

func TestFindingsOfALoneCard(t *testing.T) {
	for _, c := range []struct {
		want, says string
		severity   Severity
		fault      func(i int, r *reading)
	}{
		{"idle_tail", "10m00s, from 49m55s on", Warning, between(599, 720, func(_ int, r *reading) { r.util = 0 })},
		{"gaps", "10m00s at 33m20s", Note, between(400, 720, func(_ int, r *reading) { r.late = 10 * time.Minute })},
		{"throttling", "power limit", Note, atWork(func(_ int, r *reading) { r.reasons = smi.ReasonPowerCap })},
	} {
		r := ofText(t, healthy(1, c.fault))
		if ids(r, Note) != c.want || r.Findings[0].Severity != c.severity || !strings.Contains(prose(r), c.says) {
			t.Errorf("want %s %q saying %q, got %+v", c.severity, c.want, c.says, r.Findings)
		}
	}
}

func TestALoggerThatOutlastsItsJobIsNoFinding(t *testing.T) {
	for name, fault := range map[string]func(int, *reading){
		"on an empty card": between(599, 720, func(_ int, r *reading) { *r = reading{} }),
		"on a desktop": func(i int, r *reading) {
			if i < 12 || i >= 599 {
				*r = reading{used: 900, util: 1 + i%4}
			}
		},
	} {
		if r := ofText(t, healthy(1, fault)); len(r.Findings) > 0 || r.Runs[0].Time.Tail != 600 {
			t.Errorf("%s: %s", name, prose(r))
		}
	}
}

func TestALightJobOnALargeCard(t *testing.T) {
	r := ofText(t, healthy(1, atWork(func(_ int, r *reading) { *r = reading{used: 3000, util: 30} })))
	wantProse(t, ofText(t, plainLog(99, func(int) reading { return reading{used: 3000, util: 30} })), "low_utilization oversized", "2.9 of 78.1 GiB")
	wantProse(t, r, "low_utilization startup_peak")
}

func TestWhatTheLastJobLeftIsNoPeakOfStartUp(t *testing.T) {
	r := ofText(t, healthy(1, between(0, 3, func(i int, r *reading) { r.used = []int{70000, 70000, 0}[i] })))
	if len(r.Findings) > 0 {
		t.Error(prose(r))
	}
}

func TestLikeFindingsAreFolded(t *testing.T) {
	at := func(util int) string { return healthy(1, atWork(func(_ int, r *reading) { r.util = util })) }
	r := ofRanks(t, at(52), at(50), at(55))
	if len(r.Findings) != 3 || len(r.Folded) != 1 {
		t.Fatalf("%d findings in %d lines", len(r.Findings), len(r.Folded))
	}
	if line := r.Folded[0].Message; !strings.HasPrefix(line, "The GPUs of ranks 0-2 ") || !strings.Contains(line, "most of all GPU 1 (rank 1): 50%") {
		t.Error(line)
	}
}

func TestAStragglerNeedsPeers(t *testing.T) {
	for name, c := range map[string]struct {
		second reading
		starts int
		want   bool
	}{
		"started together and hold alike": {reading{used: 41000, util: 40}, 10, true},
		"holds far less":                  {reading{used: 9000, util: 40}, 10, false},
		"started much later":              {reading{used: 40000, util: 40}, 100, false},
		"is empty":                        {reading{used: 4, util: 1}, 10, false},
	} {
		card := func(starts int, work reading) string {
			return plainLog(300, func(i int) reading { return reading{used: work.used, util: work.util * min(1, i/starts)} })
		}
		r, _ := load(t, logs.FromText("a.csv", card(10, reading{used: 40000, util: 90})), logs.FromText("b.csv", card(c.starts, c.second)))
		if strings.Contains(ids(r, Note), "straggler") != c.want {
			t.Errorf("%s: %s", name, prose(r))
		}
	}
}

func TestANeighboursMemoryIsNotBlamedOnTheJob(t *testing.T) {
	r := ofJobs(t, job{cards: [][]stage{{working(40)}}, edit: func(_ int, s *smi.Sample) {
		s.Set(smi.MemoryUsed, 79000)
		s.Set(smi.MemoryFree, 1000)
	}})
	if ids(r, Note) != "near_oom" || !strings.Contains(prose(r), "itself held at most 39.1 GiB") {
		t.Error(prose(r))
	}
}

func TestTemperatureIsGivenWhenItMatters(t *testing.T) {
	for celsius, want := range map[float64]string{70: "", 91: "temperature"} {
		r := ofJobs(t, job{cards: [][]stage{{working(40)}}, edit: func(_ int, s *smi.Sample) { s.Set(smi.Temperature, celsius) }})
		if ids(r, Note) != want {
			t.Errorf("%v °C: %s", celsius, prose(r))
		}
	}
}

func TestTheHostCauseIsOfTheWorkOfTheCardThatWaits(t *testing.T) {
	starved := stage{60, 40000, 38, 12, 160}
	host := func(second int, s *smi.Sample) {
		for field := smi.HostMainCPU; field <= smi.HostFreeCores; field++ {
			s.Set(field, 0)
		}
		if second < 200 { // start-up, in which the main thread reads
			s.Set(smi.HostDiskWait, 90)
			return
		}
		s.Set(smi.HostWorkers, 2)
		s.Set(smi.HostWorkerCPU, 200)
	}
	r := ofJobs(t, job{cards: [][]stage{{loading(200), working(60)}, {loading(200), starved}}, edit: host})
	if run := r.Runs[0]; run.Cause != hostcause.Workers || run.Evidence.Waiting != 62 || !strings.Contains(prose(r), "2 workers") {
		t.Errorf("%+v\n%s", run.Finding, prose(r))
	}
}
