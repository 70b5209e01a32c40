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
		return load{engine: 98, sm: 93, occupancy: 24, tensor: 74, dram: 36, fp32: 6, fp16: 2, pcie: 310, nvlink: 420, power: 0.93}
	case "capped":
		return load{engine: 99, sm: 96, occupancy: 18, tensor: 90, dram: 25, fp32: 2, fp16: 1, pcie: 40, power: 0.99, reasons: smi.ReasonPowerCap}
	case "memory":
		return load{engine: 98, sm: 91, occupancy: 62, tensor: 14, dram: 86, fp32: 9, fp16: 3, pcie: 60, power: 0.7}
	case "starved":
		return load{engine: 38, sm: 27, occupancy: 9, tensor: 17, dram: 10, fp32: 3, fp16: 1, pcie: 220, nvlink: 140, power: 0.33}
	case "communication":
		return load{engine: 97, sm: 13, occupancy: 4, tensor: 3, dram: 6, fp32: 1, pcie: 180, nvlink: 96000, power: 0.24}
	case "underfilled":
		return load{engine: 99, sm: 6, occupancy: 2, dram: 2, fp32: 1, pcie: 8, power: 0.18}
	case "fp32":
		return load{engine: 99, sm: 97, occupancy: 31, dram: 14, fp32: 79, pcie: 12, power: 0.88}
	case "fp64":
		return load{engine: 99, sm: 97, occupancy: 28, dram: 9, fp64: 83, fp32: 2, pcie: 12, power: 0.74}
	case "fp16":
		return load{engine: 98, sm: 95, occupancy: 44, dram: 26, fp32: 8, fp16: 63, pcie: 12, power: 0.66}
	case "latency":
		return load{engine: 98, sm: 88, occupancy: 47, tensor: 2, dram: 12, fp32: 9, fp16: 1, pcie: 30, power: 0.35}
	case "mixed":
		return load{engine: 95, sm: 78, occupancy: 35, tensor: 33, dram: 43, fp32: 14, fp16: 3, pcie: 150, power: 0.68}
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
