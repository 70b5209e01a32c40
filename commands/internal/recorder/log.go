package recorder

import (
	"bytes"
	"io"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// Loaded is logs as the loader has read them for a report.
type Loaded = logs.Loaded[[]*phases.Log]

// log is one file and its summary. The same text goes to the disk and to the loader, so the report
// is the one that analyze gives, is ready when the job ends, and is whole whatever the disk does.
type log struct {
	name string
	gpu  smi.Optional[int] // unknown for a log of all the cards
	file *file

	// These are set by begin.
	writer *smilog.Writer
	spool  *spool
	feed   *io.PipeWriter
	loaded chan Loaded
}

// begin writes the heading, and starts the goroutines that take the text.
func (l *log) begin(recording smilog.Recording) {
	if l.gpu.Known {
		recording.Cards = slices.DeleteFunc(slices.Clone(recording.Cards), func(card smi.Identity) bool {
			return card.Index != l.gpu
		})
	}
	var heading bytes.Buffer
	_ = smilog.NewWriter(&heading, recording).Write(nil)
	l.file.heading = heading.Bytes()

	text, feed := io.Pipe()
	l.feed = feed
	l.loaded = make(chan Loaded, 1)
	go l.load(text)
	l.spool = newSpool(l.file)
	l.writer = smilog.NewWriter(l, recording)
}

func (l *log) load(text *io.PipeReader) {
	defer text.Close() // or a loader that gave up would block the recording
	source := logs.FromReader(l.name, text)
	l.loaded <- logs.Load([]logs.Source{source}, smilog.Options{}, phases.Read)
}

// Write takes the writer's text. It never fails: the spool and the loader keep their own errors.
func (l *log) Write(text []byte) (int, error) {
	l.spool.add(text)
	_, _ = l.feed.Write(text)
	return len(text), nil
}

// addTick writes the samples that belong in this log.
func (l *log) addTick(samples []smi.Sample) {
	if !l.gpu.Known {
		_ = l.writer.Write(samples)
		return
	}
	for i := range samples {
		if samples[i].Index == l.gpu {
			_ = l.writer.Write(samples[i : i+1])
		}
	}
}

func (l *log) end(exit smi.Optional[int]) {
	_ = l.writer.End(exit)
	_ = l.feed.Close()
	l.spool.close()
}
