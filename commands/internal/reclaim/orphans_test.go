package reclaim

import (
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
)

// The PIDs of the scenes below. The stray is a fork of a process that has exited.
const (
	livingJob = 110
	deadJob   = 120
	stray     = 130
)

// scene is a machine with two cards, of which the second has a living job that has both open.
type scene struct {
	*machine
	job, stray *process
}

func newScene() scene {
	m := newMachine()
	m.cards = []card{{minor: 0}, {minor: 1}}
	m.chosen = []int{0}
	job := m.start(livingJob, 1, "serve")
	m.open(job, 0)
	m.allocate(job, 1)
	parent := m.start(deadJob, 1, "train")
	m.allocate(parent, 0)
	worker := m.fork(stray, parent)
	m.remove(deadJob)
	return scene{machine: m, job: job, stray: worker}
}

// These change one fact of a scene each.
func (s scene) deadIsListed()  { s.listsDead = true }
func (s scene) underAScript()  { s.stray.origin.Group = s.start(105, 1, "sh").PID }
func (s scene) inDeadSession() { s.stray.origin.Session = deadJob }
func (s scene) isALoader()     { s.stray.Name = "pt_data_worker" }
func (s scene) isAtWork()      { s.stray.busy = true }
func (s scene) forkOfTheJob()  { s.stray.origin.Image = s.job.origin.Image }
func (s scene) withSibling()   { s.fork(stray+1, s.stray).Parent = 1 }
func (s scene) withChild()     { s.fork(stray+1, s.stray) }
func (s scene) childIsAtWork() { s.fork(stray+1, s.stray).busy = true }
func (s scene) openedItself()  { s.open(s.stray, 0) }
func (s scene) hasExeced()     { s.stray.origin.Forked = false }
func (s scene) initIsAJob()    { s.allocate(s.processes[1], 1) }

func (s scene) calledSetsid() {
	s.stray.origin.Group = stray
	s.stray.origin.Session = stray
}

func (s scene) waitsForAProgram() { s.start(stray+1, stray, "rsync").busy = true }
func (s scene) launchedAJob()     { s.allocate(s.start(stray+1, stray, "rank"), 1) }

// unlistedProgramRuns makes it a fork of a program that has only the other card open.
func (s scene) unlistedProgramRuns() {
	program := s.start(150, 1, "train")
	program.origin.Image = s.stray.origin.Image
	s.open(program, 1)
}

func (s scene) parentIsAlive() {
	s.start(125, 1, "train").origin.Image = s.stray.origin.Image
	s.processes[125].Start = 0
	s.stray.Parent = 125
}

func (s scene) adoptedBySystemd() {
	s.start(50, 1, "systemd").Start = 0
	s.stray.Parent = 50
}

// withRival adds a fork of another program, which the dead job may have left just as well.
func (s scene) withRival() {
	rival := s.fork(stray+1, s.stray)
	rival.Parent = 1
	rival.origin.Image++
}

func (s scene) rivalIsClosed() { s.processes[stray+1].closed = true }

// besideACrash gives the memory to the two workers of another dead job.
func (s scene) besideACrash() {
	s.memory = s.memory[:1]
	parent := s.start(140, 1, "crashed")
	s.allocate(parent, 0)
	s.fork(141, parent)
	s.fork(142, parent)
	s.remove(140)
}

func (s scene) jobsCardIsLost() {
	s.open(s.stray, 1)
	s.job.minors = []int{1}
	s.cards[1].lost = true
}

