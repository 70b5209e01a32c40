package phases

import (
	"iter"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/track"
)

// moments reads the members side by side. It yields each time in which none of them has a border,
// with their cells in the members' order. The next moment overwrites those.
func (r *Run) moments() iter.Seq2[track.Window, []*track.Cell] {
	return func(yield func(track.Window, []*track.Cell) bool) {
		held := r.Held().Within(r.Window)
		ahead := make([][]track.Cell, len(r.Members))
		borders := []float64{held.From, held.To}
		for i, m := range r.Members {
			ahead[i] = m.Track.Between(held)
			for j := range ahead[i] {
				borders = append(borders, ahead[i][j].Within(held).From)
			}
			borders = append(borders, m.Whole.Within(held).To)
		}
		slices.Sort(borders)

		cells := make([]*track.Cell, len(r.Members))
		unobserved := new(track.Cell)
		from := held.From
		for _, to := range borders {
			// The cards of one round are read one after another, which makes no moment of its own.
			isSliver := min(to-from, held.To-to) < r.Interval/2
			if isSliver && to < held.To || to == from {
				continue
			}
			middle := (from + to) / 2
			for i := range ahead {
				for len(ahead[i]) > 0 && ahead[i][0].To <= middle {
					ahead[i] = ahead[i][1:]
				}
				cells[i] = unobserved
				if len(ahead[i]) > 0 && ahead[i][0].From <= middle {
					cells[i] = &ahead[i][0]
				}
			}
			if !yield(track.Window{From: from, To: to}, cells) {
				return
			}
			from = to
		}
	}
}
