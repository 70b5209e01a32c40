package demo

import (
	"errors"
	"time"
)

// InLab returns the machine at a place in a list of hosts. The first is the usual one, the second
// has the same users on two cards, the third is empty and the fourth is down; and so on in turn.
func InLab(name string, position int) (*Machine, error) {
	m := New()
	m.Name = name
	rtx := func(load string) card {
		return card{name: "NVIDIA RTX A6000", total: 49140, reserved: 455, powerLimit: 300, clock: 1800, load: steady(load)}
	}
	switch position % 4 {
	case 1:
		m.cards = []card{rtx("coarse"), rtx("idle")}
		m.processes = []process{{
			pid: 7310, parent: 1, uid: alice, name: "python", command: "python evaluate.py --step 40000",
			age: 25 * time.Minute, hostMiB: 8100, gpu: 0, gpuMiB: 30720, kind: "C",
		}, {
			pid: 2954, parent: 1, uid: chen, name: "python", command: "python -m ipykernel_launcher",
			age: 52 * time.Hour, hostMiB: 5200, gpu: 1, gpuMiB: 20480, kind: "C",
		}}
	case 2:
		m.cards = []card{rtx("idle"), rtx("idle")}
		m.processes = nil
	case 3:
		return nil, errors.New("ssh: connect to host " + name + " port 22: No route to host")
	}
	return m, nil
}
