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

// ErrNoSamples means that the logs, as far as they could be read, have no sample at all.
var ErrNoSamples = errors.New("the logs have no samples")

// summary is a report in the making.
type summary struct {
	Report
	options Options
	notes   logs.Notes
	all     totals
	users   map[string]*totals
	days    map[int64]*totals
}

// Summarize reads usage logs, of any number of hosts, into one report.
func Summarize(sources []logs.Source, o Options) (Report, logs.Notes, error) {
	logged := cards{calendar: calendar{Period: o.Period, zone: o.Zone}, byUUID: map[string]*card{}, byPlace: map[place]*card{}}
	s := summary{options: o, notes: readAll(sources, logged.add), users: map[string]*totals{}, days: map[int64]*totals{}}
	if len(logged.all) == 0 || logged.refused != nil {
		return Report{}, s.notes, cmp.Or(logged.refused, ErrNoSamples)
	}
	hosts, span := logged.finish(o.Now)
	since, until, overlaps := o.clip(span.Since, span.Until)
	if !overlaps {
		return Report{}, s.notes, fmt.Errorf("the logs have no sample in that period: they run from %s to %s", s.clock(span.Since), s.clock(span.Until))
	}
	s.Report = Report{Since: since.UTC(), Until: until.UTC(), Users: []User{}, Hosts: []Host{}, GPUs: []GPU{}, Idle: []IdleHolder{}}
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		s.addHost(name, hosts[name])
	}
	s.conclude(&logged.calendar)
	return s.Report, s.notes, nil
}

func (s *summary) clock(at time.Time) string { return at.In(s.options.Zone).Format("2006-01-02 15:04") }

func (s *summary) seconds() float64 { return s.Until.Sub(s.Since).Seconds() }

func (s *summary) warnf(format string, args ...any) {
	s.notes.Warnings = append(s.notes.Warnings, fmt.Sprintf(format, args...))
}

func (s *summary) addHost(name string, cards []*card) {
	if worst := slices.MaxFunc(cards, func(a, b *card) int { return a.leftOut - b.leftOut }); worst.leftOut > 0 {
		s.warnf("%s: left out %d of %d samples, since the clock was wrong or the log is not in the order of time", name, worst.leftOut, worst.samples)
	}
	latest := slices.MaxFunc(cards, func(a, b *card) int { return a.lastRun().last.Time.Compare(b.lastRun().last.Time) }).lastRun()
	host := Host{Name: name, LastSample: latest.last.Time.UTC()}
	if !host.LastSample.IsZero() && !latest.isCurrent(host.LastSample, s.Until) {
		s.warnf("%s has no sample between %s and %s", name, s.clock(host.LastSample), s.clock(s.Until))
	}

	var (
		sum, inPlace totals
		previous     *card
		ends         []*run // of the cards that were being logged at the end
	)
	for _, c := range slices.DeleteFunc(cards, s.leavesOut) {
		if previous == nil || !c.replaces(previous) {
			inPlace = totals{}
			host.GPUCount++
			s.GPUs = append(s.GPUs, GPU{})
		}
		previous = c
		s.addCard(c, &inPlace, &sum)
		s.GPUs[len(s.GPUs)-1] = GPU{name, c.place().index, c.uuid, inPlace.asCardTime(s.seconds())}
		if end := c.lastRun(); end.isCurrent(end.last.Time, s.Until) {
			ends = append(ends, end)
		}
	}
	if host.GPUCount > 0 {
		host.CardTime = sum.asCardTime(s.seconds() * float64(host.GPUCount))
		s.Hosts = append(s.Hosts, host)
		s.Idle = append(s.Idle, idleHolders(ends)...)
		s.Current = s.Current || latest.isCurrent(host.LastSample, s.options.Now)
	}
}

// leavesOut notes a card as logged, and reports that it was not chosen or is of another period.
func (s *summary) leavesOut(c *card) bool {
	identity := smi.Identity{Index: smi.Some(c.place().index), UUID: c.uuid}
	s.LoggedCards = append(s.LoggedCards, identity)
	_, _, inPeriod := s.options.clip(c.span().Since, c.span().Until)
	return !inPeriod || s.options.Keep != nil && !s.options.Keep(identity)
}

func (s *summary) addCard(c *card, place, host *totals) {
	for _, r := range c.runs {
		for key, use := range r.totals {
			for _, sum := range []*totals{place, host, &s.all, entry(s.users, key.user), entry(s.days, key.day)} {
				sum.add(use)
			}
		}
	}
}

// conclude lists the users, the heaviest first, and every day of the period.
func (s *summary) conclude(c *calendar) {
	s.GPUCount = len(s.GPUs)
	s.CardTime = s.all.asCardTime(s.seconds() * float64(s.GPUCount))
	for name, user := range s.users {
		if user.held > 0 {
			s.Users = append(s.Users, User{name, user.asHeld()})
		}
	}
	slices.SortFunc(s.Users, func(a, b User) int { return cmp.Or(cmp.Compare(b.Hours, a.Hours), cmp.Compare(a.Name, b.Name)) })
	for part := range c.stretches(s.Since, s.Until) {
		date := part.from.In(c.zone).Format(time.DateOnly)
		s.Days = append(s.Days, Day{date, entry(s.days, part.day).asCardTime(part.seconds() * float64(s.GPUCount))})
	}
	slices.SortFunc(s.Idle, func(a, b IdleHolder) int {
		return cmp.Or(cmp.Compare(b.Idle, a.Idle), cmp.Compare(a.Host, b.Host), a.GPU-b.GPU, a.PID.Value-b.PID.Value)
	})
}

// idleHolders takes the last runs of one host's cards.
func idleHolders(ends []*run) (holders []IdleHolder) {
	for _, r := range ends {
		for _, h := range r.holders {
			if !h.isIdle() {
				continue
			}
			memory := smi.Optional[int64]{Value: int64(h.Memory.Value * (1 << 20)), Known: h.Memory.Known}
			holders = append(holders, IdleHolder{
				User: h.owner(), Host: h.Host, GPU: h.GPU, PID: h.PID, Program: h.Program, Memory: memory,
				Since: h.idleSince.UTC(), Idle: h.Time.Sub(h.idleSince).Seconds(), WorksOn: worksOn(h.process(), ends),
			})
		}
	}
	return holders
}

func worksOn(p process, ends []*run) (gpus []int) {
	for _, r := range ends {
		if slices.ContainsFunc(r.holders, func(h holder) bool { return h.process() == p && h.state() == working }) {
			gpus = append(gpus, r.last.GPU)
		}
	}
	return gpus
}
