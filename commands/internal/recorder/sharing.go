package recorder

import (
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// activeUtilization is more than a monitor or a desktop causes.
	activeUtilization = 5 // %
	// ownWork is longer than the readings and the list of processes can be out of step.
	ownWork = 5 * time.Second
)

// sharing notices when the work on the job's cards may have been a neighbour's. Utilisation is of
// the whole card, so a job that is still loading seems to have hung when its neighbour finishes.
type sharing struct {
	interval time.Duration
	cards    map[int]sharedCard // by index

	besideWorker bool // the job has been on a card whose neighbour probably worked
	workedAlone  bool // on some card
}

type sharedCard struct {
	hasNeighbour bool
	// neighbourWorked means that the card was active with only the present neighbour on it.
	neighbourWorked bool
	// activeAlone is for how long it was active with only the job on it.
	activeAlone time.Duration
}

func (s *sharing) add(sample *smi.Sample, cards map[int]occupants) {
	on, known := cards[sample.Index.Value]
	if !known {
		return
	}
	utilization, _ := sample.Get(smi.Utilization)
	active := utilization >= activeUtilization
	hasJob := len(on.job) > 0
	hasNeighbour := on.others || on.unidentified

	card := s.cards[sample.Index.Value]
	neighbourWorks := active && hasNeighbour && !hasJob
	finished := card.hasNeighbour && !hasNeighbour
	if hasJob && (finished || hasNeighbour && card.neighbourWorked) {
		s.besideWorker = true
	}
	if active && hasJob && !hasNeighbour {
		card.activeAlone += s.interval
		s.workedAlone = s.workedAlone || card.activeAlone >= ownWork
	}
	card.neighbourWorked = neighbourWorks || (card.neighbourWorked && hasNeighbour)
	card.hasNeighbour = hasNeighbour
	s.cards[sample.Index.Value] = card
}

// inDoubt reports that the job has shared a card with a worker, and has not been seen to work alone.
func (s *sharing) inDoubt() bool { return s.besideWorker && !s.workedAlone }
