package smi

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// warmUp is how long dashes may only mean that dmon has not measured yet. On a busy host
	// 2% of its third rows and 0.4% of its fourth are still dashes.
	warmUp = 3500 * time.Millisecond
	// counterLife lets counters bridge one late or failed row, and no more.
	counterLife = 2500 * time.Millisecond
)

// counterFeed holds dmon's latest counters for each card.
type counterFeed struct {
	mu      sync.Mutex
	latest  map[int]*Sample // timed by arrival
	started time.Time
	err     error
}

func (f *counterFeed) restart() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.latest, f.started, f.err = map[int]*Sample{}, time.Now(), nil
}

func (f *counterFeed) fail(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.started = time.Time{}
	if !isKind(err, Unsupported) { // a driver before 535, or cards that refuse dmon
		f.err = fmt.Errorf("GPM counters are missing: %w", err)
	}
}

func (f *counterFeed) put(s *Sample) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.latest[s.Index.Value] == nil {
		f.latest[s.Index.Value] = new(Sample)
	}
	s.Time = time.Now()
	*f.latest[s.Index.Value] = *s
}

func (f *counterFeed) addTo(round []Sample) (warmingUp bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range round {
		if from := f.latest[round[i].Index.Value]; from != nil && time.Since(from.Time) < counterLife {
			round[i].copyCounters(from)
		}
	}
	return time.Since(f.started) < warmUp, f.err
}

// streamCounters tries again without the cards that refuse dmon, as a lost one does, since one of
// them is enough for dmon to refuse them all.
func (w *watcher) streamCounters(ctx context.Context, cards []Card) error {
	err := w.streamDmon(ctx, cards)
	if len(cards) < 2 || !isKind(err, Unsupported) || !strings.Contains(err.Error(), refusedByCard) {
		return err
	}
	refusals := make([]error, len(cards))
	var wait sync.WaitGroup
	for i := range cards {
		wait.Go(func() {
			_, refusals[i] = w.client.query(ctx, append([]string{"dmon", "-s", "p", "-c", "1"}, only(cards[i:i+1])...)...)
		})
	}
	wait.Wait()
	var willing []Card
	for i, card := range cards {
		if refusals[i] == nil {
			willing = append(willing, card)
		}
	}
	if len(willing) == 0 {
		return err
	}
	return w.streamDmon(ctx, willing)
}

func (w *watcher) streamDmon(ctx context.Context, cards []Card) error {
	ids := make([]string, len(w.Counters))
	for i, f := range w.Counters {
		ids[i] = fmt.Sprint(f.counterID())
	}
	// dmon must print some group. With the default ones, a lost card stalls it in mid-line.
	args := append([]string{"dmon", "-s", "p", "--gpm-metrics", strings.Join(ids, ",")}, only(cards)...)
	var (
		decoder *Decoder
		s       Sample
		rows    = map[int]int{}
		whole   = newRowCheck(w.Counters)
	)
	return w.client.stream(ctx, args, time.Second+w.client.timeout(), func(line []byte) bool {
		if bytes.HasPrefix(line, []byte("#")) { // headers come again every 44 rows
			if decoder == nil {
				decoder = w.countersDecoder(strings.Fields(string(line[1:])))
			}
			return false
		}
		if decoder == nil || decoder.Decode(line, &s) == RowMismatch || !s.Index.Known {
			return false
		}
		if len(rows) == 0 {
			w.counters.restart()
		}
		s.DropWarmUp(rows[s.Index.Value])
		if rows[s.Index.Value]++; s.HasCounters() && whole.passes(&s) {
			w.counters.put(&s)
		}
		return true
	})
}

// rowCheck holds back the rows that dmon printed while it was still sampling, whose later GPM
// columns are dashes. Only the row before tells those from counters that the card does not have.
type rowCheck struct {
	asked    counterSet
	previous map[int]counterSet
}

func newRowCheck(counters []Field) *rowCheck {
	var whole Sample
	for _, f := range counters {
		whole.Set(f, 0)
	}
	return &rowCheck{asked: whole.knownCounters(), previous: map[int]counterSet{}}
}

func (c *rowCheck) passes(s *Sample) bool {
	expected, seen := c.previous[s.Index.Value]
	if !seen {
		expected = c.asked
	}
	known := s.knownCounters()
	c.previous[s.Index.Value] = known
	return known.covers(expected)
}

// countersDecoder finds the counters by position, since their names are up to the library.
func (w *watcher) countersDecoder(header []string) *Decoder {
	first := len(header) - len(w.Counters)
	if first < 1 || !slices.Contains(header, "gpu") {
		return nil
	}
	for i, f := range w.Counters {
		header[first+i] = f.String()
	}
	return NewDmonDecoder(header)
}

// processFeed holds the processes that the stream has named lately. Nothing marks a round in
// that stream, and a round without processes prints nothing, so rows simply expire.
type processFeed struct {
	mu       sync.Mutex
	running  bool
	rows     map[processKey]seenProcess
	unlisted map[int]time.Time
}

type seenProcess struct {
	Process
	at time.Time
}

func (f *processFeed) fail(error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.running = false
}

func (f *processFeed) current(cards []Card, interval time.Duration) map[int][]Process {
	f.mu.Lock()
	defer f.mu.Unlock()
	life := 2*interval + 500*time.Millisecond
	lists := map[int][]Process{}
	for _, card := range cards {
		if f.running && time.Since(f.unlisted[card.Index]) > life {
			lists[card.Index] = nil
		}
	}
	for key, row := range f.rows {
		if time.Since(row.at) > life {
			delete(f.rows, key)
		} else if list, known := lists[row.GPU]; known {
			lists[row.GPU] = append(list, row.Process)
		}
	}
	return lists
}

// processInterval is short enough to catch a job whatever the interval, and never hectic.
func (w *watcher) processInterval() time.Duration {
	return min(max(w.Interval, 200*time.Millisecond), 5*time.Second)
}

func (w *watcher) streamProcesses(ctx context.Context, cards []Card) error {
	f := &w.processes
	return w.client.stream(ctx, slices.Concat([]string{computeQuery}, only(cards), loop(w.processInterval())), 0, func(line []byte) bool {
		cells := splitCells(string(line), -1)
		if len(cells) != 3 {
			return false
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		if !f.running {
			f.running, f.rows, f.unlisted = true, map[processKey]seenProcess{}, map[int]time.Time{}
		}
		p, fault, ok := computeRow(cells[0], cells[1], cells[2], cards)
		switch {
		case ok && fault != "":
			f.unlisted[p.GPU] = time.Now()
		case ok:
			f.rows[p.key()] = seenProcess{p, time.Now()}
		}
		return ok
	})
}
