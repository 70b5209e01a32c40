package ranks

import (
	"slices"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
)

func TestARankWentFirstOnlyIfTheOthersFollowed(t *testing.T) {
	const nobody, lives = -1, 1000
	type end struct{ status, milliseconds int }
	for name, c := range map[string]struct {
		ends      []end
		worldSize int
		first     int
	}{
		"the launcher ends the others":       {ends: []end{{143, 90}, {1, 0}, {143, 95}}, first: 1},
		"they reach us in the wrong order":   {ends: []end{{143, 0}, {137, 1}}, first: 1},
		"a peer fails on losing one killed":  {ends: []end{{1, 40}, {137, 0}}, first: 1},
		"one has finished, and one lives on": {ends: []end{{0, 0}, {lives, 0}, {137, 5000}}, first: 2},
		"one is killed on this of two hosts": {ends: []end{{143, 90}, {137, 0}}, worldSize: 4, first: 1},

		"all meet the same error":              {ends: []end{{1, 0}, {1, 60}}, first: nobody},
		"one has run out of inputs":            {ends: []end{{1, 300}, {0, 0}}, first: nobody},
		"all are killed":                       {ends: []end{{137, 0}, {137, 3}}, first: nobody},
		"one outlasts SIGTERM, and is killed":  {ends: []end{{143, 0}, {137, 30000}}, first: nobody},
		"one may have lost another host's":     {ends: []end{{143, 90}, {1, 0}}, worldSize: 4, first: nobody},
		"a lone process is before nobody else": {ends: []end{{1, 0}}, first: nobody},
	} {
		var w Watch
		for _, e := range c.ends {
			p := &process{launch: where.Launch{WorldSize: c.worldSize}}
			if e.status != lives {
				p.exit = &exit{at: time.UnixMilli(int64(e.milliseconds)), isExact: true, status: e.status}
			}
			w.attempt.ranks = append(w.attempt.ranks, p)
		}
		if got := slices.Index(w.attempt.ranks, w.firstToFail()); got != c.first {
			t.Errorf("%s: rank %d went first, want %d", name, got, c.first)
		}
	}
}

func TestADeepStackKeepsItsPlaceInTheLog(t *testing.T) {
	const library = "/venv/lib/python3.13/site-packages/"
	stack := pystack.Stack{{File: library + "torch/distributed/distributed_c10d.py", Function: "all_reduce"}}
	for line := range 200 {
		stack = append(stack, pystack.Frame{File: library + "trainer/loop.py", Line: line, Function: "_step"})
	}
	stack = append(stack, pystack.Frame{File: "train.py", Line: 142, Function: "main"})
	if short := shorten(stack); len(short) > 48 || where.PlaceOf(short) != where.PlaceOf(stack) {
		t.Errorf("%d frames, at %v", len(short), where.PlaceOf(short))
	}
}
