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
func (s scene) asRoot()         { s.self.UID = 0 }
func (s scene) inContainer()    { s.self.Contained = true }
func (s scene) deadIsListed()   { s.listsDead = true }
func (s scene) strangerListed() { s.memory[1].listedAs = 77777 }
func (s scene) inJobsGroup()    { s.stray.origin.Group = livingJob }
func (s scene) inDeadSession()  { s.stray.origin.Session = deadJob }
func (s scene) withSibling()    { s.fork(stray+1, s.stray).Parent = 1 }
func (s scene) sameCommand()    { s.job.Name = s.stray.Name }
func (s scene) jobIsYounger()   { s.job.Start = 1 << 30 }
func (s scene) jobIsOthers()    { s.job.UID = other }
func (s scene) jobHasOneCard()  { s.job.minors = []int{1} }
func (s scene) jobIsInSlurm()   { s.job.job = "42" }
func (s scene) forkOfTheJob()   { s.stray.origin.Image = s.job.origin.Image }

func (s scene) withChild() { s.fork(stray+1, s.stray) }
func (s scene) hasExeced() { s.stray.origin.Forked = false }

// besideACrash gives the memory to the two workers of another dead job.
func (s scene) besideACrash() {
	s.memory = s.memory[:1]
	parent := s.start(140, 1, "crashed")
	s.allocate(parent, 0)
	s.fork(141, parent)
	s.fork(142, parent)
	s.remove(140)
}

// besideAFork makes the stray a program that the dead job started, and leaves a worker beside it.
func (s scene) besideAFork() {
	s.withSibling()
	s.hasExeced()
	s.stray.origin.Image++
}

func (s scene) initIsAJob() {
	s.allocate(s.processes[1], 1)
}

func (s scene) calledSetsid() {
	s.stray.origin.Group = stray
	s.stray.origin.Session = stray
}

func (s scene) jobsCardIsLost() {
	s.jobHasOneCard()
	s.cards[1].lost = true
}

func TestOrphanOrHelper(t *testing.T) {
	type facts = []func(scene)
	for name, c := range map[string]struct {
		facts facts
		want  ledger.Status
	}{
		"a worker in its dead parent's group":  {facts{}, ledger.Orphan},
		"a daemon that the job may have run":   {facts{scene.inDeadSession}, ledger.Doubtful},
		"whose session's leader is listed":     {facts{scene.inDeadSession, scene.deadIsListed}, ledger.Orphan},
		"that is older than the job":           {facts{scene.inDeadSession, scene.jobIsYounger}, ledger.Orphan},
		"of another user than the job":         {facts{scene.inDeadSession, scene.jobIsOthers}, ledger.Orphan},
		"in another cgroup than the job":       {facts{scene.inDeadSession, scene.jobIsInSlurm}, ledger.Orphan},
		"with other cards than the job":        {facts{scene.inDeadSession, scene.jobHasOneCard}, ledger.Orphan},
		"that is one of several":               {facts{scene.inDeadSession, scene.withSibling}, ledger.Orphan},
		"a helper in the job's group":          {facts{scene.inJobsGroup}, ledger.Doubtful},
		"the worker of a rank that has died":   {facts{scene.inJobsGroup, scene.sameCommand}, ledger.Orphan},
		"the workers of a script's last step":  {facts{scene.inJobsGroup, scene.withSibling}, ledger.Orphan},
		"the only heir that root can find":     {facts{scene.inJobsGroup, scene.deadIsListed, scene.asRoot}, ledger.Orphan},
		"the only heir that a user can see":    {facts{scene.inJobsGroup, scene.deadIsListed}, ledger.Doubtful},
		"a session's leader":                   {facts{scene.calledSetsid, scene.asRoot}, ledger.Doubtful},
		"a session's leader that must be heir": {facts{scene.calledSetsid, scene.deadIsListed, scene.asRoot}, ledger.Orphan},
		"a fork of the job beside a dead PID":  {facts{scene.forkOfTheJob, scene.calledSetsid, scene.deadIsListed, scene.asRoot}, ledger.Doubtful},
		"a fork of a job whose card is lost":   {facts{scene.forkOfTheJob, scene.jobsCardIsLost}, ledger.Doubtful},
		"a program in a dead job's group":      {facts{scene.hasExeced, scene.deadIsListed}, ledger.Orphan},
		"beside a fork that explains it all":   {facts{scene.besideAFork, scene.deadIsListed}, ledger.Doubtful},
		"helpers beside a listed crash":        {facts{scene.withSibling, scene.besideACrash, scene.deadIsListed}, ledger.Doubtful},
		"a daemon beside a crash":              {facts{scene.inDeadSession, scene.jobIsOthers, scene.besideACrash}, ledger.Doubtful},
		"a daemon with workers":                {facts{scene.inDeadSession, scene.jobIsOthers, scene.withChild}, ledger.Doubtful},
		"a worker that a listed PID 1 adopted": {facts{scene.initIsAJob}, ledger.Orphan},
		"a daemon that a host PID may stand for": {facts{
			scene.inDeadSession, scene.jobHasOneCard, scene.deadIsListed, scene.strangerListed, scene.asRoot, scene.inContainer,
		}, ledger.Doubtful},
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
		"that is no longer listed": func(scene) {},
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
	const launcher, bystander, thread, gone = 10, 30, 21, 40
	for name, c := range map[string]struct {
		pid, leftover int
		shortfall     string
	}{
		"it has gone":                   {pid: gone},
		"it may have left memory":       {pid: gone, leftover: 9000, shortfall: "may have left"},
		"it lives, and holds nothing":   {pid: bystander, leftover: 9000},
		"its child is the job":          {pid: launcher, shortfall: "use --pid 20"},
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
		want         Outcome
	}{
		"in the ended job's cgroup":    {cgroup: "42", minors: []int{0, 1}, jobElsewhere: true, want: Terminated},
		"on the job's card alone":      {minors: []int{0}, want: Terminated},
		"perhaps bound for another":    {minors: []int{0, 1}, want: Skipped},
		"perhaps another job's helper": {minors: []int{0}, jobElsewhere: true, want: Skipped},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine()
			m.cards = []card{{minor: 0, leftover: 9000}, {minor: 1}}
			m.chosen = []int{0}
			holder := m.start(10, 1, "train")
			holder.job = c.cgroup
			holder.minors = c.minors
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
	s.jobIsYounger()
	s.threads[deadJob] = livingJob
	s.kill(t, Scope{}, hasty).wantShortfall(t, "not free")
	s.wantSignals(t, "")
}
