package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/reclaim"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// FreeGPU is a card in the report of `gpu free`.
type FreeGPU struct {
	ledger.GPU
	// UsedBefore is set after a kill, when the card's other figures are those measured afterwards.
	UsedBefore *int64 `json:"memory_used_before_bytes,omitempty"`
	HolderHint string `json:"holder_hint,omitempty"`
	// Caveat says why a free card is no place to start a job.
	Caveat string `json:"caveat,omitempty"`
}

// Free is the report of `gpu free`.
type Free struct {
	Document
	GPUs        []FreeGPU            `json:"gpus"`
	Processes   []ledger.Entry       `json:"processes"`
	Suspects    []ledger.Suspect     `json:"suspects"`
	Actions     []reclaim.Action     `json:"actions"`
	Suggestions []reclaim.Suggestion `json:"suggestions"`
	Picked      []string             `json:"picked"`
	Waiting     []ledger.Waiter      `json:"waiting"`
	DryRun      bool                 `json:"dry_run,omitempty"`

	killing bool
}

// NewFree returns the report on the cards as a survey found them.
func NewFree(document Document, survey reclaim.Survey) Free {
	r := Free{
		Document:    document,
		Processes:   List(survey.Processes),
		Suspects:    List(survey.Suspects),
		Actions:     []reclaim.Action{},
		Suggestions: []reclaim.Suggestion{},
		Picked:      []string{},
		Waiting:     List(survey.Waiting),
	}
	for _, g := range survey.GPUs {
		r.GPUs = append(r.GPUs, FreeGPU{GPU: g, HolderHint: survey.HolderHints[g.Index], Caveat: caveatOf(g)})
	}
	return r
}

func caveatOf(g ledger.GPU) string {
	switch {
	case !g.Free:
		return ""
	case len(g.Health.Faults) > 0:
		return "has a fault: " + faultsText(g.Health.Faults)
	}
	return g.Obstacle()
}

func (r Free) withActions(actions []reclaim.Action) Free {
	r.Actions = List(actions)
	r.killing = true
	return r
}

// WithPlan makes it the report of a dry run.
func (r Free) WithPlan(plan []reclaim.Action) Free {
	r.DryRun = true
	return r.withActions(plan)
}

// WithResult makes it the report of a kill, given the cards as they were before it.
func (r Free) WithResult(before []ledger.GPU, actions []reclaim.Action) Free {
	for i, g := range r.GPUs {
		at := slices.IndexFunc(before, func(b ledger.GPU) bool { return b.Index == g.Index })
		if at >= 0 && before[at].Used.Known {
			r.GPUs[i].UsedBefore = &before[at].Used.Value
		}
		g.Health.Readings = smi.Sample{} // the utilisation may still be that of the ended job
		r.GPUs[i].Caveat = caveatOf(g.GPU)
	}
	return r.withActions(actions)
}

// WithOnlyActions makes it the report of a kill after which the cards were not measured.
func (r Free) WithOnlyActions(actions []reclaim.Action) Free {
	r.GPUs = []FreeGPU{}
	r.Processes = []ledger.Entry{}
	r.Suspects = []ledger.Suspect{}
	return r.withActions(actions)
}

// Table draws each card with what holds it, or after a kill what became of each process.
func (r Free) Table(s Style) string {
	if r.killing {
		return r.killTable(s)
	}
	var out strings.Builder
	previous := ""
	for i, g := range r.GPUs {
		detail := r.holders(s, g)
		if i > 0 && (detail != "" || previous != "") {
			out.WriteString("\n")
		}
		out.WriteString(g.heading(s) + detail)
		previous = detail
	}
	for _, line := range waitingLine(s, r.Waiting, time.Now()) {
		out.WriteString("\n" + line + "\n")
	}
	return out.String() + r.suggestionLines()
}

func (r Free) suggestionLines() string {
	var out strings.Builder
	if len(r.Suggestions) > 0 {
		out.WriteString("\n")
	}
	for _, suggestion := range r.Suggestions {
		fmt.Fprintf(&out, "%s:  %s\n", suggestion.Purpose, words.Clean(suggestion.Command))
	}
	return out.String()
}

func (g FreeGPU) heading(s Style) string {
	state := s.paint(caution, "in use")
	switch {
	case g.Caveat != "":
		state = s.paint(caution, "free, but "+g.Caveat)
	case g.Free:
		state = s.paint(good, "free")
	case g.OnlyClaimed && len(g.Health.Faults) == 0:
		state = s.paint(caution, "claimed")
	case g.NeedsReset:
		state = s.paint(bad, "needs a reset")
	case len(g.Health.Faults) > 0:
		state = s.paint(bad, "faulty")
	case g.Unreadable:
		state = s.paint(bad, "unknown")
	}
	memory := size(g.Used)
	if g.UsedBefore != nil {
		memory = words.Size(*g.UsedBefore) + s.glyph(" → ", " -> ") + memory
	}
	name := s.paint(strong, "GPU "+strconv.Itoa(g.Index))
	return fmt.Sprintf("%s  %s  %s of %s  %s\n", name, s.fit(g.Name, 28), memory, size(g.Total), state)
}

