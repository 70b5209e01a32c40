package reclaim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
)

// generator builds a random machine, and knows the truth about each of its processes.
type generator struct {
	*machine
	random   *rand.Rand
	lastPID  int
	hostPIDs bool // a container whose driver lists the host's PIDs

	// jobCards has, for each working job and each of its workers, the card that it works on.
	jobCards map[*process]int
	// leaders has the job, living or dead, that each worker goes with.
	leaders map[*process]*process
	orphans map[*process]int
}

func generate(seed uint64) *generator {
	g := &generator{
		machine:  newMachine(),
		random:   rand.New(rand.NewPCG(seed, 0)),
		lastPID:  100,
		jobCards: map[*process]int{},
		leaders:  map[*process]*process{},
		orphans:  map[*process]int{},
	}
	g.self.UID = 0
	g.self.Contained = g.oneIn(3)
	g.listsDead = g.oneIn(2)
	if g.oneIn(2) {
		g.driver = "525.147.05"
		g.hostPIDs = g.self.Contained
	}
	g.addCards()
	kinds := []func(gpu int){g.addJob, g.addJob, g.addLauncher, g.addStartingJob, g.addCrash, g.addCrash, g.addSparedHolder, g.addBackgroundForks}
	for range 1 + g.random.IntN(5) {
		kinds[g.random.IntN(len(kinds))](g.anyCard())
	}
	return g
}

func (g *generator) oneIn(n int) bool { return g.random.IntN(n) == 0 }
func (g *generator) anyCard() int     { return g.random.IntN(len(g.cards)) }

func (g *generator) newPID() int {
	g.lastPID++
	return g.lastPID
}

// addCards always leaves the first card in working order.
func (g *generator) addCards() {
	g.cards = nil
	for gpu, minor := range g.random.Perm(2 + g.random.IntN(3)) {
		c := card{minor: minor}
		if gpu > 0 {
			fault := g.random.IntN(12)
			c.lost = fault == 0
			c.listFails = fault == 1
			c.unseen = fault == 2
		}
		g.cards = append(g.cards, c)
		if gpu == 0 || !c.unseen && g.oneIn(2) {
			g.chosen = append(g.chosen, gpu)
		}
	}
}

func (g *generator) program(parent int, name string) *process {
	p := g.start(g.newPID(), parent, name)
	if g.oneIn(4) {
		p.UID = other
	}
	if g.oneIn(2) {
		p.origin.Session = p.PID
	}
	return p
}

// work puts a process on a card, under whichever id this driver would list.
func (g *generator) work(p *process, gpu int) {
	if g.oneIn(3) {
		g.open(p, g.anyCard()) // CUDA opens every visible card
	}
	a := g.allocate(p, gpu)
	switch {
	case g.hostPIDs && g.oneIn(2):
		a.listedAs = g.program(1, "namesake").PID
	case g.hostPIDs:
		a.listedAs = 50000 + p.PID
	case g.oneIn(4):
		a.listedAs = g.newPID()
		g.threads[a.listedAs] = p.PID
	}
}

func (g *generator) workWithWorkers(job *process, gpu int) {
	g.work(job, gpu)
	g.jobCards[job] = gpu
	for range g.random.IntN(3) {
		worker := g.fork(g.newPID(), job)
		g.jobCards[worker] = gpu
		g.leaders[worker] = job
	}
}

func (g *generator) addJob(gpu int) {
	job := g.program(1, "train")
	if g.oneIn(3) { // a server that has made itself a daemon, which only the driver's list tells from an orphan
		job.origin.Forked = true
		job.origin.Group = g.newPID()
		job.origin.Session = job.origin.Group
	}
	g.workWithWorkers(job, gpu)
	if g.oneIn(2) {
		g.addDaemonisedHelper(job)
	}
}

func (g *generator) addDaemonisedHelper(job *process) {
	helper := g.fork(g.newPID(), job)
	helper.Parent = 1
	if g.oneIn(2) { // fork, setsid and fork again
		helper.origin.Group = g.newPID()
		helper.origin.Session = helper.origin.Group
	}
	if g.oneIn(3) {
		helper.Name = "helper"
		helper.origin.Image = g.random.Uint64()
		helper.origin.Forked = g.oneIn(2) // it forked again after the exec
	}
}

// addLauncher starts ranks, of which the last has its card open but is not yet listed.
func (g *generator) addLauncher(gpu int) {
	launcher := g.program(1, "torchrun")
	newRank := func() *process {
		if g.oneIn(2) {
			return g.fork(g.newPID(), launcher)
		}
		return g.program(launcher.PID, "rank")
	}
	for range g.random.IntN(3) {
		g.workWithWorkers(newRank(), g.anyCard())
	}
	g.open(newRank(), gpu)
}

func (g *generator) addStartingJob(gpu int) {
	job := g.program(1, "train")
	if g.oneIn(2) { // under nohup, from a script that has ended
		job.origin.Group = g.newPID()
	}
	g.open(job, gpu)
	g.fork(g.newPID(), job)
}

// addBackgroundForks starts a daemon, or ranks that are not yet listed, from a program that then exits.
func (g *generator) addBackgroundForks(gpu int) {
	starter := g.program(1, "serve")
	for range 1 + g.random.IntN(3) {
		g.open(g.fork(g.newPID(), starter), gpu)
	}
	g.remove(starter.PID)
}

