package hotlines

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
)

func at(role smi.Role, line, times int) smi.Sighting {
	return smi.Sight(smi.Spot{Role: role, Frame: smi.Frame{File: "data.py", Line: line, Function: "f"}}, times)
}

// trackOf has a sample for each of some seconds.
func trackOf(o track.Options, seconds int, each func(second int) (busy float64, _ smi.Sightings)) *track.Track {
	o.Bytes = 64 << 10
	t := track.New(o)
	for second := range seconds {
		s := smi.Sample{Time: time.Unix(int64(second), 0)}
		var busy float64
		busy, s.Sightings = each(second)
		s.Set(smi.Utilization, busy)
		t.Add(&s)
	}
	return t
}

func wantHottest(t *testing.T, lines Lines, line int, share float64) {
	t.Helper()
	if len(lines) == 0 || lines[0].Line != line || math.Abs(lines[0].Percent-share) > 1 {
		t.Errorf("got %+v, want line %d with %.0f%%", lines, line, share)
	}
}

func TestSharesAreOfTheWaitHoweverOftenTheJobWasSighted(t *testing.T) {
	run := trackOf(track.Options{}, 40, func(second int) (float64, smi.Sightings) {
		switch {
		case second < 10:
			return 40, smi.Sightings{at(smi.RoleMain, 1, 200)}
		case second < 30:
			return 40, smi.Sightings{at(smi.RoleMain, 2, 10)}
		}
		return 100, smi.Sightings{at(smi.RoleMain, 3, 200)}
	})
	wantHottest(t, In(run, run.Last(math.Inf(1))).Main, 2, 66)
}

func TestSharesSurviveALongRunWithManyRareLines(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	run := trackOf(track.Options{}, 20000, func(int) (float64, smi.Sightings) {
		seen := smi.Sightings{at(smi.RoleAwaiting, 1, 6), at(smi.RoleMain, 2, 4), at(smi.RoleWorker, 3, 3), at(smi.RoleIdle, 0, 2)}
		for range 5 {
			seen = seen.Add(at(smi.RoleWorker, 10+random.IntN(5000), 1))
		}
		return 40, seen
	})
	p := In(run, run.Last(math.Inf(1)))
	wantHottest(t, p.Workers, 3, 30)
	if math.Round(p.Awaiting) != 60 || math.Round(p.Idle) != 20 {
		t.Errorf("it awaits for %v%%, and its workers idle for %v%%", p.Awaiting, p.Idle)
	}
}

func TestAFewSightingsGiveNoShare(t *testing.T) {
	run := trackOf(track.Options{}, 5, func(int) (float64, smi.Sightings) { return 40, smi.Sightings{at(smi.RoleAwaiting, 1, 3)} })
	if p := In(run, run.Last(5)); len(p.Main) > 0 || p.Awaiting > 0 {
		t.Errorf("got %+v", p)
	}
}

func TestOnlyALiveTrackReachesBackForItsLines(t *testing.T) {
	changing := func(second int) (float64, smi.Sightings) {
		return 40, smi.Sightings{at(smi.RoleMain, 1+second/95, 10)}
	}
	live, logged := trackOf(track.Options{Keep: 300}, 100, changing), trackOf(track.Options{}, 100, changing)
	wantHottest(t, In(live, live.Last(5)).Main, 1, 84)
	wantHottest(t, In(logged, logged.Last(5)).Main, 2, 100)
}

func TestASentenceHasNoControlCharacters(t *testing.T) {
	line := Line{Percent: 90, Thread: smi.RoleWorker}
	line.File, line.Line, line.Function = "/a/\x1b[2J.py", 3, "f\n"
	if got := (Lines{line}).Sentence(2, 40); got != "Its 2 workers spend 90% of theirs at ?[2J.py:3 in f ." {
		t.Errorf("got %q", got)
	}
}
