package smi

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"
)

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
	life := 2*interval + 500*time.Millisecond // one late round does not end a process
	lists := map[int][]Process{}
	for _, card := range cards {
		if f.running && time.Since(f.unlisted[card.Index]) > life {
			lists[card.Index] = nil
		}
	}
	for key, row := range f.rows {
		if time.Since(row.at) > life {
			delete(f.rows, key)
			continue
		}
		if list, known := lists[row.GPU]; known {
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
	args := slices.Concat([]string{computeQuery}, only(cards), loop(w.processInterval()))
	const anySilence = math.MaxInt64 // a machine without processes prints nothing
	return w.client.stream(ctx, args, anySilence, func(line []byte) bool {
		return w.processes.take(string(line), cards)
	})
}

// take reports whether the line was a row. The header is none, but shows that the stream runs.
func (f *processFeed) take(line string, cards []Card) bool {
	cells := splitCells(line, -1)
	if len(cells) != 3 {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.running {
		f.running = true
		f.rows = map[processKey]seenProcess{}
		f.unlisted = map[int]time.Time{}
	}
	p, fault, ok := computeRow(cells[0], cells[1], cells[2], cards)
	switch {
	case ok && fault != "":
		f.unlisted[p.GPU] = time.Now()
	case ok:
		f.rows[p.key()] = seenProcess{p, time.Now()}
	}
	return ok
}
