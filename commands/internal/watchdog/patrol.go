package watchdog

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/job"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/ranks"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// A standstill is told once a main thread has been seen at one place a hundred times, as gpu record
	// asks of a hang. After ten, a loop that spent a tenth of its time at another line was told as one.
	worthTelling = 25 * time.Second
	peeksInDoubt = 4 // a second
	// Finding the jobs reads all of the machine's processes, so it gets one part in so many of a core.
	censusShare      = 300
	longestCensusGap = 10 * time.Second
)

// Standstill is a time in which the job on a card has made no progress, and that still lasts.
type Standstill struct {
	Seconds float64       `json:"duration_s"` // of those that were watched
	Hung    bool          `json:"hung"`
	Groups  []where.Group `json:"groups"` // none where the cards alone show it
	Text    string        `json:"text"`
}

// Sight is what a patrol knows of the jobs on the cards.
type Sight struct {
	Ranks map[int]smi.Optional[int] // by PID
	// Standstills has the index of each card with a job whose progress we may read, and nil unless that stands still.
	Standstills map[int]*Standstill
}

// Patrol gives each job on the cards the watch that gpu record would give it, for the live screens.
type Patrol struct {
	host     ledger.Host
	patience time.Duration

	listed    map[int]occupants // by index, as last known, with all that are in sight as one job
	cardsOf   map[int][]int     // by PID, at the last census
	censusDue time.Time
	ranks     map[int]smi.Optional[int]
	jobs      map[string]*patrolled // by their PIDs on the cards
}

// patrolled is a job whose progress we may read.
type patrolled struct {
	gpus []int
	// Both are nil for a job that could not be seen to wait.
	dog   *Dog
	watch *ranks.Watch
}

// NewPatrol returns a patrol for ticks of a second, which must be closed.
func NewPatrol(host ledger.Host) *Patrol {
	return &Patrol{host: host, patience: Patience, listed: map[int]occupants{}, cardsOf: map[int][]int{}}
}

// Close lets go of the jobs' processes.
func (p *Patrol) Close() {
	for _, j := range p.jobs {
		j.close()
	}
}

func (j *patrolled) close() {
	if j.watch != nil {
		j.watch.End(ranks.Ending{})
	}
}

// Take follows the jobs through a tick that has samples. Later ticks do not change what it returns.
func (p *Patrol) Take(tick smi.Tick, resolver hostcause.Resolver) Sight {
	for gpu, listed := range tick.Processes {
		var on occupants
		for _, l := range listed {
			if process, standing := resolver.Resolve(gpu, l.PID); standing == ledger.Local {
				on.job = append(on.job, l)
				on.pids = append(on.pids, process.PID)
			}
		}
		p.listed[gpu] = on
	}
	if cardsOf, began := ownCards(p.listed), time.Now(); !reflect.DeepEqual(cardsOf, p.cardsOf) && began.After(p.censusDue) {
		p.takeCensus(cardsOf)
		p.censusDue = began.Add(min(censusShare*time.Since(began), longestCensusGap))
	}
	sight := Sight{Ranks: p.ranks, Standstills: map[int]*Standstill{}}
	for _, key := range slices.Sorted(maps.Keys(p.jobs)) {
		standstill := p.jobs[key].take(tick, resolver, p.patience)
		for _, gpu := range p.jobs[key].gpus {
			if sight.Standstills[gpu] == nil {
				sight.Standstills[gpu] = standstill
			}
		}
	}
	return sight
}

// takeCensus finds the jobs and their ranks. A job keeps its watch while the same processes are on the cards.
func (p *Patrol) takeCensus(cardsOf map[int][]int) {
	machine, err := where.ReadMachine(p.host, cardsOf)
	if err != nil {
		return // the cards still show what they can
	}
	before := p.jobs
	p.cardsOf = cardsOf
	p.ranks = map[int]smi.Optional[int]{}
	p.jobs = map[string]*patrolled{}
	for _, pids := range machine.Jobs(slices.Sorted(maps.Keys(cardsOf))) {
		j := &patrolled{}
		var holders []int
		mains := 0
		for _, m := range where.Members(machine.Processes(pids)) {
			p.ranks[m.PID] = m.Rank
			j.gpus = append(j.gpus, m.GPUs...)
			if len(m.GPUs) > 0 {
				holders = append(holders, m.PID)
			}
			if m.Role == where.Main {
				mains++
			}
		}
		processes := p.readable(pids)
		if len(processes) == 0 {
			continue
		}
		key := fmt.Sprint(holders)
		p.jobs[key] = j
		switch known := before[key]; {
		case known != nil && known.watch != nil:
			j.dog, j.watch = known.dog, known.watch
			delete(before, key)
		case mains > 1 || slices.ContainsFunc(j.gpus, func(gpu int) bool { return isSubset(p.listed[gpu].pids, holders) }):
			tree := job.NewTree(p.host)
			j.watch = ranks.NewOnlooker(tree, processes, p.patience)
			j.dog = New(tree, time.Second, p.patience, false)
		}
	}
	for _, j := range before {
		j.close()
	}
}

func isSubset(some, all []int) bool {
	return !slices.ContainsFunc(some, func(pid int) bool { return !slices.Contains(all, pid) })
}

// readable leaves out the processes of another user and of a simulated host, whose output we cannot see.
func (p *Patrol) readable(pids []int) (processes []procinfo.Process) {
	system, isReal := p.host.(procinfo.System)
	if !isReal {
		return nil
	}
	for _, pid := range pids {
		process, err := system.Lookup(pid)
		if _, known := system.Traffic(process); err == nil && known {
			processes = append(processes, process)
		}
	}
	return processes
}

// take returns a standstill only for a job that waits: for a peer, or for a card that is flat out and
// that nobody else is on. A notebook or a server that rests makes no progress either, and is merely idle.
func (j *patrolled) take(tick smi.Tick, resolver hostcause.Resolver, patience time.Duration) *Standstill {
	if j.watch == nil {
		return nil
	}
	tick.Samples = slices.Clone(tick.Samples) // since they get this job's memory
	j.dog.Take(&tick, resolver)
	cards := j.dog.Evidence()
	j.watch.Tell(cards)

	spins := slices.ContainsFunc(cards.FlatOut, func(gpu int) bool { return !j.dog.on[gpu].hasNeighbour() })
	if cards.StillFor < ranks.Suspicion {
		return nil
	}
	// Each peek comes at a random moment, so as not to keep time with a loop of the job.
	peek := func() { time.AfterFunc(rand.N(time.Second), j.watch.Peek) }
	stillFor := j.watch.StillFor().Truncate(time.Second)
	if stillFor < min(worthTelling, patience) {
		for range peeksInDoubt {
			peek()
		}
		return nil
	}
	peek()
	groups := j.watch.LogStandstill()
	account := j.dog.Account(groups)
	if account == "" || !spins && !where.WaitsForPeer(groups) {
		return nil
	}
	return &Standstill{
		Seconds: stillFor.Seconds(),
		Hung:    stillFor >= patience,
		Groups:  append([]where.Group{}, groups...),
		Text:    "No progress in " + words.Duration(stillFor.Seconds()) + ": " + account + ".",
	}
}
