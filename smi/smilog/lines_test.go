package smilog

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// A synctest bubble fails if its goroutines block for ever, which is what both of these tests look for.

func TestASlowPipeGivesEachRowAsItArrives(t *testing.T) {
	recorded := strings.SplitAfter(record(t, fixtureRecording(), 2, smi.Some(0)), "\n2025")[0]
	for name, tt := range map[string]struct {
		start  string
		row    func(i int) string
		wanted int // rows before the first is given
	}{
		"recorded": {strings.TrimSuffix(recorded, "2025"), func(i int) string {
			return stamp(i*1000) + strings.Repeat(", 1", len(fixedColumns())+len(addedFields())) + "\n"
		}, 1},
		"indexed": {"timestamp, index, power.draw\n", func(i int) string { return stamp(i*1000) + ", 0, 70\n" }, 1},
		"dmon":    {"#Time gpu sm fb\n#HH:MM:SS Idx % MB\n", func(i int) string { return fmt.Sprintf("09:00:0%d 0 5 9\n", i) }, 1},
		"unnamed": {bestKnownHeader, func(i int) string { return stamp(i*1000) + ", 1 MiB, 2 MiB, 3 %\n" }, 3},
	} {
		synctest.Test(t, func(t *testing.T) {
			from, to := io.Pipe()
			given := 0
			go func() {
				for r := NewReader(from, Options{}); r.Next(); {
					given++
				}
			}()
			defer to.Close()
			fmt.Fprint(to, tt.start)
			for sent := 1; sent <= 5; sent++ {
				fmt.Fprint(to, tt.row(sent))
				synctest.Wait()
				if sent >= tt.wanted && given != sent {
					t.Errorf("%s: %d rows given of %d", name, given, sent)
				}
			}
		})
	}
}

func TestAnAbandonedReaderLeavesNoGoroutine(t *testing.T) {
	text := bestKnownHeader + bestKnownRows(30_000)
	synctest.Test(t, func(t *testing.T) {
		r := NewReader(strings.NewReader(text), Options{})
		for range 5000 {
			if !r.Next() {
				t.Fatal(r.Err())
			}
		}
	})
}

// Blocks are decoded ahead under a layout that may no longer hold when their turn comes.
func TestEachRowOfALongLogKeepsItsOwnHeaderAndPart(t *testing.T) {
	const parts, ticks = 6, 700
	var log strings.Builder
	for part := range parts {
		recording := fixtureRecording()
		recording.Job = fmt.Sprint(part)
		recording.UTCOffset = time.Duration(part) * time.Hour
		log.WriteString(record(t, recording, ticks, smi.Some(part)))
	}
	r := NewReader(strings.NewReader(log.String()), Options{})
	rows := 0
	for ; r.Next(); rows++ {
		part, tick := rows/(2*ticks), rows%(2*ticks)/2
		recording := r.Parts()[len(r.Parts())-1]
		if want := fixtureTick(tick)[0].Time; r.Part() != part || recording.Job != fmt.Sprint(part) || !r.Sample().Time.Equal(want) {
			t.Fatalf("row %d: part %d, job %s, at %v", rows, r.Part(), recording.Job, r.Sample().Time)
		}
	}
	if rows != parts*ticks*2 {
		t.Errorf("%d rows, %v", rows, r.Err())
	}

	forwards := "index, power.draw, memory.used\n" + strings.Repeat("0, 70, 500\n", 9000)
	backwards := "index, memory.used, power.draw\n" + strings.Repeat("0, 500, 70\n", 9000)
	r = NewReader(strings.NewReader(strings.Repeat(forwards+backwards, 4)+"1, 2\n"), Options{})
	for r.Next() {
		if power, _ := r.Sample().Get(smi.Power); power != 70 {
			t.Fatalf("power is %g", power)
		}
	}
	if want := "skipped 1 line that looked like data (line 72009)"; fmt.Sprint(r.Warnings()) != "["+want+"]" {
		t.Errorf("warnings: %q", r.Warnings())
	}
}

func TestASmallLogTakesLittleMemory(t *testing.T) {
	const most = 200 << 10
	text := record(t, fixtureRecording(), 10, smi.Some(0))
	countRows(text) // for the tables that are made once
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	rows := countRows(text)
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; rows != 20 || taken > most {
		t.Errorf("%d rows took %d bytes", rows, taken)
	}
}
