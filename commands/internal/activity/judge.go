package activity

import (
	"math"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// leastWork is the utilisation given to work that is too slight for the driver's whole
	// percentages, so that 0 always means none.
	leastWork = 0.1
	// longestSilence is how much of either end of the time a stream may miss and still speak for
	// it. pmon reports once a second, and takes a moment to start.
	longestSilence = 2500 * time.Millisecond
)

// The reasons why a process cannot be judged.
const (
	doubtMIG      = "the driver gives no utilisation under MIG"
	doubtChanged  = "it has only just started, or its memory changed"
	doubtReadings = "the card's utilisation could not be read"
	doubtBusy     = "the card was busy, and the driver did not say for whom"
)

// series sums up one reading over a stretch of time.
type series struct {
	first, last time.Time
	count       int
	sum         float64
}

func (s *series) add(at time.Time, value float64) {
	if s.count == 0 {
		s.first = at
	}
	s.last = at
	s.count++
	s.sum += value
}

func (s series) covers(from, to time.Time) bool {
	return s.count > 0 && s.first.Sub(from) <= longestSilence && to.Sub(s.last) <= longestSilence
}

func (s series) mean() smi.Optional[float64] {
	if s.count == 0 {
		return smi.Optional[float64]{}
	}
	mean := math.Round(10*s.sum/float64(s.count)) / 10
	if s.sum > 0 {
		mean = max(mean, leastWork)
	}
	return smi.Some(mean)
}

// cardEvidence is what was seen of one card.
type cardEvidence struct {
	mig         bool
	utilization series
	power       series
	unread      bool                     // some reading of its utilisation failed
	processes   map[int]*processEvidence // by each id that the driver may name them by
	// attributed means that the driver credited a listed process with work, which shows that it
	// keeps figures for each process here.
	attributed bool
}

type processEvidence struct {
	utilization series
	worked      bool
}

// Judge says what each of the ledger's processes did between two times.
func (h *History) Judge(l *ledger.Ledger, from, to time.Time) *Observation {
	o := Unwatched(l)
	o.Time = to
	cards := h.gather(l)
	for gpu, card := range cards {
		o.Loads[gpu] = Load{Utilization: card.utilization.mean(), Power: card.power.mean()}
	}
	working := map[int][]int{} // cards by PID
	for i := range o.Holders {
		p := &o.Holders[i]
		steady := !h.holdings[keyOf(p.Entry)].since.After(from)
		cards[p.GPU].judge(p, steady, from, to)
		if p.Utilization.Value > 0 {
			working[p.PID] = append(working[p.PID], p.GPU)
		}
	}
	for i := range o.Holders {
		if p := &o.Holders[i]; p.Idle.Value {
			p.WorksOn = working[p.PID]
		}
	}
	return o
}

// gather sorts the readings by card and process. It believes only PIDs that the ledger confirms.
func (h *History) gather(l *ledger.Ledger) map[int]*cardEvidence {
	cards := map[int]*cardEvidence{}
	for _, g := range l.GPUs {
		cards[g.Index] = &cardEvidence{mig: g.MIG, processes: map[int]*processEvidence{}}
	}
	for _, e := range l.Processes {
		seen := new(processEvidence)
		for _, id := range append([]int{e.PID}, e.ThreadIDs...) {
			cards[e.GPU].processes[id] = seen
		}
	}
	for _, r := range h.cards {
		if card := cards[r.gpu]; card != nil {
			card.addReading(r)
		}
	}
	for _, r := range h.processes {
		if card := cards[r.GPU]; card != nil {
			card.addProcess(r)
		}
	}
	return cards
}

func (c *cardEvidence) addReading(r cardReading) {
	if r.utilization.Known && !c.mig {
		c.utilization.add(r.at, r.utilization.Value)
	} else {
		c.unread = true
	}
	if r.power.Known {
		c.power.add(r.at, r.power.Value)
	}
}

func (c *cardEvidence) addProcess(r processReading) {
	p := c.processes[r.PID]
	if p == nil {
		return
	}
	p.utilization.add(r.at, min(r.Utilization.Value, 100))
	if r.Worked {
		p.worked = true
		c.attributed = true
	}
}

func (c *cardEvidence) judge(p *Process, steady bool, from, to time.Time) {
	seen := c.processes[p.PID]
	if seen.worked {
		p.Utilization = smi.Some(max(seen.utilization.mean().Value, leastWork))
		p.Idle = smi.Some(false)
		return
	}
	doubt := c.doubt(p.Entry, steady, from, to)
	if doubt == "" {
		p.Utilization = smi.Some(0.0)
	}
	if !p.Background {
		p.Doubt = doubt
		p.Idle = smi.SomeIf(doubt == "", doubt == "")
	}
}

// doubt says why a process that was credited with no work may still have worked. pmon prints the
// same dash for no work and for no figure, so something else has to tell them apart.
func (c *cardEvidence) doubt(e ledger.Entry, steady bool, from, to time.Time) string {
	wasRead := !c.unread && c.utilization.count > 1 && c.utilization.covers(from, to)
	wasQuiet := wasRead && c.utilization.sum == 0 && !c.attributed
	// An MPS client's work is credited to the server, and Windows, which gives no memory for each
	// process either, has been seen to credit one process with another's work.
	hasOwnFigure := !strings.Contains(e.Type, "M") && e.Memory.Known
	wasPassedOver := c.attributed && hasOwnFigure && c.processes[e.PID].utilization.covers(from, to)
	switch {
	case c.mig:
		return doubtMIG
	case !steady:
		return doubtChanged
	case wasQuiet, wasPassedOver:
		return ""
	case !wasRead:
		return doubtReadings
	}
	return doubtBusy
}
