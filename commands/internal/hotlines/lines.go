package hotlines

import (
	"encoding/json"
	"fmt"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/smi"
)

// worthNaming is the share from which a line stands out from the many that a step passes through.
const worthNaming = 10

// Line is a line of Python, with the share of their time that some threads spent there.
type Line struct {
	pystack.Frame
	Call    string   `json:"call,omitempty"`
	Percent float64  `json:"share_pct"`
	Thread  smi.Role `json:"thread"` // main or worker
}

// String is such as "data.py:41 in augment". It is safe to print.
func (l Line) String() string { return where.Place{At: l.Frame, Call: l.Call}.String() }

// Lines are of a job's main thread or of its workers, the largest first.
type Lines []Line

// MarshalJSON writes none as an empty list.
func (l Lines) MarshalJSON() ([]byte, error) { return json.Marshal(append([]Line{}, l...)) }

// Hottest is zero if there are none.
func (l Lines) Hottest() Line {
	if len(l) == 0 {
		return Line{}
	}
	return l[0]
}

// Sentence names the hottest line, if one stands out, to follow one about the card's time, with the number
// of workers unless that is 0. A main
// thread also has a line at which it waits for the card, for as long as that is busy. Where the
// hottest could be that one, it names the next too.
func (l Lines) Sentence(workers int, cardBusy float64) string {
	top := l.Hottest()
	switch {
	case top.Percent < worthNaming:
		return ""
	case top.Thread == smi.RoleWorker && workers == 1:
		return fmt.Sprintf("Its 1 worker spends %.0f%% of its time at %s.", top.Percent, top)
	case top.Thread == smi.RoleWorker && workers > 1:
		return fmt.Sprintf("Its %d workers spend %.0f%% of theirs at %s.", workers, top.Percent, top)
	case top.Thread == smi.RoleWorker:
		return fmt.Sprintf("Its workers spend %.0f%% of theirs at %s.", top.Percent, top)
	case len(l) > 1 && top.Percent < cardBusy+worthNaming && l[1].Percent >= worthNaming:
		return fmt.Sprintf("Its main thread spends %.0f%% of its time at %s, and %.0f%% at %s.", top.Percent, top, l[1].Percent, l[1])
	}
	return fmt.Sprintf("Its main thread spends %.0f%% of its time at %s.", top.Percent, top)
}
