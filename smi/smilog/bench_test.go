package smilog

import (
	"fmt"
	"strings"
	"testing"
)

const benchRows = 200_000

func largeLogs(tb testing.TB, rows int) map[string]string {
	var indexed, dmon, dcgmi, wide, recorded strings.Builder
	indexed.WriteString("timestamp, index, name, utilization.gpu [%], memory.used [MiB], power.draw [W]\n")
	dmon.WriteString("#Date       Time        gpu   pwr gtemp mtemp    sm   mem   enc   dec    fb\n")
	dcgmi.WriteString("#Entity   GPUTL        FBUSD        POWER\nID                                   W\n")
	wide.WriteString("timestamp,gpu0_util,gpu0_mem_mb,gpu0_power_w,gpu1_util,gpu1_mem_mb,gpu1_power_w")
	for i := range rows {
		if i%2 == 0 {
			wide.WriteString("\n" + stamp(i*500))
		}
		fmt.Fprintf(&wide, ",%d,%d,%d.25", i%101, i%80000, i%700)
		fmt.Fprintf(&dcgmi, "GPU %d     %-13d%-13d%d.250\n", i%8, i%101, i%80000, i%700)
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
		"dcgmi": dcgmi.String(), "wide": wide.String() + "\n", "semicolons": strings.ReplaceAll(indexed.String(), ", ", ";"),
		"srun": "3: " + strings.ReplaceAll(indexed.String(), "\n", "\n3: "),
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
