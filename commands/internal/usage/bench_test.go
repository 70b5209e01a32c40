package usage

import (
	"fmt"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
)

func BenchmarkWeekOfEightCards(b *testing.B) {
	var rows []Row
	for n := range 7 * 24 * 60 {
		for gpu := range 8 {
			busy := smi.Some(float64(gpu % 5 * 20))
			rows = append(rows, Row{
				Time: minute(n), Host: "box1", GPU: gpu, UUID: fmt.Sprint("GPU-1b7c9f02-5d3e-4a61-8c2f-00000000000", gpu),
				CardUtilization: busy, CardPower: smi.Some(361.5), PID: smi.Some(41207 + gpu), User: "alice",
				UID: smi.Some(5001), Program: "train.py", Memory: smi.Some(38912.0), Utilization: busy,
			})
		}
	}
	text := Header + string(Format(rows))
	for b.Loop() {
		if _, _, err := summarize(Options{}, text); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(rows)), "ns/row")
}
