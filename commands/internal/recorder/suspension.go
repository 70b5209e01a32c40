package recorder

import "time"

// longestDelay is more than a busy machine keeps us from a row that nvidia-smi has printed.
const longestDelay = 2 * time.Second

// suspension remembers when the job was last kept from running. Its cards rest meanwhile, which
// is no hang.
type suspension struct {
	printed  time.Time // the latest tick, by its own timestamp
	received time.Time // and by our clock
	last     time.Time // zero if the job has never been suspended
}

// add takes a tick. Ctrl-Z stops us with the job but not nvidia-smi, so we never see that job
// stopped: it shows in a tick that has waited for us.
func (s *suspension) add(printed, received time.Time, stopped bool) {
	delay := received.Sub(s.received) - printed.Sub(s.printed)
	waited := !s.received.IsZero() && delay > longestDelay
	if stopped || waited {
		s.last = received
	}
	s.printed = printed
	s.received = received
}

// within reports whether the job was suspended less than so long before the latest tick.
func (s *suspension) within(d time.Duration) bool {
	return !s.last.IsZero() && s.received.Sub(s.last) < d
}
