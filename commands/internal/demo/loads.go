package demo

import (
	"math"
	"math/rand/v2"

	"github.com/gpu-toolbox/gpu/smi"
)

// load is what a workload does to a card: percentages, links in MiB/s, and a share of the power limit.
type load struct {
	engine, sm, occupancy, tensor, dram, fp64, fp32, fp16 float64
	pcie, nvlink, power                                   float64
	reasons                                               int
	noCounters                                            bool
}

func workload(name string) load {
	switch name {
	case "tensor":
		return load{98, 93, 24, 74, 36, 0, 6, 2, 310, 420, 0.93, 0, false}
	case "capped":
		return load{99, 96, 18, 90, 25, 0, 2, 1, 40, 0, 0.99, smi.ReasonPowerCap, false}
	case "memory":
		return load{98, 91, 62, 14, 86, 0, 9, 3, 60, 0, 0.7, 0, false}
	case "starved":
		return load{38, 27, 9, 17, 10, 0, 3, 1, 220, 140, 0.33, 0, false}
	case "communication":
		return load{97, 13, 4, 3, 6, 0, 1, 0, 180, 96000, 0.24, 0, false}
	case "underfilled":
		return load{99, 6, 2, 0, 2, 0, 1, 0, 8, 0, 0.18, 0, false}
	case "fp32":
		return load{99, 97, 31, 0, 14, 0, 79, 0, 12, 0, 0.88, 0, false}
	case "fp64":
		return load{99, 97, 28, 0, 9, 83, 2, 0, 12, 0, 0.74, 0, false}
	case "fp16":
		return load{98, 95, 44, 0, 26, 0, 8, 63, 12, 0, 0.66, 0, false}
	case "latency":
		return load{98, 88, 47, 2, 12, 0, 9, 1, 30, 0, 0.35, 0, false}
	case "mixed":
		return load{95, 78, 35, 33, 43, 0, 14, 3, 150, 0, 0.68, 0, false}
	case "coarse":
		return load{engine: 99, dram: 47, pcie: 240, power: 0.88, noCounters: true}
	}
	return load{power: 0.1, reasons: smi.ReasonIdle}
}

func steady(name string) func(int) load {
	return func(int) load { return workload(name) }
}

// walk is a job that shows every verdict that counters can give, and stalls on the way.
func walk(second int) load {
	const hold = 8 // seconds: enough for the five-second mean to arrive
	steps := [...]string{
		"tensor", "memory", "starved", "communication", "underfilled", "fp32", "fp64", "fp16", "latency", "mixed",
		"capped", "bursts", "bursts", "idle",
	}
	step := steps[second/hold%len(steps)]
	if step == "bursts" && second%5 >= 2 {
		step = "tensor"
	}
	return workload(step)
}

// wobble varies a reading by a few percent, the same way for the same arguments.
func wobble(v float64, gpu, second, salt int) float64 {
	random := rand.New(rand.NewPCG(uint64(gpu<<8|salt), uint64(second)))
	return v * (0.96 + 0.08*random.Float64())
}

func (m *Machine) loadAt(gpu, second int) load {
	l := m.cards[gpu].load(second)
	for i, percent := range []*float64{&l.engine, &l.sm, &l.occupancy, &l.tensor, &l.dram, &l.fp64, &l.fp32, &l.fp16} {
		*percent = math.Floor(min(wobble(*percent, gpu, second, i), 100))
	}
	l.sm = min(l.sm, l.engine)
	l.pcie = math.Floor(wobble(l.pcie, gpu, second, 10))
	l.nvlink = math.Floor(wobble(l.nvlink, gpu, second, 11))
	l.power = min(wobble(l.power, gpu, second, 12), 1)
	return l
}

func (l load) counter(f smi.Field) float64 {
	return map[smi.Field]float64{
		smi.Engine: l.engine, smi.SMActive: l.sm, smi.Occupancy: l.occupancy, smi.Tensor: l.tensor, smi.DRAM: l.dram,
		smi.FP64: l.fp64, smi.FP32: l.fp32, smi.FP16: l.fp16,
		smi.PCIeRX: l.pcie, smi.PCIeTX: math.Floor(l.pcie / 4), smi.NVLinkRX: l.nvlink, smi.NVLinkTX: l.nvlink,
	}[f]
}
