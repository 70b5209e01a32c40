package ledger

import (
	"context"
	"maps"
	"time"

	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// lookPatience is the most that new processes may delay a tick. It is half the shortest interval,
	// and many times what an ordinary process takes.
	lookPatience = 50 * time.Millisecond
	// looksAtOnce lets the others go on beside a look that is stuck, and leaves cores for the job.
	looksAtOnce = 4
)

// Lookout resolves listed ids in the background, for a caller that has ticks to keep up with.
// Resolving means a look at the process's open files, of which there can be very many.
type Lookout struct {
	resolve func(gpu, id int) resolution
	looks   map[lookKey]*look
	turns   chan struct{}
}

type lookKey struct{ gpu, id int }

type look struct {
	resolution
	done chan struct{} // closed once that is set
}

// NewLookout returns a lookout for the processes of these cards.
func NewLookout(ctx context.Context, client *smi.Client, host Host, cards []smi.Card) *Lookout {
	return &Lookout{resolve: newResolver(ctx, client, host, cards).resolve, turns: make(chan struct{}, looksAtOnce)}
}

// Known takes a tick's processes, and returns those of the cards on which all have been resolved.
// The other cards are left out, as are those whose list is not known.
func (l *Lookout) Known(processes map[int][]smi.Process) map[int][]smi.Process {
	l.await(l.follow(processes))
	known := maps.Clone(processes)
	for key, look := range l.looks {
		select {
		case <-look.done:
		default:
			delete(known, key.gpu)
		}
	}
	return known
}

// Resolve answers at once, for an id that the last call of [Lookout.Known] returned.
func (l *Lookout) Resolve(gpu, id int) (procinfo.Process, Standing) {
	found := l.looks[lookKey{gpu, id}]
	return found.process, found.standing
}

// follow starts a look at each id that is new, and returns those looks.
func (l *Lookout) follow(processes map[int][]smi.Process) (started []*look) {
	looks := make(map[lookKey]*look, len(l.looks))
	for gpu, listed := range processes {
		for _, p := range listed {
			key := lookKey{gpu, p.PID}
			looks[key] = l.looks[key]
			if looks[key] == nil {
				looks[key] = l.start(key)
				started = append(started, looks[key])
			}
		}
	}
	l.looks = looks // an id that has left the cards may come back as another process
	return started
}

func (l *Lookout) start(key lookKey) *look {
	found := &look{done: make(chan struct{})}
	go func() {
		l.turns <- struct{}{}
		found.resolution = l.resolve(key.gpu, key.id)
		<-l.turns
		close(found.done)
	}()
	return found
}

func (l *Lookout) await(looks []*look) {
	deadline := time.After(lookPatience)
	for _, look := range looks {
		select {
		case <-look.done:
		case <-deadline:
			return
		}
	}
}
