package activity

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/smi"
)

// none stands for a reading that is unknown, or for pmon's dash.
const none = -1

func second(n int) time.Time { return time.Unix(int64(1e9+n), 0) }

func holder(gpu, pid int) ledger.Entry {
	return ledger.Entry{Owner: ledger.Owner{PID: pid}, GPU: gpu, Type: "C", Memory: smi.Some[int64](1 << 30)}
}

func ledgerWith(entries ...ledger.Entry) *ledger.Ledger {
	gpus := []ledger.GPU{{Index: 0, Allowance: 512 << 20}, {Index: 1}}
	return &ledger.Ledger{GPUs: gpus, Processes: entries}
}

func (h *History) card(at, gpu int, utilization float64) {
	samples := []smi.Sample{{Identity: smi.Identity{Index: smi.Some(gpu)}}}
	if utilization != none {
		samples[0].Set(smi.Utilization, utilization)
	}
	h.AddSamples(second(at), samples)
}

func (h *History) process(at, gpu, pid int, utilization float64) {
	row := smi.ProcessActivity{GPU: gpu, PID: pid, Worked: utilization > 0}
	if utilization != none {
		row.Utilization = smi.Some(utilization)
	}
	h.AddProcess(second(at), row)
}

func judgement(p Process) string {
	switch {
	case !p.Idle.Known:
		return "unknown"
	case p.Idle.Value:
		return "idle"
	}
	return fmt.Sprint(p.Utilization.Value, "%")
}

func TestJudge(t *testing.T) {
	steady := func(v float64) []float64 { return slices.Repeat([]float64{v}, 5) }
	for name, c := range map[string]struct {
		card, first, second []float64
		change              func(*ledger.Ledger)
		want                string
	}{
		"a quiet card":                {card: steady(0), first: steady(none), want: "idle idle"},
		"a sleeper beside a job":      {card: steady(90), first: steady(88), second: steady(none), want: "88% idle"},
		"a light server":              {card: steady(6), first: steady(6), second: steady(0), want: "6% idle"},
		"bursts":                      {card: []float64{0, 0, 0, 80, 0}, first: []float64{none, none, none, 80, none}, second: steady(none), want: "16% idle"},
		"a burst without figures":     {card: []float64{0, 0, 0, 1, 0}, first: steady(none), want: "unknown unknown"},
		"a busy card with only zeros": {card: steady(90), first: steady(0), second: steady(0), want: "unknown unknown"},
		"work that the card missed":   {card: steady(0), first: []float64{1, 0, 0, 0, 0}, second: steady(none), want: "0.2% idle"},
		"pmon stops early":            {card: steady(90), first: []float64{90}, second: []float64{none}, want: "90% unknown"},
		"one reading":                 {card: []float64{0}, want: "unknown unknown"},
		"readings that stop":          {card: []float64{0, 0}, want: "unknown unknown"},
		"readings that fail":          {card: []float64{0, 0, none, 0, 0}, want: "unknown unknown"},
		"MIG": {
			card: steady(0), first: steady(none), want: "unknown unknown",
			change: func(l *ledger.Ledger) { l.GPUs[0].MIG = true },
		},
		"an MPS client, whose work the server is credited with": {
			card: steady(90), first: steady(90), second: steady(none), want: "90% unknown",
			change: func(l *ledger.Ledger) { l.Processes[1].Type = "M+C" },
		},
		"a model that is loading": {
			card: steady(0), want: "idle unknown",
			change: func(l *ledger.Ledger) { l.Processes[1].Memory.Value *= 2 },
		},
		"a newcomer with an old PID": {
			card: steady(0), want: "idle unknown",
			change: func(l *ledger.Ledger) { l.Processes[1].Process.Start++ },
		},
		"a process that the driver names by a thread": {
			card: steady(90), first: steady(none), second: steady(90), want: "idle 90%",
			change: func(l *ledger.Ledger) {
				l.Processes[1] = holder(0, 3)
				l.Processes[1].ThreadIDs = []int{2}
			},
		},
		"a figure for a PID that is not listed": {
			card: steady(90), first: steady(none), second: steady(90), want: "unknown unknown",
			change: func(l *ledger.Ledger) { l.Processes[1] = holder(0, 3) },
		},
	} {
		l := ledgerWith(holder(0, 1), holder(0, 2))
		var h History
		h.AddLedger(second(0), l)
		for at, utilization := range c.card {
			h.card(at, 0, utilization)
		}
		for i, readings := range [][]float64{c.first, c.second} {
			for at, utilization := range readings {
				h.process(at, 0, 1+i, utilization)
			}
		}
		if c.change != nil {
			c.change(l)
		}
		h.AddLedger(second(4), l)
		holders := h.Judge(l, second(0), second(4)).Holders
		if got := judgement(holders[0]) + " " + judgement(holders[1]); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
		for _, p := range holders {
			if p.Idle.Known == (p.Doubt != "") || p.Idle.Value != (p.Utilization == smi.Some(0.0)) {
				t.Errorf("%s: the parts disagree: %+v", name, p)
			}
		}
	}
}

func TestADesktopIsNotIdleAndAStrayContextSaysWhereItWorks(t *testing.T) {
	desktop := holder(0, 2)
	desktop.Spared = "graphics only"
	desktop.Memory.Value = 24 << 20
	l := ledgerWith(holder(0, 1), desktop, holder(1, 1))
	var h History
	h.AddLedger(second(0), l)
	for at := range 5 {
		h.card(at, 0, 0)
		h.process(at, 1, 1, 90)
	}
	holders := h.Judge(l, second(0), second(4)).Holders
	if !holders[0].Idle.Value || !slices.Equal(holders[0].WorksOn, []int{1}) {
		t.Errorf("got %+v", holders[0])
	}
	if holders[1].Idle.Known || !holders[1].Background {
		t.Errorf("got %+v", holders[1])
	}
}

func TestIdleSpellsSurviveDoubtAndEndWithWork(t *testing.T) {
	l := ledgerWith(holder(0, 1), holder(0, 2))
	var live Live
	live.AddLedger(second(0), l)
	want := map[int]float64{4: 0, 5: 5, 19: 19, 20: 0, 21: 21, 29: 29, 30: 0, 35: 0, 36: 5, 40: 9}
	for at := range 41 {
		// The neighbour's burst at 20 reaches pmon a second late. The sleeper itself works at 30.
		card, sleeper, neighbour := 0.0, float64(none), float64(none)
		switch at {
		case 20:
			card = 50
		case 21:
			neighbour = 50
		case 30:
			card, sleeper = 50, 50
		}
		live.card(at, 0, card)
		live.process(at, 0, 1, sleeper)
		live.process(at, 0, 2, neighbour)
		got := live.Now(l, second(at)).Holders[0].IdleFor
		if seconds, checked := want[at]; checked && got != seconds {
			t.Errorf("at %d s it is idle for %v s, want %v", at, got, seconds)
		}
	}
	if len(live.cards) > 6 {
		t.Errorf("it keeps %d readings", len(live.cards))
	}
}
