package usage

import (
	"errors"
	"io"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
)

// batchRows is enough rows that handing them to another core costs little beside reading them.
const batchRows = 2048

// readAll calls use with each row of each log, while another goroutine reads those to come. One log
// is open at a time.
func readAll(sources []logs.Source, use func(*Row)) (notes logs.Notes) {
	filled := make(chan []Row)
	go func() {
		defer close(filled)
		var batch, other []Row // once a batch has been taken, the one before it is free again
		add := func(row Row) {
			batch = append(batch, row)
			if len(batch) == batchRows {
				filled <- batch
				batch, other = other[:0], batch
			}
		}
		var reader fileReader
		for _, source := range sources {
			reader = fileReader{parts: reader.parts}
			err := source.Use(func(file io.Reader) error { return reader.read(file, add) })
			if warning := reader.warning(); warning != "" {
				notes.Warnings = append(notes.Warnings, source.Name+": "+warning)
			}
			if source.InFolder && errors.Is(err, errNotUsageLog) {
				notes.Warnings = append(notes.Warnings, source.Name+": passed over, since it is not a usage log")
			} else if err != nil {
				notes.Errors = append(notes.Errors, err)
			}
		}
		filled <- batch
	}()
	for batch := range filled {
		for i := range batch {
			use(&batch[i])
		}
	}
	return notes
}
