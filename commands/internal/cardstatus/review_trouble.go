package cardstatus

import (
	"cmp"

	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/smi"
)

// trouble is what broke off a card's work, which matters more than what limited it.
type trouble struct{ phrase, message string }

type cardKey struct {
	file, host, instance string
	index, rank          smi.Optional[int]
}

func keyOf(card logs.Card) cardKey {
	return cardKey{card.File, card.Host, card.Instance, card.Index, card.Rank}
}

// findTroubles takes the hangs, the long spins and the lost cards from the report that `gpu analyze` would give.
func findTroubles(digests []*summary.GPU) map[cardKey]trouble {
	report, _ := summary.Build(digests, nil)
	troubles := map[cardKey]trouble{}
	note := func(gpus []*summary.GPU, t trouble) {
		for _, g := range gpus {
			key := cardKey{g.File, g.Host, g.Instance, g.Index, g.Rank}
			troubles[key] = cmp.Or(troubles[key], t) // the worst finding comes first
		}
	}
	for _, f := range report.Folded {
		switch {
		case f.ID == "hang":
			note(report.Runs[f.Run].HungCards(), trouble{"in a job that probably hung", f.Message})
		case f.ID == "spinning" && f.Severity == summary.Warning:
			note(f.Cards, trouble{"often at 100% with no sign of real work", f.Message})
		case f.ID == "readings_lost" && f.Severity == summary.Error:
			note(f.Cards, trouble{"unreadable at the end", f.Message})
		}
	}
	return troubles
}

// noteTrouble puts it in the place of the advice, since there is no use in tuning such a run.
func (s *Status) noteTrouble(t trouble) {
	if t.phrase == "" {
		return
	}
	s.Trouble = t.phrase
	s.Advice = t.message
	s.Finding = hostcause.Finding{}
	s.Differs = ""
}
