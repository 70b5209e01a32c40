package where

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	waits   = allReduce + "~train.py:142:step"
	barrier = "+torch/distributed/distributed_c10d.py:9:barrier ~train.py:160:save"
	item    = "~train.py:145:step"
	saves   = "+torch/distributed/checkpoint/utils.py:260:all_reduce +torch/distributed/checkpoint/state_dict_saver.py:9:save ~a.py:7:main"
	writes  = "+torch/distributed/checkpoint/filesystem.py:9:create_stream "
	fetches = "@socket.py:720:readinto ~data.py:88:fetch_shard"
)

// ranksAt makes a rank that stands still for each stack, on the card of its number.
func ranksAt(stacks ...string) (processes []Process) {
	for rank, stack := range stacks {
		processes = append(processes, Process{
			PID: 100 + rank, GPUs: []int{rank}, Rests: smi.Some(true), Launch: Launch{Settings: RankSettings{smi.Some(rank)}},
			Sighting: Sighting{Stack: stackOf(stack), Still: true},
		})
	}
	return processes
}

func TestTheSentence(t *testing.T) {
	const want = "rank 5 (GPU 5) stands apart, at data.py:88 in fetch_shard, in socket.readinto, stopped by a signal or a debugger. " +
		"Ranks 0-4,6,7 wait at train.py:142 in step, in all_reduce."
	processes := ranksAt(waits, waits, waits, waits, waits, fetches, waits, waits)
	processes[5].Stopped = true
	slices.Reverse(processes)
	if got := Sentence(Groups(processes)); got != want {
		t.Errorf("got %s", got)
	}
}

func TestASuspectNeedsEvidence(t *testing.T) {
	const nobody = -1
	rests := func(cards ...smi.Optional[bool]) func([]Process) {
		return func(p []Process) {
			for i := range p {
				p[i].Rests = cards[i]
			}
		}
	}
	ofEight := func(p []Process) {
		for i := range p {
			p[i].WorldSize = 8
		}
	}
	unnumbered := func(p []Process) {
		for i := range p {
			p[i].Settings = RankSettings{}
		}
	}
	yes, no, unknown := smi.Some(true), smi.Some(false), smi.Optional[bool]{}
	const spawned = " +torch/multiprocessing/spawn.py:9:_wrap"
	for name, c := range map[string]struct {
		stacks []string
		change func([]Process)
		want   int
	}{
		"one of three differs":               {[]string{item, fetches, item}, nil, 1},
		"one is outside two collectives":     {[]string{waits, barrier, item}, nil, 2},
		"one is in another collective":       {[]string{waits, barrier, waits}, nil, 1},
		"one of two is outside":              {[]string{fetches, waits}, nil, 0},
		"one of two has a resting card":      {[]string{item, fetches}, rests(no, yes), 1},
		"both cards rest":                    {[]string{item, fetches}, rests(yes, yes), nobody},
		"the other card is unknown":          {[]string{item, fetches}, rests(unknown, yes), nobody},
		"a card rests at the same place":     {[]string{item, item}, rests(no, yes), nobody},
		"two in different collectives":       {[]string{waits, barrier}, nil, nobody},
		"all together":                       {[]string{waits, waits, waits}, nil, nobody},
		"two and two":                        {[]string{waits, waits, fetches, fetches}, nil, nobody},
		"two differ":                         {[]string{waits, waits, fetches, item}, nil, nobody},
		"one has reached the collective":     {[]string{waits, fetches, fetches}, nil, nobody},
		"alone":                              {[]string{fetches}, nil, nobody},
		"the odd one moves":                  {[]string{waits, waits, fetches}, func(p []Process) { p[2].Still = false }, nobody},
		"another moves":                      {[]string{waits, waits, fetches}, func(p []Process) { p[0].Still = false }, nobody},
		"one cannot be read":                 {[]string{waits, waits, fetches, ""}, func(p []Process) { p[3].Err = pystack.ErrStuck }, nobody},
		"the odd one spins":                  {[]string{item, fetches, fetches}, rests(no, yes, yes), nobody},
		"the odd one spins outside":          {[]string{item, waits, waits}, rests(no, no, no), nobody},
		"the odd one's card is unknown":      {[]string{item, fetches, fetches}, rests(unknown, no, no), nobody},
		"one host's, and all rest":           {[]string{item, fetches, fetches}, ofEight, nobody},
		"one host's, and one rests":          {[]string{item, fetches, item}, func(p []Process) { ofEight(p); rests(no, yes, no)(p) }, 1},
		"one writes its checkpoint":          {[]string{allReduce + saves, writes + saves}, nil, 1},
		"strangers":                          {[]string{item, item, fetches}, unnumbered, nobody},
		"no numbers, but a collective":       {[]string{waits, waits, fetches}, unnumbered, 2},
		"no numbers, but started as ranks":   {[]string{item + spawned, item + spawned, fetches + spawned}, unnumbered, 2},
		"one helper, called from two places": {[]string{waits + " ~a.py:1:f", waits + " ~a.py:2:f", waits + " ~a.py:1:f"}, nil, 1},
	} {
		processes := ranksAt(c.stacks...)
		if c.change != nil {
			c.change(processes)
		}
		groups := Groups(processes)
		got := nobody
		if suspect, found := Suspect(groups); found {
			got = suspect.PID - 100
		}
		if got != c.want {
			t.Errorf("%s: got %d, want %d: %s", name, got, c.want, Sentence(groups))
		}
	}
}

