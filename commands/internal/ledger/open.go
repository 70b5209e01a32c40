package ledger

import (
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// OpenCards is the cards whose device files a process has open. That proves little on its own,
// since CUDA opens every visible card, and so do monitors.
type OpenCards struct {
	Any            bool  // a card's file, or a control file
	Chosen, Others []int // by index
	// Doubt is set if the process could be at work on one of them without our seeing it listed.
	Doubt string
}

// All returns the cards, chosen or not.
func (o OpenCards) All() []int { return slices.Concat(o.Chosen, o.Others) }

// OpenCards looks through a process's open files. Its errors are those of [procinfo.System.DevicesUntil].
func (l *Ledger) OpenCards(p procinfo.Process) (OpenCards, error) {
	held, err := l.host.DevicesUntil(p, nil)
	open := OpenCards{Any: held.Any}
	var gpus []int
	for _, minor := range held.Minors {
		gpu, shown := l.cardWithMinor(minor)
		if !shown {
			open.Doubt = fmt.Sprintf("it may be at work on /dev/nvidia%d, a card that nvidia-smi cannot read or does not show", minor)
			continue
		}
		gpus = append(gpus, gpu)
		if l.BlindSpot(gpu) != "" {
			open.Doubt = fmt.Sprintf("it may be at work on GPU %d, which cannot be read in full", gpu)
		}
	}
	open.Chosen, open.Others = l.SplitChosen(gpus)
	return open, err
}

// CardsOf returns the cards on which a process is listed or, if there are none, those that it has open.
func (l *Ledger) CardsOf(p procinfo.Process) (chosen, others []int) {
	if l.Listed(p.PID) {
		return l.SplitChosen(l.gpusOf[p.PID])
	}
	open, _ := l.OpenCards(p)
	return open.Chosen, open.Others
}

func (l *Ledger) cardWithMinor(minor int) (gpu int, found bool) {
	minors, _ := l.resolver.minors()
	for _, card := range l.cards {
		if own, known := minors[card.Index]; known && own == minor {
			return card.Index, true
		}
	}
	return 0, false
}
