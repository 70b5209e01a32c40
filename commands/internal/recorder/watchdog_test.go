package recorder

import (
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// cardAt is a card over one phase: its readings, and who is listed on it.
type cardAt struct {
	load string // work, spin, rest, empty or unread
	who  string // job, other, both, foreign, nobody, or unknown for a list that cannot be read
}

func (c cardAt) sample(index int, at time.Time) smi.Sample {
	s := smi.Sample{Time: at}
	s.Index = smi.Some(index)
	readings, known := map[string][4]float64{
		"work": {40000, 95, 50, 600}, "spin": {40000, 100, 0, 125}, "rest": {40000, 0, 0, 120}, "empty": {0, 0, 0, 70},
	}[c.load]
	for i, f := range []smi.Field{smi.MemoryUsed, smi.Utilization, smi.MemoryUtilization, smi.Power} {
		if known {
			s.Set(f, readings[i])
		}
	}
	return s
}

type phase struct {
	seconds int
	cards   []cardAt
}

func lasting(seconds int, cards ...cardAt) phase { return phase{seconds, cards} }

// play returns the first seconds at which the job seems hung, and at which a timeout of 300 s ends
// it. Either is 0 for never.
func play(phases []phase) (warnedAt, endedAt int) {
	dog := newWatchdog(time.Second, false)
	second := 0
	for _, p := range phases {
		for range p.seconds {
			var samples []smi.Sample
			cards := map[int]occupants{}
			for index, card := range p.cards {
				samples = append(samples, card.sample(index, time.Unix(int64(second), 0)))
				on := occupants{others: card.who == "other" || card.who == "both", unidentified: card.who == "foreign"}
				if card.who == "job" || card.who == "both" {
					on.job = []smi.Process{{}}
				}
				if card.who != "unknown" {
					cards[index] = on
				}
			}
			dog.add(samples, cards)
			if dog.hang(dog.run()) != nil && warnedAt == 0 {
				warnedAt = second
			}
			if dog.stuck(dog.run(), 300*time.Second) && !dog.sharing.inDoubt() {
				return warnedAt, second
			}
			second++
		}
	}
	return warnedAt, 0
}

func TestOnlyTheJobsOwnCardsAreJudged(t *testing.T) {
	t.Parallel()
	work, spin, rest := cardAt{"work", "job"}, cardAt{"spin", "job"}, cardAt{"rest", "job"}
	empty, neighbour := cardAt{"empty", "nobody"}, cardAt{"work", "other"}
	for name, c := range map[string]struct {
		phases          []phase
		warnedAt, ended int
	}{
		"a hang beside a busy neighbour":  {[]phase{lasting(100, work, neighbour), lasting(999, spin, neighbour)}, 220, 400},
		"a rest is ended, but is no hang": {[]phase{lasting(100, work), lasting(999, rest)}, 0, 400},
		"a neighbour has taken a card that the job left": {
			[]phase{lasting(100, work, work), lasting(999, spin, neighbour)}, 220, 400,
		},
		"a job that the driver does not list": {
			[]phase{lasting(100, cardAt{"work", "nobody"}, empty), lasting(999, cardAt{"spin", "nobody"}, empty)}, 220, 400,
		},
		"time without readings does not count": {
			[]phase{lasting(100, work), lasting(50, rest), lasting(500, cardAt{"unread", "job"}), lasting(999, rest)}, 0, 900,
		},

		"a hang beside a neighbour that only holds memory": {
			[]phase{lasting(50, cardAt{"rest", "other"}), lasting(50, cardAt{"work", "both"}), lasting(999, cardAt{"rest", "both"})}, 0, 400,
		},
		"a hang after a neighbour has finished": {
			[]phase{lasting(50, cardAt{"work", "both"}), lasting(50, work), lasting(999, rest)}, 0, 400,
		},

		"a neighbour finishes on the card where the job loads": {
			phases: []phase{lasting(100, cardAt{"work", "both"}), lasting(1, work), lasting(999, rest)},
		},
		"a neighbour pauses on the card where the job loads": {
			phases: []phase{lasting(10, neighbour), lasting(100, cardAt{"work", "both"}), lasting(999, cardAt{"rest", "both"})},
		},
		"a long load":        {phases: []phase{lasting(999, rest)}},
		"checkpoints":        {phases: []phase{lasting(100, work), lasting(250, rest), lasting(100, work), lasting(250, rest)}},
		"one card works on":  {phases: []phase{lasting(100, work, work), lasting(999, work, rest)}},
		"work on the host":   {phases: []phase{lasting(100, work), lasting(999, empty), lasting(100, rest)}},
		"an unreadable card": {phases: []phase{lasting(100, work, work), lasting(999, rest, cardAt{"unread", "job"})}},
		"an unreadable list": {phases: []phase{lasting(100, work, work), lasting(999, rest, cardAt{"work", "unknown"})}},
		"a neighbour hangs while the job prepares": {
			phases: []phase{lasting(100, neighbour, empty), lasting(999, cardAt{"spin", "other"}, empty)},
		},
		"another container hangs": {
			phases: []phase{lasting(100, cardAt{"work", "foreign"}), lasting(999, cardAt{"spin", "foreign"})},
		},
		"the job loads on a card where an unlisted neighbour worked": {
			phases: []phase{lasting(100, cardAt{"work", "nobody"}), lasting(999, rest)},
		},
	} {
		if warnedAt, ended := play(c.phases); warnedAt != c.warnedAt || ended != c.ended {
			t.Errorf("%s: warned at %d s and ended at %d s, want %d and %d", name, warnedAt, ended, c.warnedAt, c.ended)
		}
	}
}

func TestTheTimeoutStartsAnewAfterASuspension(t *testing.T) {
	t.Parallel()
	const from, until = 100, 1000 // seconds
	for name, c := range map[string]struct {
		stopped, waits, silent bool
		endedAt                int64
	}{
		"the job alone is stopped":      {stopped: true, endedAt: until - 1 + 300},
		"we are stopped with the job":   {waits: true, endedAt: until + 300},
		"nvidia-smi is stopped as well": {silent: true, endedAt: until + 300},
	} {
		dog := newWatchdog(time.Second, false)
		second := int64(0)
		for ; second < 2*until; second++ {
			suspended := from <= second && second < until
			if suspended && c.silent {
				continue
			}
			card := cardAt{load: "rest"}
			if second < from {
				card.load = "work"
			}
			printed := time.Unix(second, 0)
			received := printed
			if suspended && c.waits {
				received = time.Unix(until, 0)
			}
			dog.add([]smi.Sample{card.sample(0, printed)}, map[int]occupants{0: {job: []smi.Process{{}}}})
			dog.suspension.add(printed, received, suspended && c.stopped)
			if dog.stuck(dog.run(), 300*time.Second) {
				break
			}
		}
		if second != c.endedAt {
			t.Errorf("%s: ended at %d s, want %d", name, second, c.endedAt)
		}
	}
}
