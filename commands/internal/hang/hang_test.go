package hang

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// phase is some seconds of steady readings on a 400 W card. A negative reading is unknown.
type phase struct{ seconds, utilization, memory, power float64 }

func work(seconds float64) phase { return phase{seconds, 93, 40, 365} }
func spin(seconds float64) phase { return phase{seconds, 100, 0, 85} }
func rest(seconds float64) phase { return phase{seconds, 0, 0, 70} }
func lost(seconds float64) phase { return phase{seconds, -1, -1, -1} }

func bare(seconds, utilization float64) phase { return phase{seconds, utilization, -1, -1} }

func watch(cards ...[]phase) *Watch {
	w := &Watch{Interval: time.Second}
	for index, phases := range cards {
		at := time.Unix(1.7e9, 0)
		for _, p := range phases {
			s := smi.Sample{Identity: smi.Identity{Index: smi.Some(index)}}
			s.Set(smi.MemoryUsed, 40000)
			s.Set(smi.PowerLimit, 400)
			for field, v := range map[smi.Field]float64{smi.Utilization: p.utilization, smi.MemoryUtilization: p.memory, smi.Power: p.power} {
				if v >= 0 {
					s.Set(field, v)
				}
			}
			for range int(p.seconds) {
				s.Time = at
				w.Add(&s)
				at = at.Add(time.Second)
			}
		}
	}
	return w
}

func TestHungAndStuck(t *testing.T) {
	for name, c := range map[string]struct {
		cards       [][]phase
		hung, stuck bool
		first       string
	}{
		"one card spins":              {[][]phase{{work(100), spin(200)}}, true, true, "[]"},
		"one stops and one spins":     {[][]phase{{work(100), spin(200)}, {work(100), rest(200)}}, true, true, "[1]"},
		"one spins first":             {[][]phase{{work(90), spin(210)}, {work(100), spin(200)}}, true, true, "[0]"},
		"one is lost and one spins":   {[][]phase{{work(100), spin(200)}, {work(100), lost(200)}}, true, false, "[1]"},
		"utilisation alone":           {[][]phase{{bare(100, 93), bare(200, 100)}, {bare(100, 93), bare(200, 0)}}, true, false, "[1]"},
		"power alone":                 {[][]phase{{{100, 93, -1, 365}, {200, 100, -1, 85}}}, true, true, "[]"},
		"all rest":                    {[][]phase{{work(100), rest(200)}}, false, true, "[]"},
		"no longer than checkpoints":  {[][]phase{{work(100), spin(180), work(100), spin(200)}}, false, true, "[]"},
		"not for long":                {[][]phase{{work(100), spin(60)}}, false, false, "[]"},
		"a peer still works":          {[][]phase{{work(100), spin(200)}, {work(300)}}, false, false, "[]"},
		"pinned with no stop":         {[][]phase{{bare(100, 93), bare(200, 100)}}, false, false, "[]"},
		"compiling after loading":     {[][]phase{{work(5), spin(300)}, {work(5), rest(300)}}, false, false, "[]"},
		"a few steps and a long spin": {[][]phase{{work(15), spin(700)}, {work(15), rest(700)}}, true, false, "[1]"},
		"a few steps and compiling":   {[][]phase{{work(15), spin(300)}, {work(15), rest(300)}}, false, false, "[]"},
		"power falls unevenly": {[][]phase{
			{{100, 93, -1, 365}, {200, 100, -1, 85}},
			{{100, 93, -1, 365}, {30, 100, -1, 150}, {170, 100, -1, 85}},
			{{100, 93, -1, 365}, {200, 100, -1, 150}},
		}, true, false, "[]"},
		"low power throughout":      {[][]phase{{{100, 100, 3, 95}, {200, 100, 1, 92}}}, false, false, "[]"},
		"compute without memory":    {[][]phase{{work(100), {200, 97, 1, 260}}}, false, false, "[]"},
		"low power with memory":     {[][]phase{{work(100), {200, 100, 12, 95}}}, false, false, "[]"},
		"a noisy spin":              {[][]phase{append([]phase{work(100)}, slices.Repeat([]phase{spin(2), {1, 99, 3, 88}}, 70)...)}, true, true, "[]"},
		"light compute with dips":   {[][]phase{append([]phase{work(100)}, slices.Repeat([]phase{spin(1), {5, 100, 4, 95}}, 70)...)}, false, false, "[]"},
		"a steady 3%":               {[][]phase{{{400, 3, 1, 80}}}, false, false, "[]"},
		"readings are missing":      {[][]phase{{work(100), rest(5), lost(200), rest(5)}}, false, false, "[]"},
		"spinning around a silence": {[][]phase{{work(100), spin(5), lost(200), spin(5)}}, false, false, "[]"},
	} {
		w := watch(c.cards...)
		first, hung := w.Hung()
		var indexes []int
		for _, card := range first {
			indexes = append(indexes, card.Index.Value)
		}
		stuck := w.Stuck(2 * time.Minute)
		if hung != c.hung || stuck != c.stuck || fmt.Sprint(indexes) != c.first {
			t.Errorf("%s: hung %v, stuck %v, first %v", name, hung, stuck, indexes)
		}
	}
}
