package demo

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

var update = flag.Bool("update", false, "rewrite the example logs")

func TestExampleLogsAreTheDemoRun(t *testing.T) {
	for _, log := range Run() {
		path := filepath.Join("..", "..", "..", "testdata", "logs", log.Name)
		if *update {
			if err := os.WriteFile(path, []byte(log.Text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if text, err := os.ReadFile(path); err != nil || string(text) != log.Text {
			t.Errorf("%s differs (%v); -update rewrites it", path, err)
		}
	}
}

func TestTheWalkShowsEveryVerdictAndAStall(t *testing.T) {
	m, card, limits := New(), track.New(track.Options{Bytes: 1 << 20, Keep: 300}), verdict.Defaults()
	seconds, stalled := verdict.Tally{}, false
	for second := range 120 {
		var s smi.Sample
		for _, f := range verdict.DefaultCounters() {
			s.Set(f, m.loadAt(0, second).counter(f))
		}
		card.Add(&s)
		seconds[verdict.Steady(card, &limits).Verdict]++
		stalled = stalled || slices.Contains(verdict.Steady(card, &limits).Flags, verdict.Stalled)
	}
	for _, v := range verdict.All() {
		if seconds[v] < 3 && v != verdict.Unknown && v != verdict.Busy { // which need readings to be missing
			t.Errorf("%s is shown for %v s", v, seconds[v])
		}
	}
	if !stalled {
		t.Error("no stall")
	}
}

// scenario describes the machine to the rig.
func (m *Machine) scenario() string {
	var text strings.Builder
	for gpu, card := range m.cards {
		l := m.loadAt(gpu, 0)
		fmt.Fprintf(&text, "gpu name=%q uuid=%s mem=%d reserved=%d used=%d util=%v mem_util=%v power=%.2f power_limit=%v temp=%d mem_temp=%d reasons=%d",
			card.name, uuid(gpu), card.total, card.reserved, card.leftover, l.engine, l.dram, l.power*card.powerLimit, card.powerLimit, temperature(l), temperature(l)+6, l.reasons)
		fmt.Fprintf(&text, " pcie_rx=%.0f pcie_tx=%.0f", 1000*l.counter(smi.PCIeRX), 1000*l.counter(smi.PCIeTX))
		fmt.Fprintf(&text, " ecc_uncorrected=%d remap_failed=0 reset_required=0 drain_and_reset=0", card.eccErrors)
		fmt.Fprintf(&text, " clock=%d max_clock=%d", card.clock, card.clock)
		if l.noCounters {
			text.WriteString(" gpm=0")
		}
		text.WriteString("\n")
	}
	for _, p := range m.processes {
		if p.gpuMiB > 0 {
			fmt.Fprintf(&text, "proc ghost=1 pid=%d gpu=%d mem=%d type=%s name=%s", p.pid, p.gpu, p.gpuMiB, p.kind, p.name)
			if l := m.loadAt(p.gpu, 0); p.isWorking() {
				fmt.Fprintf(&text, " sm=%v mem_util=%v", l.engine, l.dram)
			}
			text.WriteString("\n")
		}
	}
	return text.String()
}

// calls returns each command line that package smi uses.
func calls(t *testing.T) [][]string {
	t.Helper()
	var (
		mu   sync.Mutex
		seen [][]string
	)
	m := New()
	client := &smi.Client{Simulate: func(ctx context.Context, args []string, out io.Writer) int {
		mu.Lock()
		seen = append(seen, args)
		mu.Unlock()
		return m.NvidiaSMI(ctx, args, out)
	}}
	snapshot, err := client.Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.Minors(t.Context(), snapshot.Cards); err != nil {
		t.Fatal(err)
	}
	if _, err := client.Headers(t.Context(), snapshot.Cards[0], []string{"pstate"}); err != nil {
		t.Fatal(err)
	}
	if _, err := client.Health(t.Context(), snapshot.Cards); err != nil {
		t.Fatal(err)
	}
	go client.WatchProcesses(t.Context(), snapshot.Cards, func(smi.ProcessActivity) {}) //nolint:errcheck // it ends with the test
	client.Watch(t.Context(), smi.WatchOptions{Cards: snapshot.Cards, Interval: time.Second, Counters: verdict.DefaultCounters(), Processes: true})
	const queries, streams = 8, 4
	rigtest.Eventually(t, func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(seen) == queries+streams
	})
	return seen
}

// firstLines keeps a number of lines, and then ends the stream that writes to it.
type firstLines struct {
	strings.Builder
	lines int
	stop  func()
}

func (w *firstLines) Write(p []byte) (int, error) {
	for _, b := range p {
		if w.lines > 0 {
			w.WriteByte(b)
		}
		if b == '\n' {
			w.lines--
			if w.lines == 0 {
				w.stop()
			}
		}
	}
	return len(p), nil
}

func TestStandInMatchesTheRealBinary(t *testing.T) {
	rig := rigtest.New(t, "550", New().scenario())
	// Times, and readings that the mock rounds or races on, are compared by their place and width.
	times := regexp.MustCompile(`\d{4}/\d\d/\d\d [\d:.]{12}|\w{3} \w{3} +\d+ [\d:]{8} \d{4}|\d\d:\d\d:\d\d`)
	counters := regexp.MustCompile(`(?m) {9}[0-] `)
	for _, args := range calls(t) {
		if slices.Contains(args, "PIDS") {
			continue // the stand-in leaves this to the XML
		}
		output := func(run func(ctx context.Context, out io.Writer)) string {
			ctx, stop := context.WithTimeout(t.Context(), time.Minute)
			defer stop()
			out := &firstLines{lines: 1e6, stop: stop}
			if slices.Contains(args, "-lms") || args[0] == "dmon" || args[0] == "pmon" {
				out.lines = 8
			}
			run(ctx, out)
			return counters.ReplaceAllString(times.ReplaceAllString(out.String(), "TIME"), " WARM-UP ")
		}
		ours := output(func(ctx context.Context, out io.Writer) {
			m := New()
			m.started = time.Now().Add(900 * time.Millisecond) // so that it stays in second 0
			m.NvidiaSMI(ctx, args, out)
		})
		real := output(func(ctx context.Context, out io.Writer) {
			cmd := exec.CommandContext(ctx, rig.Path, args...)
			cmd.Stdout = out
			_ = cmd.Run() // streams are killed
		})
		if !slices.Contains(args, "-x") {
			if ours != real {
				t.Errorf("%v:\nours:\n%s\nreal:\n%s", args, ours, real)
			}
			continue
		}
		for line := range strings.Lines(ours) { // our XML is the real one with lines left out
			var found bool
			if _, real, found = strings.Cut(real, strings.TrimSpace(line)); !found {
				t.Fatalf("the real XML has no %q at this place", line)
			}
		}
	}
}
