package where

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
)

const (
	// looks is enough that ranks which spend most of each step at one line are seldom all there each time.
	looks = 20
	// meanGap spreads them over a second. Each gap is random, so as not to keep time with the job's steps.
	meanGap = 50 * time.Millisecond
)

// errNoCode is for an interpreter that is starting or ending, or that waits in its host program.
var errNoCode = errors.New("it is in no Python code")

// Sighting is where a process was over several looks.
type Sighting struct {
	// Stack is from the place where it was most often. It is empty if there is an Err.
	Stack pystack.Stack
	// Still means that it was there at every look.
	Still bool
	Err   error
}

// Source gives a process's stacks: a [pystack.Process], or the demo's.
type Source interface {
	Threads() ([]pystack.Thread, error)
	Close()
}

// Look watches the processes for about a second, all at once, and returns their sightings in order.
func Look(ctx context.Context, sources []Source) []Sighting {
	sightings := make([]Sighting, len(sources))
	var wait sync.WaitGroup
	for i, source := range sources {
		wait.Go(func() { sightings[i] = watch(ctx, source) })
	}
	wait.Wait()
	return sightings
}

func watch(ctx context.Context, source Source) Sighting {
	stacks := make([]pystack.Stack, looks)
	reason := errNoCode
	for i := range stacks {
		if i > 0 && !pause.For(ctx, rand.N(2*meanGap)) {
			return Sighting{Err: ctx.Err()}
		}
		threads, err := source.Threads()
		switch {
		case errors.Is(err, pystack.ErrTorn), len(threads) > 0 && threads[0].Torn:
			reason = pystack.ErrTorn
		case err != nil:
			return Sighting{Err: err}
		case len(threads) > 0:
			stacks[i] = Trim(threads[Leading(threads)].Stack)
		}
	}
	sighting := Settle(stacks)
	if len(sighting.Stack) == 0 {
		sighting.Err = reason
	}
	return sighting
}

// Settle sums up the looks at one process. An empty stack is a look that failed.
func Settle(stacks []pystack.Stack) (s Sighting) {
	var (
		places []pystack.Stack
		counts []int
	)
	for _, stack := range stacks {
		at := slices.IndexFunc(places, func(place pystack.Stack) bool { return samePlace(place, stack) })
		switch {
		case at >= 0:
			counts[at]++
		case len(stack) > 0:
			places = append(places, stack)
			counts = append(counts, 1)
		}
	}
	if len(places) == 0 {
		return s
	}
	most := slices.Max(counts)
	return Sighting{Stack: places[slices.Index(counts, most)], Still: most == len(stacks) && most > 1}
}
