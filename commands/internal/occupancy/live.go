package occupancy

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// HistoryStep is the time that one point of a card's history stands for.
	HistoryStep = 3 * time.Second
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
	cards     map[int]*cardRecord
}

// cardRecord is what is remembered of one card.
type cardRecord struct {
	tracker verdict.Tracker
	history []historyPoint
}

// historyPoint sums the readings of one step, counted from the Unix epoch so that a point never
// changes once it is past.
type historyPoint struct {
	step  int64
	sum   float64
	count int
}

func stepOf(t time.Time) int64 { return t.UnixNano() / int64(HistoryStep) }

// Watch sends the status after each interval, until ctx ends or send returns false.
func (s Source) Watch(ctx context.Context, first Survey, interval time.Duration, send func(Update) bool) {
	m := &monitor{hostname: s.Hostname, interval: interval, cards: map[int]*cardRecord{}}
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
		record := m.cards[sample.Index.Value]
		if record == nil {
			record = &cardRecord{tracker: verdict.Tracker{Thresholds: verdict.Defaults()}}
			m.cards[sample.Index.Value] = record
		}
		record.tracker.Add(sample)
		if utilization, known := sample.Get(smi.Utilization); known {
			record.addToHistory(stepOf(now), utilization)
		}
	}
}

func (r *cardRecord) addToHistory(step int64, utilization float64) {
	r.history = slices.DeleteFunc(r.history, func(p historyPoint) bool { return p.step <= step-HistoryLength })
	if len(r.history) == 0 || r.history[len(r.history)-1].step != step {
		r.history = append(r.history, historyPoint{step: step})
	}
	last := &r.history[len(r.history)-1]
	last.sum += utilization
	last.count++
}

// historyUntil has a point for each step, which is unknown where there was no reading.
func (r *cardRecord) historyUntil(now time.Time) (means []smi.Optional[float64]) {
	if len(r.history) == 0 {
		return nil
	}
	// The step that has just begun may have no reading yet, which is no gap.
	end := max(r.history[len(r.history)-1].step, stepOf(now)-1)
	start := max(r.history[0].step, end-HistoryLength+1)
	means = make([]smi.Optional[float64], end-start+1)
	for _, p := range r.history {
		if p.step >= start && p.step <= end {
			means[p.step-start] = smi.Some(math.Round(p.sum / float64(p.count)))
		}
	}
	return means
}

func (m *monitor) update(now time.Time) Update {
	u := Update{
		Status:   ByCard(m.holders.Now(m.survey.Ledger, now), m.survey.Health, m.hostname),
		Warnings: slices.Clone(m.survey.Ledger.Warnings),
		Err:      m.surveyErr,
	}
	for i := range u.Status.GPUs {
		m.addRecord(&u.Status.GPUs[i], now)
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
func (m *monitor) addRecord(card *Card, now time.Time) {
	record := m.cards[card.Index]
	if record == nil {
		return
	}
	card.History = record.historyUntil(now)
	at := slices.IndexFunc(m.tick.Samples, func(s smi.Sample) bool { return s.Index.Value == card.Index })
	if at < 0 {
		return
	}
	card.setReadings(&m.tick.Samples[at])
	diagnosis := record.tracker.Steady()
	if !m.tick.WarmingUp || diagnosis.Basis != verdict.Coarse {
		card.Verdict = diagnosis.Verdict
		card.Basis = diagnosis.Basis
	}
}