func TestOrphanOrHealthy(t *testing.T) {
	type facts = []func(scene)
	for name, c := range map[string]struct {
		facts facts
		want  ledger.Status
	}{
		"a lone fork, which may be a daemon": {facts{}, ledger.Doubtful},
		"a daemon with workers":              {facts{scene.withChild}, ledger.Doubtful},
		"a daemon beside a crash":            {facts{scene.besideACrash}, ledger.Doubtful},
		"a daemon beside a listed crash":     {facts{scene.besideACrash, scene.deadIsListed}, ledger.Doubtful},
		"a session's leader":                 {facts{scene.calledSetsid, scene.deadIsListed}, ledger.Doubtful},

		"a loader":                        {facts{scene.isALoader}, ledger.Orphan},
		"a loader that spins":             {facts{scene.isALoader, scene.isAtWork, scene.underAScript}, ledger.Orphan},
		"a loader that systemd adopted":   {facts{scene.isALoader, scene.adoptedBySystemd}, ledger.Orphan},
		"one that a listed PID 1 adopted": {facts{scene.isALoader, scene.initIsAJob}, ledger.Orphan},
		"a loader whose parent lives":     {facts{scene.isALoader, scene.parentIsAlive}, ledger.Doubtful},

		"a fork in a dead job's group":      {facts{scene.deadIsListed}, ledger.Orphan},
		"beside a fork of another program":  {facts{scene.deadIsListed, scene.withRival}, ledger.Orphan},
		"that is at work":                   {facts{scene.deadIsListed, scene.isAtWork}, ledger.Doubtful},
		"whose child is at work":            {facts{scene.deadIsListed, scene.childIsAtWork}, ledger.Doubtful},
		"that waits for a program at work":  {facts{scene.deadIsListed, scene.waitsForAProgram}, ledger.Doubtful},
		"that has launched a listed job":    {facts{scene.deadIsListed, scene.launchedAJob}, ledger.Cleared},
		"whose program still runs unlisted": {facts{scene.deadIsListed, scene.unlistedProgramRuns}, ledger.Doubtful},
		"that has a lost card open":         {facts{scene.deadIsListed, scene.jobsCardIsLost}, ledger.Doubtful},
		"that is a fork of a living job":    {facts{scene.deadIsListed, scene.forkOfTheJob}, ledger.Doubtful},

		"the only heir":                   {facts{scene.deadIsListed, scene.underAScript}, ledger.Orphan},
		"one of two possible heirs":       {facts{scene.deadIsListed, scene.underAScript, scene.withRival}, ledger.Doubtful},
		"of which one is closed to us":    {facts{scene.deadIsListed, scene.underAScript, scene.withRival, scene.rivalIsClosed}, ledger.Doubtful},
		"a program that is the only heir": {facts{scene.deadIsListed, scene.hasExeced}, ledger.Orphan},
		"a program beside a fork":         {facts{scene.deadIsListed, scene.withRival, scene.hasExeced}, ledger.Doubtful},

		"workers that share an open file": {facts{scene.withSibling}, ledger.Orphan},
		"ranks that opened their own":     {facts{scene.withSibling, scene.openedItself}, ledger.Doubtful},
		"ranks at work":                   {facts{scene.withSibling, scene.isAtWork}, ledger.Doubtful},
		"ranks of a script that lives":    {facts{scene.underAScript, scene.withSibling}, ledger.Doubtful},
		"a pair of daemons":               {facts{scene.inDeadSession, scene.withSibling}, ledger.Doubtful},
		"helpers beside a listed crash":   {facts{scene.withSibling, scene.besideACrash, scene.deadIsListed}, ledger.Doubtful},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			for _, apply := range c.facts {
				apply(s)
			}
			if got := s.survey(t).Suspects[0]; got.PID != stray || got.Status != c.want {
				t.Errorf("process %d is %s (%s), want %s", got.PID, got.Status, got.Reason, c.want)
			}
		})
	}
}

func TestWhatEndingOrphansCountsAsSuccess(t *testing.T) {
	for name, c := range map[string]struct {
		prepare            func(scene)
		signals, shortfall string
	}{
		"beside a running job":     {func(s scene) { s.allocate(s.job, 0) }, "15>130", ""},
		"beside other leftovers":   {func(s scene) { s.cards[0].leftover = 9000; s.open(s.start(200, 1, "starting"), 0) }, "15>130", ""},
		"there is none":            {func(s scene) { s.allocate(s.job, 0); s.remove(stray) }, "", ""},
		"it is another user's":     {func(s scene) { s.stray.UID = other }, "", ""},
		"it is only doubtful":      {scene.isAtWork, "", "process 130 is doubtful"},
		"another keeps the memory": {func(s scene) { s.memory[1].heirs = append(s.memory[1].heirs, s.job) }, "15>130", "has not come back"},
		"only other memory returns": {func(s scene) {
			s.memory[1].heirs = append(s.memory[1].heirs, s.job)
			s.cards[0].leftover = 9000
			s.atReading(2, func() { s.cards[0].leftover = 0 })
		}, "15>130", "has not come back"},
		"the card cannot be read": {func(s scene) { s.remove(stray); s.cards[0].listFails = true }, "", "cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			s.deadIsListed()
			c.prepare(s)
			s.kill(t, Scope{Orphans: true}, hasty).wantShortfall(t, c.shortfall)
			s.wantSignals(t, c.signals)
		})
	}
}

