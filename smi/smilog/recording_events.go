package smilog

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

const (
	processKey = "process"
	frameKey   = "frame"
)

// These bound what is written, and the memory that one part can take when it is read.
const (
	maxEvents    = 1000 // gpu record writes a handful
	maxProcesses = 256  // of an event
	maxName      = 256  // bytes of a file's or a function's name
	// MaxFrames is the most that the log keeps of a stack.
	MaxFrames = 48
)

// Process is a process of the job, as an event tells of it. An empty field was not known.
type Process struct {
	PID       int
	Rank      smi.Optional[int]
	WorldSize int    // the ranks of its job, on all hosts
	Role      string // main, worker, helper or launcher
	Program   string
	GPUs      []int
	Rests     smi.Optional[bool] // its cards had nothing to do
	Stopped   bool               // by a signal or a debugger
	Exit      smi.Optional[int]  // as a shell would give it
	Stack     []smi.Frame        // innermost first
}

func appendProcesses(text []byte, processes []Process) []byte {
	for _, p := range processes[:min(len(processes), maxProcesses)] {
		text = appendComment(text, processKey, processComment(p))
		for _, f := range p.Stack[:min(len(p.Stack), MaxFrames)] {
			text = appendComment(text, frameKey, frameComment(f))
		}
	}
	return text
}

func frameComment(f smi.Frame) string {
	return fmt.Sprintf("file=%s line=%d function=%s", escapeWord(endOf(f.File)), f.Line, escapeWord(endOf(f.Function)))
}

// endOf cuts a name from the front, since the end of a path says the most.
func endOf(name string) string { return name[max(len(name)-maxName, 0):] }

func processComment(p Process) string {
	var settings []string
	add := func(key, value string, given bool) {
		if given {
			settings = append(settings, key+"="+escapeWord(endOf(value)))
		}
	}
	add("pid", strconv.Itoa(p.PID), true)
	add("rank", strconv.Itoa(p.Rank.Value), p.Rank.Known)
	add("world", strconv.Itoa(p.WorldSize), p.WorldSize != 0)
	add("role", p.Role, p.Role != "")
	add("program", p.Program, p.Program != "")
	for _, gpu := range p.GPUs {
		add("gpu", strconv.Itoa(gpu), true)
	}
	add("rests", "yes", p.Rests == smi.Some(true))
	add("rests", "no", p.Rests == smi.Some(false))
	add("stopped", "yes", p.Stopped)
	add("exit", strconv.Itoa(p.Exit.Value), p.Exit.Known)
	return strings.Join(settings, " ")
}

func (r *Recording) readEvent(kind EventKind, value string) bool {
	stamp, text, _ := strings.Cut(value, eventSeparator)
	at, err := time.Parse(eventTimeLayout, stamp)
	if err != nil {
		return false
	}
	switch kind {
	case EventStarted, EventWarning, EventDurationUp, EventHangTimeout, EventEnded, EventRestart:
	case EventRanks, EventMoved, EventDeath, EventSpin:
		r.dropEvents(kind)
	case EventStuck:
		r.dropEvents(EventStuck, EventMoved)
	default:
		return false
	}
	if _, repeated := r.Event(kind); !repeated || len(r.Events) < maxEvents {
		r.Events = append(r.Events, Event{Kind: kind, Time: at.UTC(), Text: unescapeText(text)})
	}
	return true
}

func (r *Recording) dropEvents(kinds ...EventKind) {
	r.Events = slices.DeleteFunc(r.Events, func(e Event) bool { return slices.Contains(kinds, e.Kind) })
}

// addProcess reads a line that belongs to the latest event.
func (r *Recording) addProcess(value string) {
	if len(r.Events) == 0 {
		return
	}
	event := &r.Events[len(r.Events)-1]
	most := 0
	switch event.Kind {
	case EventRanks, EventStuck, EventSpin:
		most = maxProcesses
	case EventRestart, EventDeath:
		most = 1
	}
	if len(event.Processes) < most {
		event.Processes = append(event.Processes, processOf(parseSettings(value)))
	}
}

func processOf(settings url.Values) Process {
	p := Process{
		PID:       optionalInt(settings.Get("pid")).Value,
		Rank:      optionalInt(settings.Get("rank")),
		WorldSize: optionalInt(settings.Get("world")).Value,
		Role:      settings.Get("role"),
		Program:   settings.Get("program"),
		Rests:     smi.Optional[bool]{Value: settings.Get("rests") == "yes", Known: settings.Has("rests")},
		Stopped:   settings.Get("stopped") == "yes",
		Exit:      optionalInt(settings.Get("exit")),
	}
	for _, text := range settings["gpu"] {
		if gpu := optionalInt(text); gpu.Known && len(p.GPUs) < maxCards {
			p.GPUs = append(p.GPUs, gpu.Value)
		}
	}
	return p
}

// addFrame reads a line that belongs to the latest process of a standstill.
func (r *Recording) addFrame(value string) {
	if len(r.Events) == 0 {
		return
	}
	event := &r.Events[len(r.Events)-1]
	if event.Kind != EventStuck && event.Kind != EventSpin || len(event.Processes) == 0 {
		return
	}
	if p := &event.Processes[len(event.Processes)-1]; len(p.Stack) < MaxFrames {
		p.Stack = append(p.Stack, frameOf(parseSettings(value)))
	}
}

func frameOf(settings url.Values) smi.Frame {
	return smi.Frame{File: settings.Get("file"), Line: optionalInt(settings.Get("line")).Value, Function: settings.Get("function")}
}

// parseSettings reads words such as pid=7. It copies each value, so that none keeps its whole line in memory.
func parseSettings(words string) url.Values {
	settings := url.Values{}
	for word := range strings.FieldsSeq(words) {
		key, text, _ := strings.Cut(word, "=")
		settings.Add(key, strings.Clone(endOf(unescapeText(text))))
	}
	return settings
}
