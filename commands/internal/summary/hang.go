package summary

import (
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/hang"
)

const (
	// A job that spins for most of its log has hung after this many seconds already.
	shortestHang = 30
	// A job that ends well after spinning was waiting for a last checkpoint, unless it spun for this
	// many seconds, which is when NCCL gives up, and for this share of the run.
	endedHang, endedHangShare = 600, 0.25
	// Without an exit status it may as well have been killed, so either of these is enough.
	killedHang, killedHangShare = 540, 1.0 / 3
)

// hangReport is the hang of a run.
type hangReport struct {
	since, until float64 // from the start of the run
	cards        map[*GPU]bool
	first        []*GPU // none if they stopped together
	waiting      int    // cards that stayed at about 100%
	spinning     bool   // power or memory activity shows that those did nothing
	unseen       bool   // --hang-timeout ended the job, but the log has no samples of the hang
}

func (r *Run) findHang(peers []*GPU) *hangReport {
	statuses := make([]hang.Status, len(peers))
	for i, g := range peers {
		statuses[i] = g.facts.stall
		statuses[i].Since += g.Offset
		statuses[i].Until += g.Offset
	}
	patience := min(hang.Patience, max(shortestHang, r.length/2))
	h, found := hang.Find(statuses, r.interval, patience)
	if !found || !h.Spinning && !looksLikeOneJob(peers) {
		return nil
	}
	h.Over = h.Over || !slices.ContainsFunc(peers, func(g *GPU) bool { return !g.hasLeft() })
	if r.wasLastCheckpoint(h) {
		for _, g := range peers {
			g.dropLastSpin()
		}
		return nil
	}
	report := &hangReport{since: h.Since, until: r.length, cards: map[*GPU]bool{}, waiting: h.Waiting, spinning: h.Spinning}
	if h.Over {
		report.until = min(h.Since+h.Waited, r.length)
	}
	for _, g := range peers {
		report.cards[g] = true
	}
	for _, position := range h.First {
		report.first = append(report.first, peers[position])
	}
	return report
}

// wasLastCheckpoint reports a wait that came to an end, and was short enough to be part of the job.
func (r *Run) wasLastCheckpoint(h hang.Hang) bool {
	switch {
	case r.Outcome == Succeeded:
		return h.Waited < max(endedHang, endedHangShare*r.length)
	case r.Outcome == Unknown && h.Over:
		return h.Waited < min(killedHang, killedHangShare*r.length)
	}
	return false
}

// stoppedWith adds to the cards of a hang those that stopped working at the same time. They are of
// the same job, however different their memory, as the stages of a pipeline are.
func (r *Run) stoppedWith(h *hangReport) (gpus []*GPU) {
	for _, g := range r.Cards {
		stall := g.facts.stall
		together := stall.State != hang.Working && math.Abs(g.Offset+stall.Since-h.since) <= max(launchSeconds, r.slack())
		if h.cards[g] || g.facts.work != nil && together {
			gpus = append(gpus, g)
		}
	}
	return gpus
}

// whereHung is " on GPUs 4-7" if cards outside the hang had work too, as in a log of the machine.
func (r *Run) whereHung() string {
	isOutside := func(g *GPU) bool { return !r.hang.cards[g] }
	othersWorked := slices.ContainsFunc(r.Cards, func(g *GPU) bool { return isOutside(g) && g.facts.work != nil })
	if !othersWorked || r.hang.unseen {
		return ""
	}
	return " on " + NameCards(slices.DeleteFunc(slices.Clone(r.Cards), isOutside))
}

// timeoutHang is the hang that gpu record acted on, which may have been short, or all rest.
func (r *Run) timeoutHang() *hangReport {
	report := &hangReport{until: r.length, cards: map[*GPU]bool{}}
	var resting []*GPU
	for _, g := range r.Cards {
		if g.facts.work == nil {
			continue
		}
		report.cards[g] = true
		stall := g.facts.stall
		switch {
		case stall.Spun > 0:
			report.waiting++
		case stall.State == hang.Resting:
			resting = append(resting, g)
		default: // the log ends before the card stopped, as after --duration
			report.unseen = true
		}
		report.since = max(report.since, g.Offset+stall.Since)
	}
	if report.unseen || len(report.cards) == 0 {
		return &hangReport{since: r.length, until: r.length, unseen: true}
	}
	report.spinning = report.waiting > 0
	if report.spinning {
		report.first = resting
	}
	return report
}

// dropLastSpin takes a long wait at the end out of the card's work, though the job did not hang.
func (g *GPU) dropLastSpin() {
	if g.facts.stall.Spun > 0 && g.facts.beforeHang != nil {
		g.facts.work = g.facts.beforeHang
	}
}

// endWorkAt takes the hang out of the card's work.
func (g *GPU) endWorkAt(hangStart float64) {
	f := &g.facts
	w := f.beforeHang
	if f.stall.State != hang.Pinned {
		if w != nil {
			f.work = w
		}
		return
	}
	// Until the hang began, being pinned was work.
	if w == nil {
		w = f.work
		w.observed = max(w.observed-(w.end-hangStart), 0)
	} else {
		pinned := max(hangStart-f.stall.Since, 0)
		w.busy.add(100, pinned)
		w.observed += pinned + max(f.stall.Since-w.end, 0)
	}
	w.end = max(hangStart, w.start)
	f.work = w
}
