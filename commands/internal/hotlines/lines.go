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

// Named is the hottest line, if one stands out. A main thread also has a line at which it waits for the
// card, for as long as that is busy. Where the hottest could be that one, the next is named too.
func (l Lines) Named(cardBusy float64) Lines {
	top := l.Hottest()
	switch {
	case top.Percent < worthNaming:
		return nil
	case top.Thread != smi.RoleWorker && len(l) > 1 && top.Percent < cardBusy+worthNaming && l[1].Percent >= worthNaming:
		return l[:2]
	}
	return l[:1]
}

// Sentence gives the [Lines.Named], to follow one about the card's time, with the number of workers unless that is 0.
func (l Lines) Sentence(workers int, cardBusy float64) string {
	l = l.Named(cardBusy)
	top := l.Hottest()
	switch {
	case len(l) == 0:
		return ""
	case top.Thread == smi.RoleWorker && workers == 1:
		return fmt.Sprintf("Its 1 worker spends %.0f%% of its time at %s.", top.Percent, top)
	case top.Thread == smi.RoleWorker && workers > 1:
		return fmt.Sprintf("Its %d workers spend %.0f%% of theirs at %s.", workers, top.Percent, top)
	case top.Thread == smi.RoleWorker:
		return fmt.Sprintf("Its workers spend %.0f%% of theirs at %s.", top.Percent, top)
	case len(l) > 1:
		return fmt.Sprintf("Its main thread spends %.0f%% of its time at %s, and %.0f%% at %s.", top.Percent, top, l[1].Percent, l[1])
	}
	return fmt.Sprintf("Its main thread spends %.0f%% of its time at %s.", top.Percent, top)
}
