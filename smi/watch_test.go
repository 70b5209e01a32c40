package smi_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

const brisk = 100 * time.Millisecond

func watchAll(ctx context.Context, t *testing.T, client *smi.Client, o smi.WatchOptions) <-chan smi.Tick {
	t.Helper()
	var err error
	if o.Cards, err = client.Cards(ctx); err != nil {
		t.Fatal(err)
	}
	return client.Watch(ctx, o)
}

func tickWhere(t *testing.T, ticks <-chan smi.Tick, wanted func(smi.Tick) bool) (tick smi.Tick) {
	t.Helper()
	for limit := time.After(30 * time.Second); ; {
		select {
		case tick = <-ticks:
			if wanted(tick) {
				return tick
			}
		case <-limit:
			t.Fatalf("no such tick; the last had %d samples and the error %v", len(tick.Samples), tick.Err)
		}
	}
}

func anyTick(smi.Tick) bool { return true }

func reads(card int, f smi.Field, v float64) func(smi.Tick) bool {
	return func(tick smi.Tick) bool {
		return card < len(tick.Samples) && tick.Samples[card].Reading(f) == smi.Some(v)
	}
}

func TestWatchReadings(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		client, rig := onRig(t, version, "gpu util=98 used=1000 power=512.34 reasons=0x4 pstate=2\ngpu util=!unsupported")
		ticks := watchAll(t.Context(), t, client, smi.WatchOptions{Interval: brisk, Fields: []string{"pstate"}})
		tick := tickWhere(t, ticks, anyTick)
		if len(tick.Samples) != 2 || tick.Err != nil {
			t.Fatalf("%d samples, error %v", len(tick.Samples), tick.Err)
		}
		s := &tick.Samples[0]
		for f, want := range map[smi.Field]float64{smi.Utilization: 98, smi.MemoryUsed: 1000, smi.Power: 512.34, smi.ClockReasons: smi.ReasonPowerCap} {
			if got := s.Reading(f); got != smi.Some(want) {
				t.Errorf("%v is %v, want %v", f, got, want)
			}
		}
		if !slices.Equal(s.Extra, []string{"P2"}) || s.Name == "" || time.Since(s.Time).Abs() > time.Minute {
			t.Errorf("extra %q, name %q, time %v", s.Extra, s.Name, s.Time)
		}
		if tick.Samples[1].Reading(smi.Utilization).Known {
			t.Error("an unsupported reading is known")
		}
		rig.Set("gpu util=12\ngpu")
		tickWhere(t, ticks, reads(0, smi.Utilization, 12))
		if calls := rig.Calls(); len(calls) != 2 || !strings.HasSuffix(calls[1].Args, "-lms 100") {
			t.Errorf("want one stream, timed in milliseconds: %+v", calls)
		}
	})
}

func TestWatchCounters(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		// Twenty cards pass dmon's limit of 16, and bring its header back in mid-tick.
		client, _ := onRig(t, version, "gpu gpm=0\n"+strings.Repeat("gpu gpm.2=80.9 gpm.10=41 gpm.5=!unsupported\n", 19))
		ticks := watchAll(t.Context(), t, client, smi.WatchOptions{Interval: 3 * brisk, Counters: []smi.Field{smi.DRAM, smi.Tensor, smi.SMActive}})
		tick := tickWhere(t, ticks, func(tick smi.Tick) bool {
			for i := range tick.Samples {
				if tick.Samples[i].Reading(smi.DRAM) == smi.Some(0.0) {
					t.Errorf("card %d has dmon's false first zero", i)
				}
			}
			return !tick.WarmingUp && (version == "470" || reads(19, smi.SMActive, 80)(tick))
		})
		last := &tick.Samples[19]
		if tick.Err != nil || tick.Samples[0].HasCounters() || last.Reading(smi.Tensor).Known {
			t.Errorf("error %v, or a counter that the card does not have", tick.Err)
		}
		if got := last.Reading(smi.DRAM); version == "470" && got.Known || version != "470" && got != smi.Some(41.0) {
			t.Errorf("DRAM is %v", got)
		}
	})
}

