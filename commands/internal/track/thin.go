package track

import (
	"slices"
	"unsafe"

	"github.com/gpu-toolbox/gpu/smi"
)

const (
	fewestCells, mostCells = 24, 4096
	// fineCells of a live track are never merged. They are more than the widest chart has room for.
	fineCells = 128
)

func (t *Track) mostCells() int {
	size := int(unsafe.Sizeof(Cell{})) + len(t.streak.tallies)*int(unsafe.Sizeof(stat{}))
	if t.Keep > 0 {
		return min(max(t.Bytes/size, 2*fineCells), t.Keep+fineCells)
	}
	return min(max(t.Bytes/size, fewestCells), mostCells)
}

func (t *Track) makeRoom() {
	if t.Keep == 0 {
		t.cells = thin(t.cells)
		observed := 0.0
		for i := range t.cells {
			observed += t.cells[i].Observed()
		}
		t.width = max(t.width, 2*observed/float64(t.mostCells()))
		return
	}
	oldest := t.closedTo - float64(t.Keep)*max(t.Interval(), narrowest)
	t.cells = slices.DeleteFunc(t.cells, func(c Cell) bool { return c.To < oldest })
	if old := len(t.cells) - fineCells; old > 1 && len(t.cells) >= t.mostCells() {
		t.cells = slices.Delete(t.cells, len(thin(t.cells[:old])), old)
	}
}

// thin merges pairs of neighbours across the less telling half of the borders.
func thin(cells []Cell) []Cell {
	losses := make([]float64, len(cells)-1)
	before := outlineOf(&cells[0])
	for i := range losses {
		after := outlineOf(&cells[i+1])
		losses[i] = mergeLoss(before, after)
		before = after
	}
	limit := slices.Sorted(slices.Values(losses))[len(losses)/2]

	kept := cells[:0]
	for i := 0; i < len(cells); i++ {
		merged := cells[i]
		if i < len(losses) && losses[i] <= limit {
			i++
			merged.Absorb(&cells[i])
		}
		kept = append(kept, merged)
	}
	return kept
}

// outline is what tells a cell from its neighbours.
type outline struct {
	state               State
	busy, used, seconds float64
}

func outlineOf(c *Cell) outline {
	return outline{c.State(), c.Mean(Busy).Value, c.High(smi.MemoryUsed).Value, c.Seconds()}
}

// mergeLoss is how much would be lost with the border between two cells: the more they differ and
// the longer they are, the more.
func mergeLoss(a, b outline) float64 {
	const (
		anyBorder     = 10 * 10   // keeps a steady log evenly divided
		changeOfState = 100 * 100 // as much as going from rest to full
	)
	difference := float64(anyBorder)
	if a.state != b.state {
		difference += changeOfState
	}
	busy := a.busy - b.busy
	memory := 100 * (a.used - b.used) / max(a.used, b.used, 1)
	difference += busy*busy + memory*memory
	return difference * min(a.seconds, b.seconds)
}
