package ledger

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// resolver turns the PIDs that the driver lists into local processes. It is safe for concurrent use.
type resolver struct {
	host Host
	self procinfo.Self
	// hostPIDs means that we are in a container, and the driver lists the PIDs of its host.
	hostPIDs  bool
	noThreads bool // the driver lists no thread ids
	minors    func() (map[int]int, error)
}

// newResolver returns a resolver for these cards. It asks which device file is which card once,
// when it first needs to know.
func newResolver(ctx context.Context, client *smi.Client, host Host, cards []smi.Card) *resolver {
	self := host.Self()
	return &resolver{
		host:      host,
		self:      self,
		hostPIDs:  self.Contained && !slices.ContainsFunc(cards, translatesPIDs),
		noThreads: slices.ContainsFunc(cards, listsNoThreads),
		minors:    sync.OnceValues(func() (map[int]int, error) { return client.Minors(ctx, cards) }),
	}
}

// resolution is the whole answer about a listed id.
type resolution struct {
	process  procinfo.Process
	standing Standing
	// unconfirmed means that it stands on the driver's word, since its open files are closed to us.
	unconfirmed bool
}

// resolve says what an id that the driver lists on a card is. Only a [Local] one has a process,
// whose PID differs from the id if the driver listed one of its threads.
//
// The id may be a dead holder's that a stranger has been given since, or one of another PID
// namespace. So wherever we can check, it is believed only if the process has that card open.
func (r *resolver) resolve(gpu, id int) resolution {
	p, err := r.host.ProcessOf(id)
	switch {
	case errors.Is(err, procinfo.ErrHidden):
		return resolution{standing: Hidden}
	case err != nil && r.hostPIDs:
		return resolution{standing: Foreign}
	case err != nil:
		return resolution{standing: Exited}
	case !r.self.DeviceNodes, p.Exited() && !r.hostPIDs:
		return resolution{process: p, standing: Local}
	}

	holds, err := r.holdsCard(p, gpu)
	closed := errors.Is(err, procinfo.ErrHidden)
	stuckExiting := errors.Is(err, procinfo.ErrGone) && p.State == procinfo.Blocked
	switch {
	case r.noThreads && p.PID != id && r.hasOlderHolder(gpu, p):
		return resolution{standing: Exited} // a stranger's thread has been given the id
	case holds, stuckExiting && !r.hostPIDs:
		return resolution{process: p, standing: Local}
	case closed && r.self.Contained:
		return resolution{standing: Hidden}
	case closed:
		return resolution{process: p, standing: Local, unconfirmed: true}
	case r.hostPIDs, r.self.Contained && !r.hasOlderHolder(gpu, p):
		return resolution{standing: Foreign}
	}
	return resolution{standing: Exited}
}

// holdsCard reports whether the process has the card open. If the driver does not say which
// file is the card's, any card has to do.
func (r *resolver) holdsCard(p procinfo.Process, gpu int) (bool, error) {
	hasCard := func(held procinfo.Devices) bool {
		if len(held.Minors) == 0 {
			return false
		}
		minors, _ := r.minors()
		minor, known := minors[gpu]
		return !known || slices.Contains(held.Minors, minor)
	}
	held, err := r.host.DevicesUntil(p, hasCard)
	return hasCard(held), err
}

// hasOlderHolder looks for the worker that would keep a dead process listed until a stranger got
// its PID. Without one, the PID must be the host's after all, as it can be in a sandbox.
func (r *resolver) hasOlderHolder(gpu int, stranger procinfo.Process) bool {
	all, _ := procinfo.All(r.host)
	return slices.ContainsFunc(all, func(p procinfo.Process) bool {
		if p.Start > stranger.Start || !r.host.Origin(p).Forked {
			return false
		}
		holds, _ := r.holdsCard(p, gpu)
		return holds
	})
}