func TestGroupsWithOnePlaceAreToldApart(t *testing.T) {
	const trainer = " +transformers/trainer.py:9:train ~a.py:3:main"
	step, save := "+transformers/trainer.py:50:training_step"+trainer, "+torch/serialization.py:70:_save"+trainer
	got := Sentence(Groups(ranksAt(save, step, step)))
	if !strings.Contains(got, "by way of serialization.py:70 in _save. Ranks 1,2") || !strings.HasSuffix(got, "trainer.py:50 in training_step.") {
		t.Errorf("got %s", got)
	}
	sender := strings.Replace(waits, ":2942:", ":2950:", 1)
	if groups := Groups(ranksAt(sender, waits, waits)); len(groups) != 1 {
		t.Errorf("lines within a collective gave %s", Sentence(groups))
	}
}

func TestRanksAndRoles(t *testing.T) {
	const none = -1
	process := func(pid, parent, gpu int, name, environment string) Process {
		p := Process{PID: pid, Parent: parent, Name: name, Launch: ParseLaunch(strings.Fields(environment))}
		p.Forked = name == "child" || name == "pt_data_worker"
		if gpu != none {
			p.GPUs = []int{gpu}
		}
		return p
	}
	joins := func(p Process) Process {
		p.Stack = stackOf("+torch/multiprocessing/spawn.py:9:join ~a.py:9:<module>")
		return p
	}
	for name, c := range map[string]struct {
		job  []Process
		want string
	}{
		"srun and torchrun": {[]Process{
			process(1, 0, none, "pt_elastic", "SLURM_PROCID=1"),
			process(2, 1, 0, "python", "SLURM_PROCID=1 RANK=2"), process(3, 1, none, "python", "SLURM_PROCID=1 RANK=3"),
			process(4, 2, none, "pt_data_worker", "SLURM_PROCID=1 RANK=2"), process(5, 3, none, "python", "SLURM_PROCID=1 RANK=3"),
		}, "launcher main2 main3 worker helper"},
		"mpirun and a wrapper": {[]Process{
			process(1, 0, none, "sh", "PMIX_RANK=4"), process(2, 1, 0, "python", "PMIX_RANK=4"), process(3, 2, 0, "python", "PMIX_RANK=4"),
		}, "helper main4 helper"},
		"mpirun in a pod that sets RANK": {[]Process{
			process(1, 0, 0, "python", "RANK=0 OMPI_COMM_WORLD_RANK=0"), process(2, 0, 1, "python", "RANK=0 OMPI_COMM_WORLD_RANK=1"),
		}, "main0 main1"},
		"spawn under srun, whose parent has touched a card": {[]Process{
			joins(process(1, 0, 0, "python", "SLURM_PROCID=3")),
			process(2, 1, 0, "child", "SLURM_PROCID=3"), process(3, 1, 1, "child", "SLURM_PROCID=3"),
		}, "launcher main main"},
		"one spawned process": {[]Process{process(2, 1, 0, "child", "SLURM_PROCID=3")}, "main"},
		"a first rank that starts the others": {[]Process{
			process(1, 0, 0, "python", "SLURM_PROCID=0"), process(2, 1, 1, "python", "SLURM_PROCID=0"),
		}, "main main"},
		"no ranks": {[]Process{process(1, 0, none, "python", "RANK=-1 PMI_RANK=x LOCAL_RANK=2"), process(2, 1, none, "python", "")}, "main helper"},
	} {
		var got []string
		for _, m := range Members(c.job) {
			role := string(m.Role)
			if m.Rank.Known {
				role += fmt.Sprint(m.Rank.Value)
			}
			got = append(got, role)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}
