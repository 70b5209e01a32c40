package occupancy

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/cardstatus"
	"github.com/gpu-toolbox/gpu/commands/internal/feed"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// HistoryStep is the seconds that one point of a card's history stands for.
	HistoryStep = 3
	// HistoryLength is as many points as a wide screen has room for.
	HistoryLength = 60

	// leastSurveyPause spares the driver, since a survey starts nvidia-smi five times.
	leastSurveyPause = 2 * time.Second
	// pmonRetry is how long to wait before pmon is tried again. Some cards refuse it for good.
	pmonRetry = 30 * time.Second
)

// Update is the status now. Err says why it is not current.
type Update struct {
	Status   Status
	Warnings []string
	Err      error
}

// monitor joins the streams and the surveys of a live status.
type monitor struct {
	mu        sync.Mutex
	hostname  string
	survey    Survey
	surveyErr error
	// surveyDue is when the next survey is overdue.
	surveyDue time.Time
	interval  time.Duration
	tick      feed.Tick // the latest
	holders   activity.Live
	cards     *cardstatus.Monitor
}

// Watch sends the status after each interval, until ctx ends or send returns false. By then each
// nvidia-smi has been told to end.
func (s Source) Watch(ctx context.Context, first Survey, interval time.Duration, send func(Update) bool) {
	machine := feed.Machine{Client: s.Client, Host: s.Host, Cards: smi.Working(first.Ledger.Cards())}
	options := cardstatus.Options{Thresholds: verdict.Defaults(), History: HistoryStep * HistoryLength}
	m := &monitor{hostname: s.Hostname, interval: interval, cards: cardstatus.NewMonitor(machine, options)}
	m.addSurvey(time.Now(), first, nil)

	var feeds sync.WaitGroup
	defer feeds.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if len(machine.Cards) > 0 {
		feeds.Go(func() {
			for tick := range machine.Ticks(ctx, options.Feed(true)) {
				m.addTick(time.Now(), tick)
			}
		})
	}
	feeds.Go(func() {
		for again := true; again; again = pause.For(ctx, pmonRetry) {
			activity.WatchProcesses(ctx, s.Client, m.ledger(), m.addProcess)
		}
	})
	feeds.Go(func() {
		for pause.For(ctx, max(interval, leastSurveyPause)) {
			if survey, err := s.Survey(ctx); ctx.Err() == nil {
				m.addSurvey(time.Now(), survey, err)
			}
		}
	})
	for send(m.update(time.Now())) && pause.For(ctx, interval) {
	}
}

func (m *monitor) ledger() *ledger.Ledger {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.survey.Ledger
}

func (m *monitor) addSurvey(now time.Time, survey Survey, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.surveyErr = err
	if err == nil {
		m.survey = survey
		m.surveyDue = now.Add(2 * max(m.interval, leastSurveyPause))
		m.holders.AddLedger(now, survey.Ledger)
	}
}

func (m *monitor) addTick(now time.Time, tick feed.Tick) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tick = tick
	m.holders.AddSamples(now, tick.Samples)
	m.cards.Tick(tick)
}

func (m *monitor) addProcess(row smi.ProcessActivity) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.holders.AddProcess(time.Now(), row)
}

// historyOf has a point for each step, which is unknown where there was no reading. The steps are
// counted from the track's start, so that a point never changes once it is past.
func historyOf(t *track.Track) (means []smi.Optional[float64]) {
	const jitter = 0.5 // seconds; samples come about a second apart
	last := int((t.Span().To + jitter) / HistoryStep)
	for step := max(last-HistoryLength+1, 0); step <= last; step++ {
		from := float64(step * HistoryStep)
		sum := t.Sum(track.Window{From: min(from, t.Span().To), To: from + HistoryStep})
		mean := sum.Mean(track.Busy)
		mean.Value = math.Round(mean.Value)
		means = append(means, mean)
	}
	return means
}

func (m *monitor) update(now time.Time) Update {
	m.mu.Lock()
	defer m.mu.Unlock()
	u := Update{
		Status:   ByCard(m.holders.Now(m.survey.Ledger, now), m.hostname),
		Warnings: slices.Clone(m.survey.Ledger.Warnings),
		Err:      m.surveyErr,
	}
	for position, answer := range m.cards.Statuses() {
		if at := slices.IndexFunc(u.Status.GPUs, func(c Card) bool { return c.Index == answer.Index }); at >= 0 {
			m.addAnswer(&u.Status.GPUs[at], &answer, m.cards.Track(position))
		}
	}
	for i := range u.Status.Processes {
		if p := &u.Status.Processes[i]; p.IsLiving() {
			p.Rank = m.tick.Jobs.Ranks[p.PID]
			p.CPU = m.tick.CPU[p.PID]
		}
	}
	// While surveys still come, a broken stream costs only the history and the verdicts.
	streamIsBroken := len(m.tick.Samples) == 0 && m.tick.Err != nil
	switch {
	case u.Err != nil || !streamIsBroken:
	case now.After(m.surveyDue):
		u.Err = m.tick.Err
	default:
		u.Warnings = append(u.Warnings, "no history or verdicts: "+m.tick.Err.Error())
	}
	return u
}

// addAnswer gives a card its history and, while its readings come in, what gpu bound says of it.
func (m *monitor) addAnswer(card *Card, answer *cardstatus.Status, t *track.Track) {
	if t.Samples() > 0 {
		card.History = historyOf(t)
	}
	if at := slices.IndexFunc(m.tick.Samples, func(s smi.Sample) bool { return s.Index.Value == card.Index }); at >= 0 {
		card.setReadings(&m.tick.Samples[at])
	}
	if answer.Stale || answer.WarmingUp {
		return
	}
	card.Verdict = answer.Verdict
	card.Basis = answer.Basis
	card.Finding = &answer.Finding
	card.Standstill = answer.Standstill
}