// holders is the indented part under a card's heading.
func (r Free) holders(s Style, g FreeGPU) string {
	const indent = "  "
	s.Width -= len(indent)
	entries := slices.DeleteFunc(slices.Clone(r.Processes), func(e ledger.Entry) bool { return e.GPU != g.Index })
	suspects := slices.DeleteFunc(slices.Clone(r.Suspects), func(u ledger.Suspect) bool {
		return u.Status == ledger.Cleared || !slices.Contains(u.GPUs, g.Index)
	})

	lines := r.listedLines(s, entries)
	for _, note := range g.notes(entries) {
		lines = append(lines, wrap(words.Clean(note), s.Width)...)
	}
	lines = append(lines, suspectLines(s, suspects)...)
	if len(lines) == 0 {
		return ""
	}
	return indent + strings.Join(lines, "\n"+indent) + "\n"
}

func (r Free) listedLines(s Style, entries []ledger.Entry) []string {
	if len(entries) == 0 {
		return nil
	}
	g := s.grid(">PID", "USER", ">MEMORY", ">AGE", "COMMAND")
	remarks := make([]string, len(entries))
	for i, e := range entries {
		g.add(strconv.Itoa(e.PID), s.fit(e.Name(), holderNameWidth), size(e.Memory), duration(e.Age), describe(e))
		remarks[i] = r.otherCards(e)
	}
	return withReasons(s, g.squeeze(4), remarks)
}

// otherCards says where else a process is, if that changes what a kill would do.
func (r Free) otherCards(e ledger.Entry) string {
	notShown := slices.DeleteFunc(slices.Clone(e.OtherGPUs), func(gpu int) bool {
		return slices.ContainsFunc(r.GPUs, func(g FreeGPU) bool { return g.Index == gpu })
	})
	switch {
	case e.Spared != "":
		return ""
	case e.ContextOnly:
		return "only a context; its real share is on GPU " + words.Ranges(e.OtherGPUs)
	case len(notShown) > 0:
		return "also on GPU " + words.Ranges(notShown) + "; ending it ends its work there too"
	}
	return ""
}

// notes says what the table of a card's processes does not.
func (g FreeGPU) notes(entries []ledger.Entry) (notes []string) {
	if g.Claim != nil {
		notes = append(notes, claimSentence(g.Claim, time.Now()))
	}
	for _, e := range entries {
		if e.Standing == ledger.Exited && !g.Free {
			notes = append(notes, fmt.Sprintf("Process %d has exited, but a process that inherited its device files keeps the memory.", e.PID))
		}
	}
	hasJob := slices.ContainsFunc(entries, func(e ledger.Entry) bool { return e.Spared == "" && !e.ContextOnly })
	onlyUnattributed := g.Unexplained() && !g.Unreadable && ledger.SparedExcess(entries, 0) == ""
	reasonIsShown := hasJob || onlyUnattributed || g.OnlyClaimed
	if !g.Free && (g.NeedsReset || !reasonIsShown) {
		notes = append(notes, "Not free: "+g.Reason+".")
	}
	if g.Unexplained() {
		notes = append(notes, size(g.Unattributed)+" is unattributed: no listed process holds it.")
	}
	if g.HolderHint != "" {
		notes = append(notes, words.Sentence(g.HolderHint))
	}
	return notes
}

func suspectLines(s Style, suspects []ledger.Suspect) []string {
	if len(suspects) == 0 {
		return nil
	}
	g := s.grid(">PID", "USER", ">AGE", "STATUS", "COMMAND")
	reasons := make([]string, len(suspects))
	for i, suspect := range suspects {
		command := describe(ledger.Entry{Owner: suspect.Owner})
		g.add(strconv.Itoa(suspect.PID), s.fit(suspect.Name(), 12), duration(suspect.Age), string(suspect.Status), command)
		reasons[i] = suspect.Reason
	}
	lines := wrap("Suspects, which have the card open but are not listed:", s.Width)
	lines = append(lines, withReasons(s, g.squeeze(4), reasons)...)
	if slices.ContainsFunc(suspects, func(u ledger.Suspect) bool { return u.Status == ledger.Doubtful }) {
		lines = append(lines, wrap("A doubtful process is ended only if you name it, with --kill --pid.", s.Width)...)
	}
	return lines
}

// withReasons draws a table of processes with each row's reason under it.
func withReasons(s Style, g *grid, reasons []string) (lines []string) {
	indent := strings.Repeat(" ", 9)
	for i, line := range g.lines() {
		lines = append(lines, line)
		if i == 0 || reasons[i-1] == "" {
			continue
		}
		for _, part := range wrap(words.Clean(reasons[i-1]), s.Width-len(indent)) {
			lines = append(lines, indent+part)
		}
	}
	return lines
}

// CSV has a row for each process, or after a kill for each action.
func (r Free) CSV() string {
	if r.killing {
		return actionCSV(r.Actions)
	}
	return processCSV(r.Processes)
}
