package usage

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// lab makes random logs, and keeps its own account of what they say.
type lab struct {
	random *rand.Rand
	period Period

	cards                          int
	held, free, unobserved, joules float64 // GPU-seconds, and what they used
}

const labMinutes = 1500 // so that there is a midnight

func (l *lab) hostLog(host string) string {
	cards := 1 + l.random.IntN(3)
	l.cards += cards
	step := 5 * (1 + l.random.IntN(3))
	var rows []Row
	for n, sinceOutage := 0, 0; n <= labMinutes; sinceOutage++ {
		next := n + step
		outage := sinceOutage > 2*neighbours && l.random.IntN(10) == 0 && n+20*step < labMinutes
		if outage {
			next += step * (4 + l.random.IntN(10))
			sinceOutage = 0
		}
		from, to, _ := l.period.clip(minute(n), minute(next))
		seconds := max(0, to.Sub(from).Seconds())
		if outage {
			l.unobserved += seconds * float64(cards)
			seconds = 0
		}
		for gpu := range cards {
			rows = append(rows, l.cardRows(Row{Time: minute(n), Host: host, GPU: gpu}, seconds)...)
		}
		n = next
	}
	return Header + string(Format(rows))
}

func (l *lab) cardRows(card Row, seconds float64) (rows []Row) {
	if l.random.IntN(20) == 0 { // unreadable
		l.unobserved += seconds
		return []Row{card}
	}
	card.CardUtilization = l.perhaps(100)
	card.CardPower = smi.Some(float64(50 + l.random.IntN(600)))
	l.joules += seconds * card.CardPower.Value
	for pid := range l.random.IntN(4) {
		row := card
		row.PID = smi.Some(pid + 1)
		row.User = fmt.Sprint("user", l.random.IntN(4))
		row.Memory = l.perhaps(80000)
		row.Utilization = l.perhaps(100)
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		l.free += seconds
		return []Row{card}
	}
	l.held += seconds
	return rows
}

// perhaps is unknown, zero or anything.
func (l *lab) perhaps(most int) Figure {
	return [...]Figure{{}, smi.Some(0.0), smi.Some(float64(l.random.IntN(most)))}[l.random.IntN(3)]
}

func TestEveryGPUHourIsAccountedForOnce(t *testing.T) {
	for seed := range uint64(100) {
		l := lab{random: rand.New(rand.NewPCG(seed, 0))}
		l.period.Since = minute(0).Add(time.Duration(l.random.IntN(9000)) * time.Second)
		l.period.Until = minute(labMinutes).Add(-time.Duration(l.random.IntN(9000)) * time.Second)
		var texts []string
		for host := range 1 + l.random.IntN(3) {
			texts = append(texts, l.hostLog(fmt.Sprint("box", host)))
		}
		r, _ := mustSummarize(t, Options{Period: l.period}, texts...)

		var users, days float64
		for _, u := range r.Users {
			users += u.Hours
		}
		for _, d := range r.Days {
			days += d.AllHours()
		}
		all := float64(l.cards) * l.period.Until.Sub(l.period.Since).Hours()
		wantNear(t, "users + free + unobserved", users+r.FreeHours+r.UnobservedHours, all)
		wantNear(t, "the days' sum", days, all)
		wantNear(t, "held", users, l.held/3600)
		wantNear(t, "free", r.FreeHours, l.free/3600)
		wantNear(t, "unobserved", r.UnobservedHours, l.unobserved/3600)
		wantNear(t, "energy", r.Energy.Value, l.joules)
		if t.Failed() {
			t.Fatalf("with seed %d", seed)
		}
	}
}