func (g *generator) addCrash(gpu int) {
	job := g.program(1, "train")
	areLoaders := g.oneIn(2)
	reused := g.oneIn(2)
	if reused { // the kernel reuses no PID that still names a process group
		job.origin.Group = g.newPID()
		job.origin.Session = 1
	}
	g.work(job, gpu)
	for range 1 + g.random.IntN(3) {
		worker := g.fork(g.newPID(), job)
		if areLoaders {
			worker.Name = "pt_data_worker"
		}
		g.orphans[worker] = gpu
		g.leaders[worker] = job
	}
	g.remove(job.PID)
	if !reused {
		return
	}
	stranger := g.start(job.PID, 1, "stranger")
	stranger.Start = 1 << 30
	if elsewhere := g.anyCard(); elsewhere != gpu && !g.hostPIDs {
		g.allocate(stranger, elsewhere)
		g.jobCards[stranger] = elsewhere
	}
}

const desktopMebibytes = 100

func (g *generator) addSparedHolder(gpu int) {
	g.work(g.program(1, "Xorg"), gpu)
	g.memory[len(g.memory)-1].mebibytes = []int{desktopMebibytes, 60000}[g.random.IntN(2)]
}

func (g *generator) scope() Scope {
	scope := Scope{Me: me, Orphans: g.oneIn(2), AllUsers: g.oneIn(3)}
	if g.oneIn(4) && len(g.memory) > 0 {
		scope.PIDs = []int{g.memory[g.random.IntN(len(g.memory))].owner.PID}
	}
	return scope
}

// mayBeEnded is the truth, from what the generator did and not from what can be seen.
func (g *generator) mayBeEnded(p *process, scope Scope) bool {
	if p.UID != me && !scope.AllUsers {
		return false
	}
	if len(scope.PIDs) > 0 {
		leader := g.leaders[p]
		named := scope.PIDs[0]
		return p.PID == named && len(p.minors) > 0 || leader != nil && leader.PID == named
	}
	_, isOrphan := g.orphans[p]
	gpu, isJob := g.jobCards[p]
	if scope.Orphans {
		return isOrphan
	}
	return isJob && slices.Contains(g.chosen, gpu)
}

// mustBeEnded is true of an orphan that is in scope and in plain sight.
func (g *generator) mustBeEnded(p *process, scope Scope) bool {
	hasFaultyCardOpen := slices.ContainsFunc(g.cards, func(c card) bool {
		return !c.isReadable() && slices.Contains(p.minors, c.minor)
	})
	inScope := len(scope.PIDs) == 0 && g.mayBeEnded(p, scope) && slices.Contains(g.chosen, g.orphans[p])
	return inScope && !hasFaultyCardOpen && !g.hostPIDs && g.hasLeftEvidence(p)
}

// hasLeftEvidence is true of a loader, and of a worker whose dead parent is listed and led its group.
func (g *generator) hasLeftEvidence(orphan *process) bool {
	leaderIsListed := g.listsDead && slices.ContainsFunc(g.memory, func(a allocation) bool { return a.listedAs == orphan.origin.Group })
	return orphan.Name == "pt_data_worker" || leaderIsListed
}

// checkCardsAreFree is what success means when no process is named.
func (g *generator) checkCardsAreFree(t *testing.T) {
	for _, gpu := range g.chosen {
		if !g.cards[gpu].isReadable() {
			t.Errorf("success, though GPU %d cannot be read", gpu)
		}
		for _, a := range g.held(gpu) {
			if a.mebibytes != desktopMebibytes {
				t.Errorf("success, though GPU %d still has %d MiB of process %d", gpu, a.mebibytes, a.owner.PID)
			}
		}
	}
}

// checkIsOffTheCards is what success means for a named process. Its memory must be back too,
// wherever the driver's list showed which memory was its own.
func (g *generator) checkIsOffTheCards(t *testing.T, pid int) {
	for _, gpu := range g.chosen {
		for _, a := range g.held(gpu) {
			_, isJob := g.jobCards[a.owner]
			wasShown := isJob && !g.hostPIDs && g.cards[gpu].isReadable()
			if a.owner.PID == pid && (wasShown || g.isAlive(a.owner)) {
				t.Errorf("success, though GPU %d still has the memory of process %d", gpu, pid)
			}
		}
	}
}

func (c card) isReadable() bool { return !c.lost && !c.listFails && !c.unseen }

func TestOnGeneratedMachines(t *testing.T) {
	t.Parallel()
	const machines = 3000
	var successes, orphansEnded int
	for seed := range uint64(machines) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := generate(seed)
			scope := g.scope()
			g.onSignal = func(pid int, _ syscall.Signal) error {
				if p := g.processes[pid]; !g.mayBeEnded(p, scope) {
					t.Errorf("signalled %+v, which is healthy or out of the scope %+v", *p, scope)
				}
				g.remove(pid)
				return nil
			}
			result := g.kill(t, scope, hasty)
			switch {
			case result.Shortfall != "", scope.onlyOrphans():
			case len(scope.PIDs) > 0:
				g.checkIsOffTheCards(t, scope.PIDs[0])
			default:
				successes++
				g.checkCardsAreFree(t)
			}
			for orphan := range g.orphans {
				switch {
				case !g.isAlive(orphan):
					orphansEnded++
				case g.mustBeEnded(orphan, scope):
					t.Errorf("the orphan %+v was left", *orphan)
				}
			}
		})
	}
	if successes < machines/20 || orphansEnded < machines/20 {
		t.Errorf("only %d successes and %d orphans ended, which proves too little", successes, orphansEnded)
	}
}
