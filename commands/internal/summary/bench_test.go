package summary

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

func BenchmarkRead(b *testing.B) {
	const rows = 1_000_000
	var text strings.Builder
	text.WriteString("timestamp, memory.used [MiB], memory.free [MiB], utilization.gpu [%]\n")
	random := rand.New(rand.NewPCG(1, 1))
	for i := range int64(rows) {
		used := 40000 + random.IntN(20000)
		fmt.Fprintf(&text, "%s, %d MiB, %d MiB, %d %%\n", time.UnixMilli(1.7e12+5001*i).UTC().Format("2006/01/02 15:04:05.000"), used, 80000-used, 40+random.IntN(61))
	}
	sources := []logs.Source{logs.FromText("bench", text.String())}
	for b.Loop() {
		if loaded := logs.Load(sources, smilog.Options{}, Digest); len(loaded.Errors) > 0 {
			b.Fatal(loaded.Errors)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/rows, "ns/row")
}
