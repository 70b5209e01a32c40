//go:build !linux

package procinfo

// Meter measures what processes are busy with. It works on Linux only.
type Meter struct{}

// NewMeter returns a meter that measures nothing.
func NewMeter() *Meter { return &Meter{} }

// Measure returns no loads.
func (*Meter) Measure([]int) map[int]Load { return nil }