func TestWatchPassesOverHalfSampledRows(t *testing.T) {
	t.Parallel()
	rig := rigtest.New(t, rigtest.Latest, strings.Repeat("gpu\n", 4))
	const rows = `# gpu pwr gtemp mtemp smutil dram
0 70 35 40 - -
1 70 35 40 - -
2 70 35 40 - -
3 70 35 40 - -
0 70 35 40 91 -
1 70 35 40 91 30
2 70 35 40 91 -
3 70 35 40 91 -
1 70 35 40 92 -
2 70 35 40 92 -
3 70 35 40 92 30`
	client := &smi.Client{Path: rigtest.Script(t, "nvidia-smi",
		fmt.Sprintf(`[ "$1" = dmon ] || exec %s "$@"; echo %s; exec sleep 60`, rig.Path, rigtest.Quote(rows)))}
	ticks := watchAll(t.Context(), t, client, smi.WatchOptions{Interval: brisk, Counters: []smi.Field{smi.SMActive, smi.DRAM}})
	// Cards are joined in one go and rows come in order, so the last row vouches for the others.
	tick := tickWhere(t, ticks, reads(3, smi.DRAM, 30))
	for card, want := range []struct {
		name string
		sm   smi.Optional[float64]
	}{
		{"a half first row", smi.Optional[float64]{}},
		{"a half row after a whole one", smi.Some(91.0)},
		{"a card that lacks a counter", smi.Some(92.0)},
		{"a whole row after a half one", smi.Some(92.0)},
	} {
		if got := tick.Samples[card].Reading(smi.SMActive); got != want.sm {
			t.Errorf("%s: SM activity is %v, want %v", want.name, got, want.sm)
		}
	}
}

func TestWatchWithoutDmon(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		client, _ := onRig(t, version, "gpu dmon=0 util=35")
		ticks := watchAll(t.Context(), t, client, smi.WatchOptions{Interval: brisk, Counters: []smi.Field{smi.DRAM}})
		tick := tickWhere(t, ticks, func(tick smi.Tick) bool { return !tick.WarmingUp })
		if tick.Err != nil || !reads(0, smi.Utilization, 35)(tick) || tick.Samples[0].HasCounters() {
			t.Errorf("want plain readings and no error, got %v", tick.Err)
		}
	})
}

func TestOneCardThatRefusesDmonLeavesTheOthersCounters(t *testing.T) {
	t.Parallel()
	for _, refusal := range []string{"dmon=0", "all=!lost"} {
		t.Run(refusal, func(t *testing.T) {
			t.Parallel()
			client, _ := onRig(t, rigtest.Latest, "gpu gpm.10=30\ngpu "+refusal)
			tickWhere(t, watchAll(t.Context(), t, client, smi.WatchOptions{Interval: brisk, Counters: []smi.Field{smi.DRAM}}), reads(0, smi.DRAM, 30))
		})
	}
}

func TestWatchOutlivesALostCard(t *testing.T) {
	t.Parallel()
	for _, loss := range []string{"all=!lost", "all=!lost handle=!lost"} {
		t.Run(loss, func(t *testing.T) {
			t.Parallel()
			rigtest.Each(t, func(t *testing.T, version string) {
				client, rig := onRig(t, version, "gpu util=10\ngpu")
				ticks := watchAll(t.Context(), t, client, smi.WatchOptions{Interval: brisk, Counters: []smi.Field{smi.DRAM}})
				tickWhere(t, ticks, reads(0, smi.Utilization, 10))
				rig.Set("gpu util=20 gpm.10=30\ngpu " + loss)
				tick := tickWhere(t, ticks, func(tick smi.Tick) bool {
					return reads(0, smi.Utilization, 20)(tick) && (version == "470" || reads(0, smi.DRAM, 30)(tick))
				})
				wantKind(t, tick.Err, smi.CardLost)
				if !strings.Contains(tick.Err.Error(), "GPU 1") {
					t.Errorf("the lost card is not named: %v", tick.Err)
				}
			})
		})
	}
}

func TestWatchProcesses(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		client, rig := onRig(t, version, "gpu\ngpu procs=!permission\nproc ghost=1 pid=9 mem=5")
		ticks := watchAll(t.Context(), t, client, smi.WatchOptions{Interval: brisk, Processes: true})
		tickWhere(t, ticks, func(tick smi.Tick) bool {
			_, secondKnown := tick.Processes[1]
			return !secondKnown && slices.Equal(tick.Processes[0], []smi.Process{{PID: 9, Type: "C", Memory: size(5)}})
		})
		rig.Set("gpu\ngpu") // from here on the stream prints nothing at all
		tickWhere(t, ticks, func(tick smi.Tick) bool { return len(tick.Processes) == 2 && len(tick.Processes[0]) == 0 })
	})
}

const streamHeader = "timestamp, index, utilization.gpu [%]\r\n"

func streamRow(at time.Time, utilization int) string {
	return fmt.Sprintf("%s, 0, %d %%\r\n", at.Format("2006/01/02 15:04:05.000"), utilization)
}

