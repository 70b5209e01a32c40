package usage

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// holder tells a process on a card from a later one with the same PID, as far as the log can.
type holder struct {
	gpu, pid      int
	user, program string
}

func holderOf(row *Row) holder { return holder{row.GPU, row.PID.Value, row.owner(), row.Program} }

// spell is a stretch of samples in each of which one holder was idle.
type spell struct {
	since  time.Time
	memory Figure // MiB, in the latest sample
}

// spells follows the idle holders of one host from sample to sample.
type spells struct {
	current, previous map[holder]spell
	working           []holder // in the current sample
}

// begin starts a sample. After a gap nobody is known to have stayed idle.
func (s *spells) begin(afterGap bool) {
	if s.current == nil {
		s.current = map[holder]spell{}
		s.previous = map[holder]spell{}
	}
	s.current, s.previous = s.previous, s.current
	clear(s.current)
	s.working = s.working[:0]
	if afterGap {
		clear(s.previous)
	}
}

// extend notes that a holder is idle in the current sample, and returns since when it has been.
func (s *spells) extend(row *Row) time.Time {
	key := holderOf(row)
	since := row.Time
	if earlier, ok := s.previous[key]; ok {
		since = earlier.since
	}
	s.current[key] = spell{since, row.Memory}
	return since
}

// noteWork notes that a holder is working in the current sample.
func (s *spells) noteWork(row *Row) { s.working = append(s.working, holderOf(row)) }

// worksOn returns the cards on which an idle holder's process is working.
func (s *spells) worksOn(idle holder) (gpus []int) {
	for _, other := range s.working {
		if other.pid == idle.pid && other.user == idle.user {
			gpus = append(gpus, other.gpu)
		}
	}
	return gpus
}

// IdleHolder is a process that held a card without working in its host's last sample.
type IdleHolder struct {
	User    string              `json:"user"`
	Host    string              `json:"host"`
	GPU     int                 `json:"gpu"`
	PID     smi.Optional[int]   `json:"pid"`
	Program string              `json:"program"`
	Memory  smi.Optional[int64] `json:"gpu_memory_bytes"`
	Since   time.Time           `json:"since"`
	Idle    float64             `json:"idle_s"` // up to that sample
	// WorksOn names the other cards on which the same process was working.
	WorksOn []int `json:"works_on_gpus,omitempty"`
}

func (s *spells) idleHolders(host string, at time.Time) (holders []IdleHolder) {
	for key, spell := range s.current {
		holders = append(holders, IdleHolder{
			User:    key.user,
			Host:    host,
			GPU:     key.gpu,
			PID:     smi.Optional[int]{Value: key.pid, Known: key.pid != 0},
			Program: key.program,
			Memory:  smi.Optional[int64]{Value: int64(spell.memory.Value * (1 << 20)), Known: spell.memory.Known},
			Since:   spell.since.UTC(),
			Idle:    at.Sub(spell.since).Seconds(),
			WorksOn: s.worksOn(key),
		})
	}
	return holders
}

func sortLongestFirst(holders []IdleHolder) {
	slices.SortFunc(holders, func(a, b IdleHolder) int {
		return cmp.Or(cmp.Compare(b.Idle, a.Idle), cmp.Compare(a.Host, b.Host), a.GPU-b.GPU, a.PID.Value-b.PID.Value)
	})
}
