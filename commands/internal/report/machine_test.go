package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// clockedLog is a log of the machine with power limits and clocks, with a row a second. A card that draws under 30 W
// is at its resting clock.
func clockedLog(limit float64, cards ...[]stage) string {
	var text strings.Builder
	text.WriteString("timestamp, index, memory.used [MiB], utilization.gpu [%], utilization.memory [%], power.draw [W], " +
		"power.limit [W], clocks_event_reasons.active, clocks.sm [MHz], clocks.max.sm [MHz]\n")
	for second := 0; ; second++ {
		for index, stages := range cards {
			s, ok := stageAt(stages, second)
			if !ok {
				return text.String()
			}
			clock := "0x0, 1900"
			if s.power < 30 {
				clock = "0x1, 210"
			}
			fmt.Fprintf(&text, "%s, %d, %g, %g, %g, %g, %g, %s, 2100\n",
				stamp(time.Duration(second)*time.Second), index, s.used, s.util, s.memory, s.power, limit, clock)
		}
	}
}

func TestADesktopIsNoWork(t *testing.T) {
	drawing := func(seconds float64) stage { return stage{seconds, 900, 12, 8, 22} }
	awake := func(seconds float64) stage { return stage{seconds, 900, 12, 8, 45} }
	for name, c := range map[string]struct {
		cards    [][]stage
		says     string
		cardsRun int
	}{
		"around a job":  {[][]stage{{awake(3000), working(300), awake(3000)}}, "93% utilised", 1},
		"beside a job":  {[][]stage{{drawing(300)}, {working(300)}}, "93% utilised", 1},
		"alone":         {[][]stage{{drawing(300)}}, "as a desktop does", 0},
		"a small job's": {[][]stage{{awake(300)}}, "12% utilised", 1},
	} {
		r := ofText(t, clockedLog(400, c.cards...))
		if !strings.Contains(prose(r), c.says) || r.Runs[0].GPUCount != c.cardsRun {
			t.Errorf("%s: %d cards\n%s", name, r.Runs[0].GPUCount, prose(r))
		}
	}
}

func TestAHangNamesItsCardsBesideAnotherJob(t *testing.T) {
	other := []stage{{900, 20000, 93, 40, 365}}
	hung := []stage{working(300), spinning(600)}
	wantProse(t, ofText(t, clockedLog(400, other, hung, hung)), "hang", "2 GPUs, 14m59s: probably hung after 5m00s", "GPUs 1,2 showed")
}

func TestASmallCardHangsThoughItsRestWasNeverSeen(t *testing.T) {
	stages := []stage{{20, 0, 0, 0, 10}, {600, 9000, 100, 48, 68}, {600, 9000, 100, 0, 40}}
	if r := ofText(t, clockedLog(70, stages)); r.Runs[0].Outcome != Hung {
		t.Error(prose(r))
	}
}

func TestComparingLogsOfTheMachine(t *testing.T) {
	desktop := stage{900, 900, 0, 0, 60}
	for name, c := range map[string]struct {
		baseline, run []stage
		says          string
		fails         bool
	}{
		"the same job, logged for longer": {[]stage{working(601)}, []stage{working(600), empty(900)}, "no real difference", false},
		"the same job on a desktop":       {[]stage{working(601)}, []stage{working(600), desktop}, "no real difference", false},
		"slower, in a shorter log":        {[]stage{working(600), empty(900)}, []stage{working(901)}, "rose by 50%", true},
		"an empty card at first":          {[]stage{working(601)}, []stage{empty(300), working(601)}, "no real difference", false},
		"holding memory at the end":       {[]stage{working(601)}, []stage{working(600), resting(301)}, "rose by 50%", true},
		"spinning from the start":         {[]stage{working(601)}, []stage{spinning(601)}, "no sign of real work", true},
	} {
		baseline := ofText(t, clockedLog(400, c.baseline))
		r := ofText(t, clockedLog(400, c.run))
		comparison, remarks := Compare(&r, &baseline)
		failures := Gates{MaxRegression: smi.Some(5.0)}.Check(&r, comparison)
		if !strings.Contains(comparison.Sentence, c.says) || len(failures) > 0 != c.fails {
			t.Errorf("%s: %q, remarking %q, failing %q", name, comparison.Sentence, remarks, failures)
		}
	}
}
