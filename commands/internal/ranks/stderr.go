package ranks

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
)

const (
	// tailBytes is room for the tracebacks of a machine's ranks, and their launcher's summary.
	tailBytes = 256 << 10
	mostTails = 64
	// tailPatience is the longest that a file server may delay the report.
	tailPatience = time.Second
)

// tails are the regular files to which the job sends its stderr. Nothing of their text is kept.
type tails struct {
	mu    sync.Mutex // held while a file is read, which can block
	files []*tail
}

type tail struct {
	file *os.File
	info os.FileInfo
	// sizes are from the last few minutes, the oldest first. An error before that is one that the job survived.
	sizes [3]int64
}

// add takes a file from where it ends now, unless it is known already or is no regular file.
func (t *tails) add(path string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || slices.ContainsFunc(t.files, func(f *tail) bool { return os.SameFile(f.info, info) }) {
		return
	}
	file, err := os.Open(path)
	if err != nil {
		return
	}
	if len(t.files) == mostTails {
		_ = t.files[1].file.Close()
		t.files = slices.Delete(t.files, 1, 2) // the first is the launcher's
	}
	t.files = append(t.files, &tail{file: file, info: info, sizes: [...]int64{info.Size(), info.Size(), info.Size()}})
}

// keepRecent adds a file, and then moves on in all of them until ctx ends.
func (t *tails) keepRecent(ctx context.Context, path string) {
	t.add(path)
	for pause.For(ctx, time.Minute) {
		t.each(func(f *tail, size int64) { f.sizes = [...]int64{f.sizes[1], f.sizes[2], size} })
	}
	t.each(func(f *tail, _ int64) { _ = f.file.Close() })
}

// forget passes over all that has been written so far.
func (t *tails) forget() {
	go t.each(func(f *tail, size int64) { f.sizes = [...]int64{size, size, size} })
}

func (t *tails) each(do func(f *tail, size int64)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.files {
		if info, err := f.file.Stat(); err == nil {
			do(f, info.Size())
		}
	}
}

// read returns the recent text of each file.
func (t *tails) read() []string {
	answer := make(chan []string, 1)
	go func() {
		var texts []string
		t.each(func(f *tail, size int64) {
			from := max(f.sizes[0], size-tailBytes)
			if from > size { // it has been truncated
				from = max(size-tailBytes, 0)
			}
			text, _ := io.ReadAll(io.NewSectionReader(f.file, from, size-from))
			texts = append(texts, string(text))
		})
		answer <- texts
	}()
	select {
	case texts := <-answer:
		return texts
	case <-time.After(tailPatience):
		return nil
	}
}

// lostPeer reports a rank that says that another went before it, in the words of gloo or NCCL. That one may
// have left the group and still be cleaning up.
func lostPeer(texts []string, rank int) bool {
	said := regexp.MustCompile(fmt.Sprintf(`\[rank%d\]:.*(Connection (closed|reset) by peer|remote process exited)`, rank))
	return slices.ContainsFunc(texts, said.MatchString)
}

// causeInAll returns what the files say that the job died of, if anything.
func causeInAll(texts []string) (cause phases.Cause) {
	for _, text := range texts {
		cause = phases.RootCause(cause, causeIn(text))
	}
	return cause
}

// causeIn goes by the last error of each rank, since a job may catch one and then die of another.
func causeIn(text string) phases.Cause {
	latest := map[string]phases.Cause{}
	for line := range strings.Lines(text) {
		speaker, said := cutSpeaker(line)
		switch cause := causeOf(said); {
		case cause == phases.TimeLimit:
			return cause
		case cause != "":
			latest[speaker] = phases.RootCause(latest[speaker], cause)
		case isOwnException(said):
			delete(latest, speaker)
		}
	}
	var root phases.Cause
	for _, cause := range latest {
		root = phases.RootCause(root, cause)
	}
	return root
}

// cutSpeaker takes off the "[rank3]: " with which PyTorch begins each line of a traceback.
func cutSpeaker(line string) (speaker, said string) {
	if speaker, said, found := strings.Cut(line, "]:"); found && strings.HasPrefix(speaker, "[rank") {
		return speaker, strings.TrimPrefix(said, " ")
	}
	return "", line
}

func causeOf(line string) phases.Cause {
	has := func(texts ...string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(line, text) })
	}
	switch {
	case has(" CANCELLED AT ") && has("DUE TO TIME LIMIT"):
		return phases.TimeLimit
	case has("CUDA out of memory", "CUDA error: out of memory", "CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation"):
		return phases.GPUOutOfMemory
	case has("Watchdog caught collective operation timeout"), has("Timed out waiting ") && has(" operation to complete"):
		return phases.CollectiveTimeout
	}
	return ""
}

// isOwnException reports the last line of a traceback, unless that only tells of another process's end.
func isOwnException(line string) bool {
	name, _, _ := strings.Cut(strings.TrimRight(line, "\r\n"), ":")
	isException := !strings.Contains(name, " ") && (strings.HasSuffix(name, "Error") || strings.HasSuffix(name, "Exception"))
	return isException && !slices.ContainsFunc([]string{"torch.distributed", "torch.multiprocessing", "CalledProcessError", "gloo", "NCCL"},
		func(other string) bool { return strings.Contains(line, other) })
}
