package usage

import "iter"

const (
	// batchRows is enough rows that handing them to another core costs little beside reading them.
	batchRows = 2048
	// batches lets one be filled and one be used while a third waits.
	batches = 3
)

// readAhead calls use with each sample in order, while another goroutine reads those to come.
// Decoding and adding up take about as long as each other, so two cores halve the time.
func readAhead(samples iter.Seq[[]Row], use func([]Row)) {
	filled := make(chan []Row, batches)
	emptied := make(chan []Row, batches)
	for range batches {
		emptied <- nil
	}
	go fillBatches(samples, emptied, filled)
	for batch := range filled {
		for sample := range groups(batch, sameSample) {
			use(sample)
		}
		emptied <- batch[:0]
	}
}

func fillBatches(samples iter.Seq[[]Row], emptied <-chan []Row, filled chan<- []Row) {
	defer close(filled)
	batch := <-emptied
	for sample := range samples {
		batch = append(batch, sample...)
		if len(batch) >= batchRows {
			filled <- batch
			batch = <-emptied
		}
	}
	filled <- batch
}

// groups cuts rows into stretches of neighbours that belong together.
func groups(rows []Row, together func(a, b *Row) bool) iter.Seq[[]Row] {
	return func(yield func([]Row) bool) {
		for len(rows) > 0 {
			end := 1
			for end < len(rows) && together(&rows[0], &rows[end]) {
				end++
			}
			if !yield(rows[:end]) {
				return
			}
			rows = rows[end:]
		}
	}
}
