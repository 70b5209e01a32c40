package cardstatus

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/feed"
	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/watchdog"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/smi"
)

func defaultOptions() Options {
	return Options{Counters: verdict.AllCounters(), Thresholds: verdict.Defaults(), History: 300}
}

func newMonitor(cards int) *Monitor {
	m := &Monitor{Options: defaultOptions(), Sight: HostMeasured}
	for i := range cards {
		m.expect(smi.Identity{Index: smi.Some(i)}, card.Label{})
	}
	return m
}

// tick has a card for each SM activity, most of which is tensor work.
func tick(activities ...float64) (t feed.Tick) {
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
		m := newMonitor(len(activities))
		m.Tick(tick(activities...))
		odd := []int{}
		for _, s := range m.Statuses() {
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
	m := newMonitor(2)
	m.Tick(tick(95, 95))
	m.Tick(tick(95))
	s := m.Statuses()
	gauges := m.detail(m.cards[1]).Gauges
	if s[0].Stale || !s[1].Stale || s[1].Verdict != verdict.Unknown || s[1].Metrics[0].Mean.Known || gauges[0].Now.Known {
		t.Errorf("%+v\n%+v", s, gauges[0])
	}
}

func TestHistorySetsTheWindowOfAvgAndMax(t *testing.T) {
	m := newMonitor(0)
	m.History = 2
	m.expect(smi.Identity{Index: smi.Some(0)}, card.Label{})
	for _, v := range []float64{100, 100, 100, 100, 100, 60, 20} {
		m.Tick(tick(v))
	}
	if g := m.detail(m.cards[0]).Gauge(smi.Utilization); g.Now != smi.Some(20.0) || g.Avg != smi.Some(40.0) || g.Max != smi.Some(60.0) {
		t.Errorf("%+v", g)
	}
}

func TestMemoryIsFlatOverTime(t *testing.T) {
	m := newMonitor(8)
	round := tick(95, 95, 30, 95, 0, 60, 95, 95)
	heapAfter := func(seconds int) int64 {
		for range seconds {
			m.Tick(round)
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	if early, late := heapAfter(600), heapAfter(20000); late-early > 256<<10 || len(m.cards) != 8 {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
}

func TestHostCauses(t *testing.T) {
	for _, c := range []struct {
		name      string
		busy      float64
		workerCPU float64 // negative if the host was not seen
		sight     HostSight
		cause     hostcause.Cause
		says      string
	}{
		{"busy workers", 38, 200, HostMeasured, hostcause.Workers, "waits 62% of the time. Its 2 workers"},
		{"a card that is kept busy", 97, 200, HostMeasured, "", ""},
		{"an idle card whose holder sleeps", 0, 0, HostMeasured, hostcause.Blocked, "asleep"},
		{"an empty card", 0, -1, HostMeasured, "", ""},
		{"unseen processes", 38, -1, HostMeasured, "", "could not be seen"},
		{"another system", 38, -1, HostUnavailable, "", "waits 62% of the time. At most 2.6"},
	} {
		m := newMonitor(1)
		m.Sight = c.sight
		round := tick(c.busy)
		if s := &round.Samples[0]; c.workerCPU >= 0 {
			for f := smi.HostMainCPU; f <= smi.HostFreeCores; f++ {
				s.Set(f, 0)
			}
			s.Set(smi.HostWorkers, 2)
			s.Set(smi.HostWorkerCPU, c.workerCPU)
		}
		m.Tick(round)
		s := m.Statuses()[0]
		if s.Cause != c.cause || !strings.Contains(s.Sentence, c.says) || c.says == "" && s.Sentence != "" {
			t.Errorf("%s: cause %q, with %q", c.name, s.Cause, s.Sentence)
		}
	}
}

func TestBurstsAreNeverSaidToHaveNothingToGain(t *testing.T) {
	m := newMonitor(1)
	for second := range 60 {
		m.Tick(tick(float64(100 * (second / 6 % 2))))
		s := m.Statuses()[0]
		if second >= 30 && (s.MaxSpeedup.Value < 1.5 || s.MaxSpeedup.Value > 2.6) {
			t.Errorf("second %d of work that waits half of the time: at most %v times faster", second, s.MaxSpeedup)
		}
	}
}

func TestACardWithoutReadingsIsToldWhy(t *testing.T) {
	m := NewMonitor(feed.Machine{Cards: []smi.Card{{Index: 0, NeedsReset: true}, {Index: 1, MIG: true}, {Index: 2}}}, defaultOptions())
	for _, c := range m.cards {
		var s smi.Sample
		s.Set(smi.Temperature, 35)
		c.add(&s)
	}
	for i, s := range m.Statuses() {
		if strings.Contains(s.Advice, "needs a reset") != (i == 0) || strings.Contains(s.Advice, "MIG") != (i == 1) {
			t.Errorf("card %d: %s", i, s.Advice)
		}
	}
}

func TestChooseCounters(t *testing.T) {
	var o Options
	if err := o.ChooseCounters([]int{10, 332, 8, 10, 100}); err != nil {
		t.Fatal(err)
	}
	var keys []string
	for _, column := range o.columns() {
		if column.Field.IsCounter() {
			keys = append(keys, column.Key)
		}
	}
	if got := fmt.Sprint(keys); got != "[dram gpm_332 gpm_8 c2ctx]" {
		t.Errorf("got %s", got)
	}
	var tooMany []int
	for id := 200; id < 300; id++ {
		tooMany = append(tooMany, id)
	}
	if o.ChooseCounters([]int{0}) == nil || o.ChooseCounters(tooMany) == nil {
		t.Error("id 0, or more ids than there are spare fields, was accepted")
	}
}

func TestAStartDuringTheSampleIsMarked(t *testing.T) {
	m := newMonitor(1)
	m.OneShot = true
	for _, busy := range []float64{0, 0, 0, 95, 95, 95} {
		m.Tick(tick(busy))
	}
	if text, err := json.Marshal(m.Statuses()); err != nil || !strings.Contains(string(text), `"unsteady":true`) {
		t.Errorf("%s, %v", text, err)
	}
}

func TestTheCardsAloneDecideAHangOnlyWhereProgressCannotBeRead(t *testing.T) {
	read := &watchdog.Standstill{Seconds: 30, Groups: []where.Group{{}}, Text: "as read"}
	for name, c := range map[string]struct {
		seconds int
		jobs    map[int]*watchdog.Standstill
		hung    bool
		says    string
	}{
		"another user's job":        {seconds: 130, hung: true, says: "GPU 1 did nothing"},
		"one that may be saving":    {seconds: 100, says: "GPU 1 did nothing"},
		"a job that makes progress": {seconds: 130, jobs: map[int]*watchdog.Standstill{0: nil, 1: nil}, says: "GPU 1 did nothing"},
		"one that has just stopped": {seconds: 130, jobs: map[int]*watchdog.Standstill{0: read, 1: read}, says: "as read"},
	} {
		m := NewMonitor(feed.Machine{Cards: []smi.Card{{Index: 0}, {Index: 1}}}, defaultOptions())
		for second := range 60 + c.seconds {
			round := tick(95, 95)
			if second >= 60 {
				round = tick(3, 0)
				round.Samples[0].Set(smi.Utilization, 100)
				round.Samples[0].Set(smi.Engine, 100)
			}
			for i := range round.Samples {
				round.Samples[i].Set(smi.MemoryUsed, 40000)
			}
			round.Jobs.Standstills = c.jobs
			m.Tick(round)
		}
		for _, s := range m.Statuses() {
			if s.Standstill == nil || s.Standstill.Hung != c.hung || !strings.Contains(s.Advice, c.says) {
				t.Errorf("%s: %+v, with %q", name, s.Standstill, s.Advice)
			}
		}
	}
}