func TestOrphansThatOnlyRootCouldSee(t *testing.T) {
	for shortfall, scope := range map[string]Scope{"": {Orphans: true}, "closed to you": {Orphans: true, AllUsers: true}} {
		m := newMachine()
		m.cards[0].leftover = 9000
		m.kill(t, scope, hasty).wantShortfall(t, shortfall)
	}
}

func TestRankUnderALauncherThatADeadJobStarted(t *testing.T) {
	s := newScene()
	s.deadIsListed()
	s.start(140, 1, "torchrun").origin.Group = deadJob
	rank := s.start(141, 140, "rank")
	rank.origin.Group = deadJob
	s.open(rank, 0)
	s.kill(t, Scope{Orphans: true}, hasty).want(t, rank.PID, Skipped, "still starting")
	s.wantSignals(t, "15>130")
}

func TestNamingADeadPIDEndsItsWorkers(t *testing.T) {
	for name, prepare := range map[string]func(scene){
		"that is no longer listed": scene.isALoader,
		"that led no process group": func(s scene) {
			s.deadIsListed()
			s.stray.origin.Group = 105
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			prepare(s)
			s.kill(t, Scope{PIDs: []int{deadJob}}, hasty).wantShortfall(t, "")
			s.wantSignals(t, "15>130")
		})
	}
}

func TestNamedPIDThatIsNotOnTheCard(t *testing.T) {
	const bystander, thread, gone = 30, 21, 40
	for name, c := range map[string]struct {
		pid, leftover int
		shortfall     string
	}{
		"it has gone":                   {pid: gone},
		"it may have left memory":       {pid: gone, leftover: 9000, shortfall: "may have left"},
		"it lives, and holds nothing":   {pid: bystander, leftover: 9000},
		"it is a thread of the job too": {pid: thread, shortfall: "its process is 20"},
	} {
		t.Run(name, func(t *testing.T) {
			m, _ := supervised("torchrun")
			m.start(bystander, 1, "vim")
			m.threads[thread] = 20
			m.cards[0].leftover = c.leftover
			m.kill(t, Scope{PIDs: []int{c.pid}}, hasty).wantShortfall(t, c.shortfall)
			m.wantSignals(t, "")
		})
	}
}

func TestEpilogAndDoubtfulHolders(t *testing.T) {
	for name, c := range map[string]struct {
		cgroup       string
		minors       []int
		jobElsewhere bool
		isFork       bool
		want         Outcome
	}{
		"in the ended job's cgroup":      {cgroup: "42", minors: []int{0, 1}, jobElsewhere: true, want: Terminated},
		"on the job's card alone":        {minors: []int{0}, want: Terminated},
		"perhaps bound for another":      {minors: []int{0, 1}, want: Skipped},
		"perhaps another job's helper":   {minors: []int{0}, jobElsewhere: true, want: Skipped},
		"a fork with every card open":    {minors: []int{0, 1}, isFork: true, want: Terminated},
		"a fork that may serve that job": {minors: []int{0, 1}, isFork: true, jobElsewhere: true, want: Skipped},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine()
			m.cards = []card{{minor: 0, leftover: 9000}, {minor: 1}}
			m.chosen = []int{0}
			holder := m.start(10, 1, "train")
			holder.job = c.cgroup
			holder.minors = c.minors
			holder.origin.Forked = c.isFork
			if c.jobElsewhere {
				m.allocate(m.start(20, 1, "serve"), 1)
			}
			m.kill(t, Scope{AfterJob: "42"}, hasty).want(t, 10, c.want, "")
		})
	}
}

func TestAThreadThatGotADeadHoldersPID(t *testing.T) {
	s := newScene()
	s.driver = "580.65.06"
	s.deadIsListed()
	s.job.Start = 1 << 30
	s.threads[deadJob] = livingJob
	s.kill(t, Scope{}, hasty).wantShortfall(t, "not free")
	s.wantSignals(t, "")
}
