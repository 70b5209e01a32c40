package track

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

func BenchmarkAdd(b *testing.B) {
	few := []smi.Field{smi.MemoryUsed, smi.MemoryFree}
	all := []smi.Field{
		smi.MemoryUsed, smi.MemoryFree, smi.MemoryTotal, smi.MemoryUtilization, smi.Power, smi.PowerLimit, smi.Temperature,
		smi.MemoryTemperature, smi.SMClock, smi.ClockReasons, smi.JobMemory, smi.Engine, smi.SMActive, smi.Occupancy, smi.Tensor,
		smi.DRAM, smi.FP64, smi.FP32, smi.FP16, smi.PCIeRX, smi.PCIeTX, smi.NVLinkRX, smi.NVLinkTX,
	}
	for name, fields := range map[string][]smi.Field{"four columns": few, "gpu record": all} {
		random := rand.New(rand.NewPCG(1, 1))
		samples := make([]smi.Sample, 16)
		for i := range samples {
			for _, f := range fields {
				samples[i].Set(f, float64(100+random.IntN(100)))
			}
		}
		b.Run(name, func(b *testing.B) {
			t := New(Options{Bytes: 1 << 20})
			now := int64(1.7e9)
			for b.Loop() {
				now++
				s := &samples[now%16]
				s.Time = time.Unix(now, 0)
				s.Set(smi.Utilization, float64(40+random.Uint32()%61))
				t.Add(s)
			}
		})
	}
}
