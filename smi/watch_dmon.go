package smi

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// warmUp is how long dashes may only mean that dmon has not measured yet. On a busy host
	// 2% of its third rows and 0.4% of its fourth are still dashes.
	warmUp = 3500 * time.Millisecond
	// dmonRowLife lets a row bridge one late or failed row, and no more.
	dmonRowLife = 2500 * time.Millisecond
)

// dmonFeed holds what dmon last gave for each card. The samples are timed by their arrival.
type dmonFeed struct {
	mu       sync.Mutex
	counters map[int]*Sample // the latest whole set
	traffic  map[int]*Sample // the latest row, for its PCIe columns
	started  time.Time       // zero while no counters are to be expected
	err      error
}

func (f *dmonFeed) restart(withCounters bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.counters = map[int]*Sample{}
	f.traffic = map[int]*Sample{}
	f.err = nil
	f.started = time.Time{}
	if withCounters {
		f.started = time.Now()
	}
}

func (f *dmonFeed) fail(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.started = time.Time{}
	if !IsKind(err, Unsupported) { // cards that refuse dmon have nothing to miss
		f.err = fmt.Errorf("GPM counters are missing: %w", err)
	}
}

func (f *dmonFeed) put(s *Sample, wholeCounters bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	row := *s
	row.Time = time.Now()
	f.traffic[s.Index.Value] = &row
	if wholeCounters {
		f.counters[s.Index.Value] = &row
	}
}

func (f *dmonFeed) addTo(round []Sample) (warmingUp bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	current := func(row *Sample) bool { return row != nil && time.Since(row.Time) < dmonRowLife }
	for i := range round {
		s := &round[i]
		if row := f.counters[s.Index.Value]; current(row) {
			s.copyCounters(row)
		}
		if row := f.traffic[s.Index.Value]; current(row) {
			copyTraffic(s, row)
		}
	}
	return time.Since(f.started) < warmUp, f.err
}

func copyTraffic(to, from *Sample) {
	for _, f := range [...]Field{SampledPCIeRX, SampledPCIeTX} {
		if v, known := from.Get(f); known {
			to.Set(f, v)
		}
	}
}

// streamDmon asks for less when dmon refuses: first without the cards that it will not serve, as a
// lost one, since one of them is enough for it to refuse them all.
func (w *watcher) streamDmon(ctx context.Context, cards []Card) error {
	err := w.streamDmonOf(ctx, cards)
	if len(cards) < 2 || !isRefusedByCard(err) {
		return err
	}
	willing := w.servedByDmon(ctx, cards)
	if len(willing) == 0 {
		return err
	}
	return w.streamDmonOf(ctx, willing)
}

// streamDmonOf goes on without counters on a driver before 535, which still gives PCIe traffic.
func (w *watcher) streamDmonOf(ctx context.Context, cards []Card) error {
	err := w.runDmon(ctx, cards, w.Counters)
	if IsKind(err, Unsupported) && !isRefusedByCard(err) {
		return w.runDmon(ctx, cards, nil)
	}
	return err
}

func isRefusedByCard(err error) bool {
	return IsKind(err, Unsupported) && strings.Contains(err.Error(), refusedByCard)
}

func (w *watcher) servedByDmon(ctx context.Context, cards []Card) []Card {
	refusals := make([]error, len(cards))
	var wait sync.WaitGroup
	for i, card := range cards {
		wait.Go(func() { refusals[i] = w.client.TryCounters(ctx, card, nil) })
	}
	wait.Wait()
	var willing []Card
	for i, card := range cards {
		if refusals[i] == nil {
			willing = append(willing, card)
		}
	}
	return willing
}

// TryCounters returns an [Unsupported] error if dmon refuses the card, or one of the GPM ids.
func (c *Client) TryCounters(ctx context.Context, card Card, ids []int) error {
	_, err := c.query(ctx, append(dmonArgs([]Card{card}, ids), "-c", "1")...)
	return err
}

// dmonArgs asks for power and PCIe traffic. With the default groups, a lost card stalls dmon in mid-line.
func dmonArgs(cards []Card, ids []int) []string {
	args := []string{"dmon", "-s", "pt"}
	if len(ids) > 0 {
		texts := make([]string, len(ids))
		for i, id := range ids {
			texts[i] = strconv.Itoa(id)
		}
		args = append(args, "--gpm-metrics", strings.Join(texts, ","))
	}
	return append(args, only(cards)...)
}

func (w *watcher) runDmon(ctx context.Context, cards []Card, counters []Field) error {
	ids := make([]int, len(counters))
	for i, f := range counters {
		ids[i] = f.counterID()
		if id, lent := w.SpareIDs[f]; lent {
			ids[i] = id
		}
	}
	reader := newDmonReader(&w.dmon, counters)
	return w.client.stream(ctx, dmonArgs(cards, ids), time.Second+w.client.timeout(), reader.take)
}

// dmonReader passes the rows of one run of dmon to the feed.
type dmonReader struct {
	feed     *dmonFeed
	counters []Field
	decoder  *RowDecoder
	sample   Sample
	rows     map[int]int // by card
	asked    FieldSet
	previous map[int]FieldSet
}

func newDmonReader(feed *dmonFeed, counters []Field) *dmonReader {
	var whole Sample
	for _, f := range counters {
		whole.Set(f, 0)
	}
	return &dmonReader{
		feed: feed, counters: counters, asked: whole.knownCounters(),
		rows: map[int]int{}, previous: map[int]FieldSet{},
	}
}

// take reports whether the line was a row.
func (r *dmonReader) take(line []byte) bool {
	if header, isHeader := bytes.CutPrefix(line, []byte("#")); isHeader {
		if r.decoder == nil { // headers come again every 44 rows
			r.decoder = r.decoderFor(strings.Fields(string(header)))
		}
		return false
	}
	s := &r.sample
	if r.decoder == nil || r.decoder.Decode(line, s) == RowMismatch || !s.Index.Known {
		return false
	}
	if len(r.rows) == 0 {
		r.feed.restart(len(r.counters) > 0)
	}
	s.DropWarmUp(r.rows[s.Index.Value])
	r.rows[s.Index.Value]++
	r.feed.put(s, s.HasCounters() && r.isWhole(s))
	return true
}

// decoderFor finds the counters by position, since their names are up to the library.
func (r *dmonReader) decoderFor(header []string) *RowDecoder {
	first := len(header) - len(r.counters)
	if first < 1 || !slices.Contains(header, "gpu") {
		return nil
	}
	for i, f := range r.counters {
		header[first+i] = f.String()
	}
	return NewDmonDecoder(header)
}

// isWhole is false for a row that dmon printed while it was still sampling, whose later GPM columns
// are dashes. Only the row before tells those from counters that the card does not have.
func (r *dmonReader) isWhole(s *Sample) bool {
	expected, seen := r.previous[s.Index.Value]
	if !seen {
		expected = r.asked
	}
	known := s.knownCounters()
	r.previous[s.Index.Value] = known
	return known.covers(expected)
}
