package reclaim

import (
	"testing"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// wrapped is a machine with an unlisted worker beside its listed process 10.
type wrapped struct {
	*machine
	self   procinfo.Self
	worker procinfo.Process
	held   map[int]procinfo.Devices // a process without an entry is closed to us
}

func (w wrapped) Self() procinfo.Self { return w.self }

func (w wrapped) PIDs() ([]int, error) { return []int{10, w.worker.PID}, nil }

func (w wrapped) Lookup(pid int) (procinfo.Process, error) {
	if pid == w.worker.PID {
		return w.worker, nil
	}
	return w.machine.Lookup(pid)
}

func (w wrapped) Devices(p procinfo.Process) (procinfo.Devices, error) {
	if held, ok := w.held[p.PID]; ok {
		return held, nil
	}
	return procinfo.Devices{}, procinfo.ErrHidden
}

func (w wrapped) HoldsDevice(p procinfo.Process) (bool, error) {
	held, err := w.Devices(p)
	return held.Any, err
}

func TestNamesakeOfADeadListedProcessIsNotSignalled(t *testing.T) {
	card := procinfo.Devices{Any: true, Minors: []int{0}}
	for name, c := range map[string]struct {
		change func(*wrapped)
		want   Outcome
	}{
		"an older worker has a higher PID": {func(*wrapped) {}, Gone},
		"that worker is another user's":    {func(w *wrapped) { delete(w.held, 11); w.self.UID = 1000 }, Gone},
		"the process has a device open":    {func(w *wrapped) { w.held[10] = card }, Planned},
		"the process is closed to us":      {func(w *wrapped) { delete(w.held, 10) }, Planned},
		"the worker is younger":            {func(w *wrapped) { w.worker.Start = 2 }, Planned},
		"the worker has a lower PID":       {func(w *wrapped) { w.worker.PID, w.held[9] = 9, card }, Planned},
		"the worker has no card open":      {func(w *wrapped) { w.held[11] = procinfo.Devices{} }, Planned},
		"the machine has no device files":  {func(w *wrapped) { w.self.DeviceNodes = false }, Planned},
	} {
		t.Run(name, func(t *testing.T) {
			w := wrapped{newMachine(10), procinfo.Self{PID: 99, DeviceNodes: true}, procinfo.Process{PID: 11}, map[int]procinfo.Devices{10: {}, 11: card}}
			c.change(&w)
			l, err := w.readOn(t.Context(), w)
			if err != nil {
				t.Fatal(err)
			}
			if a := decide(l, l.Processes[0], Scope{}); a.Outcome != c.want || a.User.Known != (c.want == Planned) {
				t.Errorf("got %+v, want %s", a, c.want)
			}
		})
	}
}
