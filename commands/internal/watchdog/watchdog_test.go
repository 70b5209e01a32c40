package watchdog

import (
	"reflect"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// cardAt is a card over one phase: its readings, and who is listed on it.
type cardAt struct {
	load string // work, spin, rest, empty or unread
	who  string // job, other, both, foreign, nobody, or unknown for a list that cannot be read
}

// sample reads the cards of one round a millisecond or two apart, as nvidia-smi does.
func (c cardAt) sample(index, second int) smi.Sample {
	s := smi.Sample{Time: time.Unix(int64(second), int64(index*(1+second%2))*1e6)}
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

// play returns the first seconds at which the cards seem hung, and at which they let a timeout of 300 s
// end a job whose stacks cannot be read. Either is 0 for never.
func play(all []phase) (warnedAt, endedAt int) {
	const timeout, pid = 300 * time.Second, 7
	dog := New(nil, time.Second, timeout, false)
	second := 0
	for _, p := range all {
		for range p.seconds {
			var samples []smi.Sample
			cards := map[int]occupants{}
			for index, card := range p.cards {
				samples = append(samples, card.sample(index, second))
				on := occupants{others: card.who == "other" || card.who == "both", unidentified: card.who == "foreign"}
				if card.who == "job" || card.who == "both" {
					on.job = []smi.Process{{}}
					on.pids = []int{pid}
				}
				if card.who != "unknown" {
					cards[index] = on
				}
			}
			dog.add(samples, cards)
			shown := dog.Evidence()
			shown.StillFor = shown.StillFor.Round(time.Second)
			if shown.Begun && shown.StillFor >= Patience && dog.Latest.Hang != nil && warnedAt == 0 {
				warnedAt = second
			}
			if shown.Begun && shown.StillFor >= timeout {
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
		"the work on a shared card may be the job's": {
			phases: []phase{lasting(100, work), lasting(999, cardAt{"work", "both"})},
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

func TestAStrayContextIsNotARanksCard(t *testing.T) {
	t.Parallel()
	holding := func(mebibytes int64) smi.Process { return smi.Process{Memory: smi.Some(mebibytes << 20)} }
	got := ownCards(map[int]occupants{
		0: {job: []smi.Process{holding(30000), holding(500)}, pids: []int{10, 11}},
		1: {job: []smi.Process{holding(30000)}, pids: []int{11}},
	})
	if want := (map[int][]int{10: {0}, 11: {1}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}