// watchScript plays one text for each start of the stream, a byte at a time. After the last text,
// or after each with hang, the program stays alive and silent.
func watchScript(t *testing.T, hang bool, texts ...string) <-chan smi.Tick {
	var starts atomic.Int32
	client := &smi.Client{Timeout: time.Second, Simulate: func(ctx context.Context, _ []string, stdout io.Writer) int {
		at := min(int(starts.Add(1)), len(texts)) - 1
		for _, b := range []byte(texts[at]) {
			_, _ = stdout.Write([]byte{b})
		}
		if hang || at == len(texts)-1 {
			<-ctx.Done()
		}
		return 0
	}}
	return client.Watch(t.Context(), smi.WatchOptions{Cards: []smi.Card{{}}, Interval: brisk})
}

func TestWatchRestartsAStreamCutInMidNumber(t *testing.T) {
	t.Parallel()
	for kind, hang := range map[smi.ErrorKind]bool{smi.Failed: false, smi.NoAnswer: true} {
		t.Run(fmt.Sprint("hang=", hang), func(t *testing.T) {
			t.Parallel()
			now := time.Now().UTC()
			ticks := watchScript(t, hang,
				"WARNING: a line we have not met\n"+streamHeader+streamRow(now, 10)+strings.TrimSuffix(streamRow(now, 98), "8 %\r\n"),
				streamHeader+streamHeader+streamRow(now, 30))
			if tick := tickWhere(t, ticks, anyTick); !reads(0, smi.Utilization, 10)(tick) {
				t.Fatalf("first tick: %v", tick.Err)
			}
			wantKind(t, tickWhere(t, ticks, anyTick).Err, kind)
			if tick := tickWhere(t, ticks, anyTick); !reads(0, smi.Utilization, 30)(tick) {
				t.Fatalf("tick after the restart: %v", tick.Err)
			}
		})
	}
}

func TestWatchCorrectsLocalTime(t *testing.T) {
	now := time.Now().Truncate(time.Millisecond)
	ticks := watchScript(t, false, streamHeader+streamRow(now.In(time.FixedZone("Nepal", (5*60+45)*60)), 10))
	if got := tickWhere(t, ticks, anyTick).Samples[0].Time; !got.Equal(now) {
		t.Errorf("time is %v, want %v", got, now)
	}
}

func TestWatchGivesUpOnAnUnknownField(t *testing.T) {
	ticks := watchScript(t, false, "Field \"nope\" is not a valid field to query.\n")
	wantKind(t, tickWhere(t, ticks, anyTick).Err, smi.UnknownField)
	if _, open := <-ticks; open {
		t.Error("the stream was started again")
	}
}

func TestWatchGivesPCIeTrafficWithoutCounters(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		client, _ := onRig(t, version, "gpu gpm=0 pcie_rx=9000000 max_clock=1410\ngpu dmon=0")
		ticks := watchAll(t.Context(), t, client, smi.WatchOptions{Interval: brisk, Counters: []smi.Field{smi.DRAM}})
		tick := tickWhere(t, ticks, reads(0, smi.SampledPCIeRX, 9000))
		if !reads(0, smi.MaxSMClock, 1410)(tick) || tick.Err != nil {
			t.Errorf("the top clock is %v, with the error %v", tick.Samples[0].Reading(smi.MaxSMClock), tick.Err)
		}
	})
}

func TestWatchLendsAFieldToAnIDWithoutOne(t *testing.T) {
	t.Parallel()
	spare := smi.SpareCounters()[0]
	client := &smi.Client{Simulate: func(ctx context.Context, args []string, stdout io.Writer) int {
		if slices.Contains(args, "10,332") {
			fmt.Fprint(stdout, "# gpu pwr dram newone\n0 70 - -\n0 70 30 41\n")
		}
		for args[0] != "dmon" && ctx.Err() == nil {
			fmt.Fprint(stdout, streamHeader, streamRow(time.Now().UTC(), 10))
			time.Sleep(brisk)
		}
		<-ctx.Done()
		return 0
	}}
	ticks := client.Watch(t.Context(), smi.WatchOptions{
		Cards: []smi.Card{{}}, Interval: brisk, Counters: []smi.Field{smi.DRAM, spare}, SpareIDs: map[smi.Field]int{spare: 332},
	})
	tickWhere(t, ticks, reads(0, spare, 41))
}

func TestAFreshWatchOutlivesAClockChange(t *testing.T) {
	t.Parallel()
	client := &smi.Client{Simulate: func(ctx context.Context, _ []string, stdout io.Writer) int {
		fmt.Fprint(stdout, streamHeader, streamRow(time.Now().UTC().Add(2*time.Hour), 10))
		for ctx.Err() == nil {
			fmt.Fprint(stdout, streamRow(time.Now().UTC().Add(time.Hour), 20))
			time.Sleep(brisk)
		}
		return 0
	}}
	ticks := client.Watch(t.Context(), smi.WatchOptions{Cards: []smi.Card{{}}, Interval: brisk, Fresh: true})
	tickWhere(t, ticks, reads(0, smi.Utilization, 20))
}
