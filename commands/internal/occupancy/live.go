package occupancy

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// HistoryStep is the seconds that one point of a card's history stands for.
	HistoryStep = 3
	// HistoryLength is as many points as a wide screen has room for.
	HistoryLength = 60
)

// Update is the status now. Err says why it is not current.
type Update struct {
	Status   Status
	Warnings []string
	Err      error
}

// monitor joins the streams and the surveys of a live status.
type monitor struct {
	hostname  string
	survey    Survey
	surveyErr error
	// surveyDue is when the next survey is overdue.
	surveyDue time.Time
	interval  time.Duration
	tick      smi.Tick // the latest
	holders   activity.Live
	limits    verdict.Thresholds
	tracks    map[int]*track.Track // by index
}

// Watch sends the status after each interval, until ctx ends or send returns false.
func (s Source) Watch(ctx context.Context, first Survey, interval time.Duration, send func(Update) bool) {
	m := &monitor{hostname: s.Hostname, interval: interval, limits: verdict.Defaults(), tracks: map[int]*track.Track{}}
	m.addSurvey(time.Now(), surveyResult{Survey: first})
	feeds := s.startFeeds(ctx, first, interval)
	defer feeds.stop()
	due := time.NewTicker(interval)
	defer due.Stop()

	for wanted := send(m.update(time.Now())); wanted; {
		select {
		case <-ctx.Done():
			return
		case tick := <-feeds.ticks:
			m.addTick(time.Now(), tick)
		case row := <-feeds.rows:
			m.holders.AddProcess(time.Now(), row)
		case result := <-feeds.surveys:
			m.addSurvey(time.Now(), result)
		case <-due.C:
			wanted = send(m.update(time.Now()))
		}
	}
}

func (m *monitor) addSurvey(now time.Time, result surveyResult) {
	m.surveyErr = result.err
	if result.err == nil {
		m.survey = result.Survey
		m.surveyDue = now.Add(2 * max(m.interval, leastSurveyPause))
		m.holders.AddLedger(now, result.Ledger)
	}
}

func (m *monitor) addTick(now time.Time, tick smi.Tick) {
	m.tick = tick
	m.holders.AddSamples(now, tick.Samples)
	for i := range tick.Samples {
		sample := &tick.Samples[i]
		if m.tracks[sample.Index.Value] == nil {
			m.tracks[sample.Index.Value] = track.New(track.Options{Bytes: 1 << 20, Keep: HistoryStep * HistoryLength})
		}
		m.tracks[sample.Index.Value].Add(sample)
	}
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
	u := Update{
		Status:   ByCard(m.holders.Now(m.survey.Ledger, now), m.hostname),
		Warnings: slices.Clone(m.survey.Ledger.Warnings),
		Err:      m.surveyErr,
	}
	for i := range u.Status.GPUs {
		m.addRecord(&u.Status.GPUs[i])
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

// addRecord gives a card its history and, while its readings come in, its verdict.
func (m *monitor) addRecord(card *Card) {
	t := m.tracks[card.Index]
	if t == nil {
		return
	}
	card.History = historyOf(t)
	at := slices.IndexFunc(m.tick.Samples, func(s smi.Sample) bool { return s.Index.Value == card.Index })
	if at < 0 {
		return
	}
	card.setReadings(&m.tick.Samples[at])
	diagnosis := verdict.Steady(t, &m.limits)
	if !m.tick.WarmingUp || diagnosis.Basis != verdict.Coarse {
		card.Verdict = diagnosis.Verdict
		card.Basis = diagnosis.Basis
	}
}
