// Package hosts runs gpu on several machines at once, and collects their reports. All that a host
// sends is outside text.
package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// mostConnecting bounds the ssh processes that are logging in at one time.
	mostConnecting = 128
	// A host that is lost under a watch is tried again, less and less often.
	firstRetry, lastRetry = time.Second, 15 * time.Second
	// deniedRetry stays under the five failed logins in ten minutes for which fail2ban shuts a client out.
	deniedRetry = 5 * time.Minute
)

// A Runner runs gpu on a host until it or ctx ends. It calls busy to be given more time.
type Runner func(ctx context.Context, host string, output io.Writer, busy func()) error

// Lab is the hosts, and the one question that they are all asked.
type Lab[Report any] struct {
	Names []string
	Run   Runner
	// Connect is the time allowed for reaching a host, and Work the time for its first report.
	Connect, Work time.Duration
	// Interval is the pause between a host's reports under a watch, and zero for a single report.
	Interval time.Duration

	connecting chan struct{}
	mu         sync.Mutex
	answers    []Answer[Report]
}

// gathering is how long a screen stays empty for the sake of a slow host.
const gathering = 2 * time.Second

// Ask returns each host's answer, once the slowest has given it or run out of time. Meanwhile it
// tells late of the hosts that keep the others waiting.
func (l *Lab[Report]) Ask(ctx context.Context, late func(hosts []string)) []Answer[Report] {
	following := l.start(ctx)
	impatience := time.AfterFunc(gathering, func() {
		var silent []string
		for _, answer := range l.latest() {
			if answer.Error.Value == notYet {
				silent = append(silent, answer.Host)
			}
		}
		if len(silent) > 0 {
			late(silent)
		}
	})
	defer impatience.Stop()
	following.Wait()
	return l.latest()
}

// Watch sends the latest answers after each interval, and whenever a host comes or goes, until ctx
// ends or send returns false.
func (l *Lab[Report]) Watch(ctx context.Context, send func([]Answer[Report]) bool) {
	const step = 100 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	defer l.start(ctx).Wait()
	defer cancel()
	var sent []Answer[Report]
	for due := time.Now().Add(gathering); pause.For(ctx, step); {
		answers := l.latest()
		isNews := !slices.EqualFunc(answers, sent, func(a, b Answer[Report]) bool { return a.Error == b.Error })
		isGathering := sent == nil && slices.ContainsFunc(answers, func(a Answer[Report]) bool { return a.Error.Value == notYet })
		if time.Until(due) > step/2 && (isGathering || !isNews) {
			continue
		}
		if !send(answers) {
			return
		}
		sent = answers
		due = time.Now().Add(l.Interval)
	}
}

const notYet = "no answer yet"

func (l *Lab[Report]) start(ctx context.Context) *sync.WaitGroup {
	l.connecting = make(chan struct{}, mostConnecting)
	l.answers = make([]Answer[Report], len(l.Names))
	var following sync.WaitGroup
	for i := range l.Names {
		l.note(i, Answer[Report]{Error: smi.Some(notYet)})
		following.Go(func() { l.follow(ctx, i) })
	}
	return &following
}

func (l *Lab[Report]) note(position int, answer Answer[Report]) {
	answer.Host = l.Names[position]
	l.mu.Lock()
	defer l.mu.Unlock()
	l.answers[position] = answer
}

func (l *Lab[Report]) latest() []Answer[Report] {
	l.mu.Lock()
	defer l.mu.Unlock()
	answers := slices.Clone(l.answers)
	markAliases(answers)
	return answers
}

// follow keeps one host's answer up to date. An error takes the place of its last report, whose
// free cards may be free no more.
func (l *Lab[Report]) follow(ctx context.Context, position int) {
	for retry := firstRetry; ; retry = min(2*retry, lastRetry) {
		err := l.listen(ctx, l.Names[position], func(answer Answer[Report]) {
			l.note(position, answer)
			retry = firstRetry
		})
		if err == nil || ctx.Err() != nil {
			return
		}
		l.note(position, Answer[Report]{Error: smi.Some(fmt.Sprintf("%.300s", words.Clean(err.Error())))})
		if strings.Contains(err.Error(), "Permission denied (") {
			retry = deniedRetry
		}
		if l.Interval == 0 || !pause.For(ctx, retry) {
			return
		}
	}
}

// listen makes one connection. It returns nil only when it has the single report that was wanted.
func (l *Lab[Report]) listen(ctx context.Context, host string, deliver func(Answer[Report])) error {
	l.connecting <- struct{}{}
	connected := sync.OnceFunc(func() { <-l.connecting })
	defer connected()

	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	patience := l.Connect + l.Work
	silence := time.AfterFunc(patience, hangUp)
	defer silence.Stop()
	output, sink := io.Pipe()
	ended := make(chan error)
	go func() {
		err := l.Run(ctx, host, sink, func() { silence.Reset(l.Connect + l.Work) })
		_ = sink.Close()
		ended <- err
	}()

	started := time.Now()
	answered := false
	readErr := readAnswers(output, func(answer Answer[Report]) bool {
		if !answered { // The host has shown how long a report takes it, so its silence is noticed sooner.
			patience = l.Interval + min(patience, l.Connect+2*time.Since(started))
		}
		answered = true
		silence.Reset(patience)
		connected()
		deliver(answer)
		return l.Interval > 0
	})
	wasSilent := ctx.Err() != nil
	hangUp()
	_ = output.Close()
	runErr := <-ended
	switch {
	case answered && l.Interval == 0:
		return nil
	case wasSilent && runErr != nil:
		return fmt.Errorf("no answer in %v: %w", patience.Round(time.Second), runErr)
	case wasSilent:
		return fmt.Errorf("no answer in %v", patience.Round(time.Second))
	case answered:
		return cmp.Or(readErr, runErr, errors.New("its gpu has ended"))
	}
	return cmp.Or(readErr, runErr, errNoReport)
}
