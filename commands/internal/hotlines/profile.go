package hotlines

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// leastRounds is what it takes to give a share at all.
	leastRounds = 40
	// A live screen judges five seconds. Its lines come from as much of the last half minute as it
	// takes to have enoughRounds, so that their shares hold still.
	enoughRounds = 800
	liveReach    = 30

	mostLines  = 8
	leastShare = 2 // %
)

// Profile is where a job was while its card waited. Its shares are percentages, and are zero
// where too few stacks were read.
type Profile struct {
	Main, Workers Lines
	Awaiting      float64 // of the main thread's time, in which it waited for its workers
	Idle          float64 // of the workers' time, in which they had nothing to do
	Restarts      int     // how often the workers were replaced
}

// In returns the profile of a window. Each cell counts by how long the card waited in it, however
// often the job was sighted meanwhile.
func In(t *track.Track, w track.Window) Profile {
	var sum tally
	sum.add(t.Between(w))
	p := Profile{Awaiting: sum.share(smi.RoleAwaiting, smi.RoleMain), Idle: sum.share(smi.RoleIdle, smi.RoleWorker), Restarts: sum.times[smi.RoleRestart]}
	if t.Keep > 0 {
		earlier := t.Between(track.Window{From: w.To - liveReach, To: w.From})
		for i := len(earlier) - 1; i >= 0 && sum.times[smi.RoleMain]+sum.times[smi.RoleAwaiting] < enoughRounds; i-- {
			sum.add(earlier[i : i+1])
		}
	}
	p.Main = sum.lines(smi.RoleMain, smi.RoleAwaiting)
	p.Workers = sum.lines(smi.RoleWorker, smi.RoleIdle)
	return p
}

type tally struct {
	bySpot map[smi.Spot]float64
	byRole map[smi.Role]float64
	times  map[smi.Role]int
}

func (t *tally) add(cells []track.Cell) {
	if t.bySpot == nil {
		*t = tally{map[smi.Spot]float64{}, map[smi.Role]float64{}, map[smi.Role]int{}}
	}
	for i := range cells {
		rounds := 0
		for _, s := range cells[i].Sightings {
			if role := s.Spot.Value().Role; role == smi.RoleMain || role == smi.RoleAwaiting {
				rounds += s.Times
			}
		}
		for _, s := range cells[i].Sightings {
			spot := s.Spot.Value()
			weight := cells[i].Waited() * float64(s.Times) / float64(max(rounds, 1))
			t.bySpot[spot] += weight
			t.byRole[spot.Role] += weight
			t.times[spot.Role] += s.Times
		}
	}
}

// share is that of a thread's time in the first of its two roles.
func (t *tally) share(role, other smi.Role) float64 {
	if t.times[role]+t.times[other] < leastRounds {
		return 0
	}
	return 100 * t.byRole[role] / (t.byRole[role] + t.byRole[other])
}

// lines are those of a thread in either of its roles. Each is named with a call that had most of its time.
func (t *tally) lines(role, other smi.Role) (lines Lines) {
	if t.times[role]+t.times[other] < leastRounds {
		return nil
	}
	byLine, byCall := map[pystack.Frame]float64{}, map[where.Place]float64{}
	for spot, weight := range t.bySpot {
		if spot.File != "" && (spot.Role == role || spot.Role == other) {
			byLine[spot.Frame] += weight
			byCall[where.Place{At: spot.Frame, Call: spot.Call}] += weight
		}
	}
	calls := map[pystack.Frame]string{}
	for place, weight := range byCall {
		if weight > 0.51*byLine[place.At] {
			calls[place.At] = place.Call
		}
	}
	for frame, weight := range byLine {
		if share := math.Round(1000*weight/(t.byRole[role]+t.byRole[other])) / 10; share >= leastShare {
			lines = append(lines, Line{Frame: frame, Call: calls[frame], Percent: share, Thread: role})
		}
	}
	slices.SortFunc(lines, func(a, b Line) int {
		return cmp.Or(cmp.Compare(b.Percent, a.Percent), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Function, b.Function))
	})
	return lines[:min(len(lines), mostLines)]
}
