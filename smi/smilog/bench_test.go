package smilog

import (
	"fmt"
	"strings"
	"testing"
)

const benchRows = 200_000

func largeLogs(tb testing.TB, rows int) map[string]string {
	var indexed, dmon, recorded strings.Builder
	indexed.WriteString("timestamp, index, name, utilization.gpu [%], memory.used [MiB], power.draw [W]\n")
	dmon.WriteString("#Date       Time        gpu   pwr gtemp mtemp    sm   mem   enc   dec    fb\n")
	for i := range rows {
		fmt.Fprintf(&indexed, "%s, %d, NVIDIA H100 80GB HBM3, %d %%, %d MiB, %d.25 W\n", stamp(i/8*1000), i%8, i%101, i%80000, i%700)
		fmt.Fprintf(&dmon, " 20250314   %s  %5d %5d    43    41 %5d    28     0     0 %5d\n", stamp(i / 8 * 1000)[11:19], i%8, i%700, i%101, i%80000)
	}
	w := NewWriter(&recorded, fixtureRecording())
	for i := range rows / 2 {
		if err := w.Write(fixtureTick(i)); err != nil {
			tb.Fatal(err)
		}
	}
	best := bestKnownHeader + bestKnownRows(rows)
	return map[string]string{
		"best-known": best, "crlf": strings.ReplaceAll(best, "\n", "\r\n"),
		"indexed": indexed.String(), "dmon": dmon.String(), "recorded": recorded.String(),
	}
}

func countRows(text string) int {
	n := 0
	for r := NewReader(strings.NewReader(text), Options{}); r.Next(); {
		n++
	}
	return n
}

func BenchmarkNext(b *testing.B) {
	for name, text := range largeLogs(b, benchRows) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				if n := countRows(text); n != benchRows {
					b.Fatalf("read %d rows", n)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/benchRows, "ns/row")
		})
	}
}

// A block allocates a few times, for its goroutine.
func TestRowsDoNotAllocate(t *testing.T) {
	for name, text := range largeLogs(t, 30_000) {
		r := NewReader(strings.NewReader(text), Options{})
		for range 14_000 { // until every block has its buffers
			r.Next()
		}
		allocations := testing.AllocsPerRun(3, func() {
			for range 4000 {
				if !r.Next() {
					t.Fatalf("%s ended early: %v", name, r.Err())
				}
			}
		})
		if allocations > 1000 {
			t.Errorf("%s: %g allocations in 4000 rows", name, allocations)
		}
	}
}
