package activity

import (
	"math"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
)

// Live judges processes by their last few seconds, and remembers for how long each has been idle.
type Live struct {
	History
	spells map[processKey]idleSpell
}

type idleSpell struct{ from, to time.Time }

// Now judges the ledger's processes. Judgements that overlap make one spell, so a moment's doubt
// does not end it, while any work does.
func (v *Live) Now(l *ledger.Ledger, now time.Time) *Observation {
	from := now.Add(-DefaultDuration)
	v.forget(from)
	o := v.Judge(l, from, now)
	spells := map[processKey]idleSpell{}
	for i := range o.Holders {
		p := &o.Holders[i]
		spell := v.spells[keyOf(p.Entry)]
		if p.Idle.Value {
			if spell.to.Before(from) {
				spell.from = from
			}
			spell.to = now
			p.IdleFor = math.Round(now.Sub(spell.from).Seconds())
		}
		if p.Utilization.Value == 0 {
			spells[keyOf(p.Entry)] = spell
		}
	}
	v.spells = spells
	return o
}
