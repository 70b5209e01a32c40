package cardstatus

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

func play(text string, chosen func(smi.Identity) bool, take func(Round)) {
	logs.Load([]logs.Source{logs.FromText("a.log", text)}, smilog.Options{}, func(log *logs.Reader) bool {
		for round := range newMonitor(0).Replay(log, chosen) {
			take(round)
		}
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

func TestReplayGivesRoundsOfTheChosenCards(t *testing.T) {
	var got []string
	play(queryLog(2, 3)+"2026/01/05 10:00:02.000, 2, 60 %\n", func(id smi.Identity) bool { return id.Index.Value != 1 }, func(round Round) {
		for _, s := range round.Statuses {
			got = append(got, fmt.Sprintf("%d %s %s", round.Time.Second(), s.Label, s.Verdict))
		}
		if round.Last {
			got = append(got, "end")
		}
	})
	if strings.Join(got, ", ") != "0 GPU 0 idle, 0 GPU 2 starved, 1 GPU 0 idle, 1 GPU 2 starved, 2 GPU 2 starved, end" {
		t.Errorf("got %q", got)
	}
}

// The time for a row should not depend on the number of cards.
func BenchmarkReplay(b *testing.B) {
	const rounds = 20
	for _, cards := range []int{100, 1000} {
		text := queryLog(rounds, cards)
		b.Run(fmt.Sprint(cards, "cards"), func(b *testing.B) {
			for b.Loop() {
				play(text, everyCard, func(Round) {})
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rounds*cards), "ns/row")
		})
	}
}
