package smi

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// WatchOptions says what [Client.Watch] streams.
type WatchOptions struct {
	Cards    []Card
	Interval time.Duration
	// Counters are the GPM counters to add to the samples of cards that have them. Asking for
	// any also brings [SampledPCIeRX] and [SampledPCIeTX], which cards without counters have too.
	Counters []Field
	// SpareIDs gives the GPM id for each of the [SpareCounters] among the counters.
	SpareIDs map[Field]int
	// Fields are further --query-gpu fields, whose cells go to [Sample.Extra].
	Fields []string
	// Processes asks for [Tick.Processes].
	Processes bool
	// Fresh is for a display of the present. Rounds that have grown old are dropped, and a silence
	// is made known after a few seconds, long before the timeout restarts the stream.
	Fresh bool
}

// Tick is one round of samples, or the news that there is none.
type Tick struct {
	Samples []Sample
	// Err, without samples, says that the stream died or went silent and will be restarted.
	// With samples it says that a part is missing: a card, or the counters.
	Err error
	// WarmingUp means that it is too early to tell a card without counters from one with.
	WarmingUp bool
	// Processes holds, by card index, the compute processes of each card whose list is known.
	Processes map[int][]Process
}

const (
	watchFields = "timestamp,index,uuid,memory.used,memory.free,memory.total,utilization.gpu,utilization.memory," +
		"power.draw,enforced.power.limit,temperature.gpu,temperature.memory,clocks.sm,clocks_throttle_reasons.active,clocks.max.sm"
	firstBackOff = time.Second
	lastBackOff  = 30 * time.Second
)

// watcher joins the streams. The query stream sets the pace; the others leave their latest rows.
type watcher struct {
	client *Client
	WatchOptions
	ticks     chan Tick
	dmon      dmonFeed
	processes processFeed
}

// Watch streams samples until ctx ends, with one long-lived nvidia-smi each for the readings,
// the counters and the processes. The channel closes once they have all been told to stop.
func (c *Client) Watch(ctx context.Context, o WatchOptions) <-chan Tick {
	w := &watcher{client: c, WatchOptions: o, ticks: make(chan Tick, 1)}
	var streams sync.WaitGroup
	sendFailure := func(err error) { w.send(ctx, Tick{Err: err}) }
	streams.Go(func() { w.keepRunning(ctx, w.streamReadings, sendFailure) })
	if len(o.Counters) > 0 {
		w.dmon.restart(true)
		streams.Go(func() { w.keepRunning(ctx, w.streamDmon, w.dmon.fail) })
	}
	if o.Processes {
		streams.Go(func() { w.keepRunning(ctx, w.streamProcesses, w.processes.fail) })
	}
	go func() {
		streams.Wait()
		close(w.ticks)
	}()
	if o.Fresh {
		return w.keepFresh(ctx)
	}
	return w.ticks
}

func (w *watcher) send(ctx context.Context, t Tick) {
	if ctx.Err() != nil { // our signal cuts short a call that hangs, and nvidia-smi then prints its row
		return
	}
	select {
	case w.ticks <- t:
	case <-ctx.Done():
	}
}

