package logs

import (
	"io"
	"os"
	"sync/atomic"
)

// Meter tells how far the reading of some sources has come.
type Meter struct {
	Total int64 // bytes; a pipe adds nothing
	read  atomic.Int64
}

// Measure returns the same sources, which count their bytes in the meter.
func Measure(sources []Source) ([]Source, *Meter) {
	meter := new(Meter)
	measured := make([]Source, len(sources))
	for i, source := range sources {
		if info, err := os.Stat(source.Name); err == nil {
			meter.Total += info.Size()
		}
		measured[i] = source
		measured[i].Open = func() (io.ReadCloser, error) {
			file, err := source.Open()
			return meteredFile{file, meter}, err
		}
	}
	return measured, meter
}

// Done returns the bytes read so far. It may be called during the reading.
func (m *Meter) Done() int64 { return m.read.Load() }

type meteredFile struct {
	io.ReadCloser
	meter *Meter
}

func (f meteredFile) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	f.meter.read.Add(int64(n))
	return n, err
}
