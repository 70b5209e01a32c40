package usage

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/smi"
)

// Options say what to report on.
type Options struct {
	Period
	Now  time.Time
	Zone *time.Location          // in which days begin
	Keep func(smi.Identity) bool // picks the cards; nil keeps all
}

// Report is the use of the logged cards over a period.
type Report struct {
	Since    time.Time `json:"since"`
	Until    time.Time `json:"until"`
	GPUCount int       `json:"gpu_count"`
	CardTime
	Users []User `json:"users"`
	Hosts []Host `json:"hosts"`
	GPUs  []GPU  `json:"gpus"`
	Days  []Day  `json:"days"`
	// Idle is who was idle at the end of the period. Current says that this is now.
	Idle    []IdleHolder `json:"idle"`
	Current bool         `json:"current"`

	// LoggedCards are all the cards that were met, also those that Options.Keep refused.
	LoggedCards []smi.Identity `json:"-"`
}

// User is one user's use of all the cards.
type User struct {
	Name string `json:"user"`
	Held
}

// Host is the time of one host's cards.
type Host struct {
	Name       string    `json:"host"`
	GPUCount   int       `json:"gpu_count"`
	LastSample time.Time `json:"last_sample"`
	CardTime
}

// GPU is the time of one card.
type GPU struct {
	Host  string `json:"host"`
	Index int    `json:"gpu"`
	UUID  string `json:"uuid"`
	CardTime
}

// Day is the time of all the cards on one day.
type Day struct {
	Date string `json:"day"`
	CardTime
}

// ErrNoSamples means that the logs, as far as they could be read, have no sample at all.
var ErrNoSamples = errors.New("the logs have no samples")

// Summarize reads usage logs, of any number of hosts, into one report.
func Summarize(sources []logs.Source, o Options) (Report, logs.Notes, error) {
	var notes logs.Notes
	t := newTally(o)
	readAhead(merged(sources, &notes), t.add)
	for _, name := range slices.Sorted(maps.Keys(t.hosts)) {
		t.hosts[name].finish(&notes)
	}
	if len(t.hosts) == 0 {
		return Report{}, notes, ErrNoSamples
	}
	if len(t.days) == 0 {
		return Report{}, notes, fmt.Errorf("the logs have no sample in that period: they run from %s to %s",
			t.clock(t.logged.Since), t.clock(t.logged.Until))
	}
	report := t.report(&notes)
	return report, notes, nil
}

func (t *tally) clock(at time.Time) string {
	return at.In(t.options.Zone).Format("2006-01-02 15:04")
}

func (t *tally) report(notes *logs.Notes) Report {
	since, until, _ := t.options.clip(t.logged.Since, t.logged.Until)
	r := Report{Since: since.UTC(), Until: until.UTC(), Users: t.userTotals(), Idle: []IdleHolder{}}
	seconds := until.Sub(since).Seconds()
	var all totals
	for _, name := range slices.Sorted(maps.Keys(t.hosts)) {
		host := t.hosts[name]
		if !host.last.IsZero() && !host.isLogging(until) {
			notes.Warnings = append(notes.Warnings, t.silenceOf(host))
		}
		host.spanGap()
		r.LoggedCards = append(r.LoggedCards, host.identities()...)
		if cards := host.kept(); len(cards) > 0 {
			sum := r.addHost(host, cards)
			all.add(&sum)
			r.Current = r.Current || host.isLogging(t.options.Now)
		}
	}
	r.GPUCount = len(r.GPUs)
	r.CardTime = all.asCardTime(seconds * float64(r.GPUCount))
	r.Days = t.dayTotals(Period{since, until}, r.GPUCount)
	sortLongestFirst(r.Idle)
	return r
}

func (t *tally) silenceOf(host *hostTally) string {
	if host.next.IsZero() {
		return fmt.Sprintf("%s has no sample after %s", host.name, t.clock(host.last))
	}
	return fmt.Sprintf("%s has no sample between %s and %s", host.name, t.clock(host.last), t.clock(host.next))
}

// addHost lists a host and its cards, and returns their sum.
func (r *Report) addHost(host *hostTally, cards []*cardTally) totals {
	seconds := r.Until.Sub(r.Since).Seconds()
	var sum totals
	for _, card := range cards {
		sum.add(&card.totals)
		r.GPUs = append(r.GPUs, GPU{host.name, card.Index.Value, card.UUID, card.asCardTime(seconds)})
	}
	count := len(cards)
	r.Hosts = append(r.Hosts, Host{host.name, count, host.last.UTC(), sum.asCardTime(seconds * float64(count))})
	if host.isLogging(r.Until) {
		r.Idle = append(r.Idle, host.spells.idleHolders(host.name, host.last)...)
	}
	return sum
}

// userTotals lists the users, the heaviest first.
func (t *tally) userTotals() []User {
	users := []User{}
	for name, user := range t.users {
		if user.held > 0 { // not one who is only in a sample that stands for no time
			users = append(users, User{name, user.asHeld()})
		}
	}
	slices.SortFunc(users, func(a, b User) int {
		return cmp.Or(cmp.Compare(b.Hours, a.Hours), cmp.Compare(a.Name, b.Name))
	})
	return users
}

// dayTotals lists every day of the period, those without a sample too.
func (t *tally) dayTotals(period Period, cards int) (days []Day) {
	for _, s := range t.stretches(period.Since, period.Until) {
		gpuSeconds := s.to.Sub(s.from).Seconds() * float64(cards)
		days = append(days, Day{s.day.start.Format(time.DateOnly), s.day.asCardTime(gpuSeconds)})
	}
	return days
}