// keepRunning restarts a stream with back-off, for as long as a restart could help.
func (w *watcher) keepRunning(ctx context.Context, run func(context.Context, []Card) error, failed func(error)) {
	cards := w.Cards
	pause := firstBackOff
	for {
		started := time.Now()
		err := run(ctx, cards)
		if ctx.Err() != nil {
			return
		}
		failed(err)
		if IsKind(err, Unsupported) || IsKind(err, UnknownField) {
			return
		}
		if time.Since(started) > 2*lastBackOff {
			pause = firstBackOff
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = min(2*pause, lastBackOff)
		if IsKind(err, CardLost) {
			cards = w.survivors(ctx, cards)
		}
	}
}

// survivors leaves out the cards that would fail a stream for all the others.
func (w *watcher) survivors(ctx context.Context, fallback []Card) []Card {
	now, _ := w.client.Cards(ctx) // on failure there are none, and the next attempt says why
	left := slices.DeleteFunc(Working(now), func(c Card) bool { return indexOfBus(w.Cards, c.BusID) < 0 })
	if len(left) == 0 {
		return fallback
	}
	return left
}

// loop gives the interval in milliseconds, since nvidia-smi takes `-l 0.5` to mean five seconds.
func loop(interval time.Duration) []string {
	return []string{"--format=csv", "-lms", fmt.Sprint(max(1, interval.Milliseconds()))}
}

func (w *watcher) streamReadings(ctx context.Context, cards []Card) error {
	var (
		decoder *RowDecoder
		clock   rowClock
		round   []Sample
	)
	flush := func() {
		w.send(ctx, w.assemble(round))
		round = make([]Sample, 0, len(cards))
	}
	take := func(line []byte) bool {
		if decoder == nil {
			decoder = w.readingsDecoder(string(line))
			return false
		}
		var s Sample
		if decoder.Decode(line, &s) == RowMismatch || !s.Index.Known {
			return false
		}
		s.Time = clock.correct(s.Time, time.Now())
		if len(round) > 0 && s.Index.Value <= round[len(round)-1].Index.Value {
			flush() // a card was missing from the last round
		}
		round = append(round, s)
		if len(round) == len(cards) {
			flush()
		}
		return true
	}
	query := "--query-gpu=" + strings.Join(append([]string{watchFields}, w.Fields...), ",")
	args := slices.Concat([]string{query}, only(cards), loop(w.Interval))
	return w.client.stream(ctx, args, w.Interval+w.client.timeout(), take)
}

// readingsDecoder returns nil for a line that is not the header.
func (w *watcher) readingsDecoder(line string) *RowDecoder {
	header := splitCells(line, -1)
	if header[0] != "timestamp" || len(header) <= len(w.Fields) {
		return nil
	}
	d := NewDecoder(header[:len(header)-len(w.Fields)])
	for range w.Fields {
		d.columns = append(d.columns, column{kind: extraColumn})
	}
	return d
}

func (w *watcher) assemble(round []Sample) Tick {
	t := Tick{Samples: round}
	t.WarmingUp, t.Err = w.dmon.addTo(round)
	if w.Processes {
		t.Processes = w.processes.current(w.Cards, w.processInterval())
	}
	var silent []Card
	for _, card := range w.Cards {
		at := slices.IndexFunc(round, func(s Sample) bool { return s.Index.Value == card.Index })
		if at < 0 || round[at].UUID == "" && card.UUID != "" {
			silent = append(silent, card)
		}
		if at >= 0 {
			round[at].Identity = card.Identity()
		}
	}
	if len(silent) > 0 {
		t.Err = stoppedAnswering(silent)
	}
	return t
}

func stoppedAnswering(cards []Card) error {
	names := make([]string, len(cards))
	for i, card := range cards {
		names[i] = fmt.Sprintf("GPU %d (%s)", card.Index, card.BusID)
	}
	subject := "it has"
	if len(cards) > 1 {
		subject = "they have"
	}
	return &Error{CardLost, strings.Join(names, ", ") + " cannot be read: " + subject + " stopped answering"}
}

// Headers returns the header cell, with its unit, that nvidia-smi prints for each --query-gpu
// field. A field that the driver does not have is an [UnknownField] error.
func (c *Client) Headers(ctx context.Context, card Card, fields []string) ([]string, error) {
	out, err := c.query(ctx, append([]string{"--query-gpu=" + strings.Join(fields, ","), "--format=csv"}, only([]Card{card})...)...)
	if err != nil {
		return nil, err
	}
	line, _, _ := strings.Cut(out, "\n")
	header := splitCells(line, -1)
	if len(header) != len(fields) {
		return nil, unreadable(out)
	}
	return header, nil
}
