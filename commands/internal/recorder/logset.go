package recorder

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// logSet is the logs of one recording: one for all the cards, or one for each.
type logSet struct {
	name      string
	ifTaken   IfTaken
	recording smilog.Recording
	warn      func(string)
	observe   func([]smi.Sample) // may be nil

	logs    []*log
	begun   bool           // the headings are written, which takes knowing the cards
	pending []smilog.Event // what happened before that
}

// prepare finds out whether the logs can be written, before the cards are known.
func (s *logSet) prepare() error {
	if s.name == NoLog {
		return s.openNone()
	}
	if !PerCard(s.name) {
		return s.open(s.name, smi.Optional[int]{})
	}
	if err := CheckFolder(s.name); err != nil {
		return logError{err}
	}
	return nil
}

// setCards names the cards that will be recorded, and opens their logs if each has its own.
func (s *logSet) setCards(found Discovery) error {
	s.recording.Extra = found.Extra
	var failures []error
	for _, card := range found.Cards {
		s.recording.Driver = card.Driver
		s.recording.Cards = append(s.recording.Cards, card.Identity())
		if PerCard(s.name) {
			name := strings.ReplaceAll(s.name, gpuPlaceholder, strconv.Itoa(card.Index))
			failures = append(failures, s.open(name, smi.Some(card.Index)))
		}
	}
	return errors.Join(failures...)
}

func (s *logSet) open(name string, gpu smi.Optional[int]) error {
	f, err := openFile(name, s.ifTaken)
	if err != nil {
		return logError{err}
	}
	opened := f.handle.Name()
	if f.created && opened != name {
		s.warn(fmt.Sprintf("%s exists, so the log is %s", name, opened))
	}
	s.logs = append(s.logs, &log{name: opened, gpu: gpu, file: f})
	return nil
}

// openNone makes a log that is read for the report and kept nowhere.
func (s *logSet) openNone() error {
	f, err := openFile(os.DevNull, Overwrite)
	if err != nil {
		return logError{err}
	}
	s.logs = append(s.logs, &log{name: "(no log)", file: f})
	return nil
}

// discard removes the files that were created for a recording that never began.
func (s *logSet) discard() {
	for _, l := range s.logs {
		l.file.discard()
	}
}

func (s *logSet) begin() {
	if s.begun {
		return
	}
	s.begun = true
	for _, l := range s.logs {
		l.begin(s.recording)
	}
	for _, event := range s.pending {
		s.addEvent(event)
	}
}

func (s *logSet) note(kind smilog.EventKind, text string) {
	s.addEvent(smilog.Event{Kind: kind, Time: time.Now(), Text: text})
}

func (s *logSet) addEvent(event smilog.Event) {
	if !s.begun {
		s.pending = append(s.pending, event)
		return
	}
	for _, l := range s.logs {
		_ = l.writer.Note(event)
	}
}

// Observe has each tick of the recording shown to a function as well.
func (r *Recorder) Observe(observe func([]smi.Sample)) { r.logs.observe = observe }

func (s *logSet) addTick(samples []smi.Sample) {
	if s.observe != nil {
		s.observe(samples)
	}
	s.begin()
	for _, l := range s.logs {
		l.addTick(samples)
	}
}

// check warns of what has happened to the files, and returns a failure to write one.
func (s *logSet) check() (failure error) {
	for _, l := range s.logs {
		if err := s.examine(l, l.spool.currentState()); err != nil {
			failure = err
		}
	}
	return failure
}

func (s *logSet) examine(l *log, state fileState) error {
	if state.missing {
		s.warn(fmt.Sprintf("the log %s was deleted or moved while it was written; the report is not affected", l.name))
	}
	if state.truncated {
		s.warn(fmt.Sprintf("the log %s was truncated, so it lacks the earlier samples; the report is not affected", l.name))
	}
	if state.blocked {
		s.warn(fmt.Sprintf("writing to the log %s is blocked, so it may be incomplete; the report is not affected", l.name))
	}
	if state.err != nil {
		return logError{state.err}
	}
	return nil
}

// end closes the logs with the job's exit status. It returns the names of those that are there.
func (s *logSet) end(exit smi.Optional[int]) (names []string, failure error) {
	s.begin()
	for _, l := range s.logs {
		l.end(exit)
	}
	s.begun = false // a warning from here on is too late for the logs
	deadline := time.Now().Add(closePatience)
	for _, l := range s.logs {
		state := l.spool.finalState(deadline)
		if err := s.examine(l, state); err != nil {
			failure = err
		}
		if l.file.regular && !state.missing && !state.empty {
			names = append(names, l.name)
		}
	}
	return names, failure
}

// loaded returns what the loader made of the logs. They must have been ended.
func (s *logSet) loaded() (all Loaded) {
	for _, l := range s.logs {
		one := <-l.loaded
		all.Results = append(all.Results, one.Results...)
		all.Cards = append(all.Cards, one.Cards...)
		all.Warnings = append(all.Warnings, one.Warnings...)
		all.Errors = append(all.Errors, one.Errors...)
		all.Demo = all.Demo || one.Demo
	}
	return all
}
