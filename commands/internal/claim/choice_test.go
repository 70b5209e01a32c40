package claim

import (
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

func TestChoice(t *testing.T) {
	model := func(name string, mebibytes int64) Card { return Card{Model: name, Memory: mebibytes << 20} }
	h100, a100, l40s, t4 := model("H100", 81559), model("A100", 40960), model("L40S", 46068), model("T4", 15360)
	withScreen := func(card Card) Card {
		card.Screen = true
		return card
	}
	display := Card{Model: "NVIDIA DGX Display", Memory: 4 << 30, ForDisplay: true}
	for name, c := range map[string]struct {
		cards     []Card
		count     int
		gibibytes int64
		named     bool
		want      string // the cards, or a part of the refusal
	}{
		"one model":            {cards: []Card{a100, h100, t4, h100}, count: 2, want: "b,d"},
		"else a mixture":       {cards: []Card{a100, h100}, count: 2, want: "a,b"},
		"the smallest":         {cards: []Card{h100, l40s, t4}, count: 1, gibibytes: 20, want: "b"},
		"80G as sold":          {cards: []Card{l40s, h100}, count: 1, gibibytes: 80, want: "b"},
		"48G as sold":          {cards: []Card{a100, l40s}, count: 1, gibibytes: 48, want: "b"},
		"41G is more than 40":  {cards: []Card{a100}, count: 1, gibibytes: 41, want: "GPU 0 has only 40.0 GiB"},
		"no size":              {cards: []Card{model("GB10", 0)}, count: 1, gibibytes: 1, want: "does not report its size"},
		"too many":             {cards: []Card{h100}, count: 2, want: "2 GPUs wanted, but this machine has 1"},
		"display card":         {cards: []Card{display, h100}, count: 2, want: "GPU 0 is a display card"},
		"named and needed":     {cards: []Card{display, h100}, count: 2, named: true, want: "b,a"},
		"named and not needed": {cards: []Card{display, h100}, count: 1, named: true, want: "b"},
		"nothing but display":  {cards: []Card{display}, count: 1, want: "a"},
		"desktop last":         {cards: []Card{withScreen(t4), h100}, count: 1, want: "b"},
		"desktop if needed":    {cards: []Card{withScreen(t4), h100}, count: 2, want: "b,a"},
		"faulty":               {cards: []Card{{Unfit: "has a fault"}, h100}, count: 2, want: "2 GPUs wanted, but GPU 0 has a fault"},
	} {
		for i := range c.cards {
			c.cards[i].Index = i
			c.cards[i].UUID = string(rune('a' + i))
		}
		r := Request{Count: c.count, Memory: c.gibibytes << 30, Named: c.named}
		candidates, err := r.candidates(r.sift(c.cards, line{}))
		if err != nil {
			if len(c.want) < 4 || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: %v", name, err)
			}
			continue
		}
		l := line{waiters: []ticket{{id: "me", Count: c.count, Candidates: candidates}}}
		if got := strings.Join(uuidsOf(l.allot(c.cards)["me"]), ","); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestIdleTime(t *testing.T) {
	c := &Claim{cards: []Card{{Index: 3, UUID: "a"}}}
	start := time.Now()
	at := func(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }
	read := func(from, to int, utilization float64) {
		sample := smi.Sample{Identity: smi.Identity{Index: smi.Some(3)}}
		sample.Set(smi.Utilization, utilization)
		for second := from; second <= to; second++ {
			sample.Time = at(second)
			c.observe([]smi.Sample{sample}, at(second), time.Second)
		}
	}
	want := func(second int, since time.Time, known bool) {
		t.Helper()
		if got, has := idleTimes(c.work, at(second))["a"]; has != known || !got.Equal(since) {
			t.Errorf("at %d s: got %v, %v", second, got, has)
		}
	}
	read(0, 20, 0)
	want(20, at(0), true)
	read(21, 30, 90)
	read(31, 35, 0)
	want(35, time.Time{}, true) // a pause between steps
	read(36, 60, 1)
	want(60, at(30), true)
	want(100, time.Time{}, false) // the readings have stopped
	read(100, 120, 0)
	want(120, at(100), true)
}
