package summary

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// Source is a log to read.
type Source struct {
	Name string
	Open func() (io.ReadCloser, error)
}

// With opens the log for use, and puts its name to any error.
func (s Source) With(o smilog.Options, use func(*smilog.Reader) error) error {
	file, err := s.Open()
	if err == nil {
		defer file.Close()
		err = use(smilog.NewReader(file, o))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == s.Name {
		err = pathErr.Err
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	return nil
}

// About puts a log's name to its warnings.
func About(name string, warnings []string) (named []string) {
	for _, warning := range warnings {
		named = append(named, name+": "+warning)
	}
	return named
}

// Log is what came of reading a source.
type Log struct {
	GPUs     []*GPU
	Warnings []string
	Demo     bool
	Err      error
}

// Read summarises each card of one source.
func Read(source Source, o smilog.Options) (log Log) {
	loaded := logs.Load([]logs.Source{{Name: source.Name, Open: source.Open}}, o, Digest)
	if len(loaded.Errors) > 0 {
		return Log{Err: loaded.Errors[0]}
	}
	return Log{GPUs: loaded.Results[0], Warnings: loaded.Warnings, Demo: loaded.Demo}
}

// Digest summarises each card of one log.
func Digest(r *logs.Reader) (gpus []*GPU) {
	var cards []*card
	for r.Next() {
		if r.Card() == len(cards) { // they are numbered as they appear
			cards = append(cards, newCard())
		}
		cards[r.Card()].add(r.Sample())
	}
	recording, recorded := r.Recording()
	stepsBack := 0
	for i, c := range cards {
		id := r.Identify(i)
		g := &GPU{
			File: id.File, Index: id.Index, Rank: id.Rank, Host: id.Host, UUID: id.UUID, Name: id.Name, Instance: id.Instance,
			busID: id.BusID, recorded: recorded, followsJob: recording.FollowsJob,
		}
		c.finish(g)
		gpus = append(gpus, g)
		stepsBack = max(stepsBack, g.signs.stepsBack)
	}
	if stepsBack > 0 {
		r.Warn("the clock steps back " + words.Count(stepsBack, "time") + "; each such step is taken as one ordinary interval")
	}
	return gpus
}

// IndexOf numbers the card at a position in a log. Where the log gives no index, a lone card takes
// it from a name such as gpu_0_rank_3.log, in which more than three digits are a date or a job id.
func IndexOf(log *smilog.Reader, position int, name string) smi.Optional[int] {
	switch cards := log.Cards(); {
	case cards[position].Index.Known:
		return cards[position].Index
	case len(cards) > 1: // told apart by UUID or bus id, and nvidia-smi prints them in index order
		return smi.Some(position)
	}
	return numberInName(name, indexPattern())
}

// They are compiled on first use, to keep that out of every command's start-up.
var (
	indexPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)gpu[_-]?(\d{1,3})(?:\D|$)`) })
)

func numberInName(path string, pattern *regexp.Regexp) smi.Optional[int] {
	match := pattern.FindStringSubmatch(filepath.Base(path))
	if match == nil {
		return smi.Optional[int]{}
	}
	n, _ := strconv.Atoi(match[1])
	return smi.Some(n)
}
