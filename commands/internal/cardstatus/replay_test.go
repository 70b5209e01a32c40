package cardstatus

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

func play(ctx context.Context, r *Replay, text string, send func(Round) bool) {
	logs.Load([]logs.Source{logs.FromText("a.log", text)}, smilog.Options{}, func(log *logs.Reader) bool {
		r.Play(ctx, log, send)
		return true
	})
}

func queryLog(rounds, cards int) string {
	var text strings.Builder
	text.WriteString("timestamp, index, utilization.gpu [%]\n")
	for second := range rounds {
		for card := range cards {
			fmt.Fprintf(&text, "2026/01/05 10:%02d:%02d.000, %d, %d %%\n", second/60, second%60, card, 30*(card%3))
		}
	}
	return text.String()
}

func TestReplayGivesRoundsOfTheChosenCardsAndTheWarnings(t *testing.T) {
	replay := &Replay{Chosen: func(id smi.Identity) bool { return id.Index.Value != 1 }}
	monitor := newMonitor(0)
	var got []string
	var last Round
	play(t.Context(), replay, queryLog(2, 3)+"2026/01/05 10:00:02.000, 2, 60 %\n2026/01/05 10:0", func(round Round) bool {
		monitor.AddRound(round)
		for _, s := range monitor.StatusesIn(round) {
			got = append(got, fmt.Sprintf("%d %s %s", round.Time.Second(), s.Label, s.Verdict))
		}
		last = round
		return true
	})
	want := "0 GPU 0 idle, 0 GPU 2 starved, 1 GPU 0 idle, 1 GPU 2 starved, 2 GPU 2 starved"
	if strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
	if !last.Last || len(last.Warnings) == 0 {
		t.Errorf("the cut-off line gave no warning: %+v", last.Warnings)
	}
}

func TestAPausedReplayGoesNoFurther(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	replay := &Replay{Chosen: everyCard}
	rounds := 0
	play(ctx, replay, queryLog(5, 1), func(Round) bool {
		rounds++
		if rounds == 2 {
			replay.Paused.Store(true)
			stop() // which only a replay that waits takes note of
		}
		return true
	})
	if rounds != 2 {
		t.Errorf("%d rounds were played", rounds)
	}
}

// The time for a row should not depend on the number of cards.
func BenchmarkReplay(b *testing.B) {
	const rounds = 20
	for _, cards := range []int{100, 1000} {
		text := queryLog(rounds, cards)
		b.Run(fmt.Sprint(cards, "cards"), func(b *testing.B) {
			for b.Loop() {
				monitor := newMonitor(0)
				play(b.Context(), &Replay{Chosen: everyCard}, text, func(round Round) bool {
					monitor.AddRound(round)
					return len(monitor.StatusesIn(round)) == cards
				})
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rounds*cards), "ns/row")
		})
	}
}
