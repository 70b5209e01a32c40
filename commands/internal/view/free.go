package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/reclaim"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// FreeGPU is a card in the report of `gpu free`.
type FreeGPU struct {
	ledger.GPU
	// UsedBefore is set after a kill, when the card's other figures are those measured afterwards.
	UsedBefore  *int64 `json:"memory_used_before_bytes,omitempty"`
	Whereabouts string `json:"holder_hint,omitempty"`
}

// Free is the report of `gpu free`.
type Free struct {
	Document
	GPUs      []FreeGPU        `json:"gpus"`
	Processes []ledger.Entry   `json:"processes"`
	Suspects  []ledger.Suspect `json:"suspects"`
	Actions   []reclaim.Action `json:"actions"`
	DryRun    bool             `json:"dry_run,omitempty"`

	Killing bool     `json:"-"`
	Next    []string `json:"-"` // closing lines, with the commands that would free the cards
}

// Table draws each card with what holds it, or after a kill what became of each process.
func (r Free) Table(s Style) string {
	var out strings.Builder
	if r.Killing {
		out.WriteString(Actions(s, r.Actions) + "\n")
	}
	previous := ""
	for i, g := range r.GPUs {
		if r.Killing {
			out.WriteString(g.heading(s))
			if !g.Free && g.Whereabouts != "" {
				out.WriteString(s.paragraph("  ", g.Whereabouts))
			}
			continue
		}
		detail := r.holders(s, g)
		if i > 0 && (detail != "" || previous != "") {
			out.WriteString("\n")
		}
		out.WriteString(g.heading(s) + detail)
		previous = detail
	}
	if len(r.Next) > 0 {
		out.WriteString("\n" + strings.Join(r.Next, "\n") + "\n")
	}
	return out.String()
}

func (g FreeGPU) heading(s Style) string {
	state := s.paint(caution, "in use")
	switch {
	case g.Free:
		state = s.paint(good, "free")
	case g.Unreadable:
		state = s.paint(bad, "unknown")
	}
	memory := size(g.Used)
	if g.UsedBefore != nil {
		memory = words.Size(*g.UsedBefore) + s.glyph(" → ", " -> ") + memory
	}
	return fmt.Sprintf("%s  %s  %s of %s  %s\n", s.paint(strong, "GPU "+strconv.Itoa(g.Index)), s.fit(g.Name, 28), memory, size(g.Total), state)
}

func (r Free) holders(s Style, g FreeGPU) string {
	s.Width -= 2
	var lines, notes []string
	listed := s.grid(">PID", "USER", ">MEMORY", ">AGE", "COMMAND")
	for _, e := range r.Processes {
		if e.GPU != g.Index {
			continue
		}
		listed.add(strconv.Itoa(e.PID), s.fit(e.Name(), 17), size(e.Memory), duration(e.Age), describe(e))
		if e.Standing == ledger.Exited {
			notes = append(notes, fmt.Sprintf("Process %d has exited, but a process that inherited its device files keeps the memory.", e.PID))
		}
	}
	if len(listed.rows) > 0 {
		lines = listed.squeeze(4).lines()
	}
	switch {
	case g.Unexplained():
		notes = append(notes, size(g.Unattributed)+" is unattributed: no listed process holds it.")
	case !g.Free && (g.Unreadable || len(lines) == 0):
		notes = append(notes, "Not free: "+g.Reason+".")
	}
	if g.Whereabouts != "" {
		notes = append(notes, strings.ToUpper(g.Whereabouts[:1])+g.Whereabouts[1:]+".")
	}
	suspects := s.grid(">PID", "USER", ">AGE", "STATUS", "COMMAND")
	for _, suspect := range r.Suspects {
		if slices.Contains(suspect.GPUs, g.Index) {
			suspects.add(strconv.Itoa(suspect.PID), s.fit(suspect.Name(), 12), duration(suspect.Age),
				cmp.Or(suspect.Cleared, "orphan"), describe(ledger.Entry{Owner: suspect.Owner}))
		}
	}
	if len(suspects.rows) > 0 {
		notes = append(notes, "Suspects, which have the card open but are not listed:")
	}
	for _, note := range notes {
		lines = append(lines, wrap(note, s.Width)...)
	}
	if len(suspects.rows) > 0 {
		lines = append(lines, suspects.squeeze(4).lines()...)
	}
	if len(lines) == 0 {
		return ""
	}
	return "  " + strings.Join(lines, "\n  ") + "\n"
}

// Actions draws a plan, or its results, with each reason under its process.
func Actions(s Style, actions []reclaim.Action) string {
	if len(actions) == 0 {
		return "Found no process to end.\n"
	}
	g := s.grid(">PID", "USER", "OUTCOME", "COMMAND")
	for _, a := range actions {
		color := bad
		switch a.Outcome {
		case reclaim.Terminated, reclaim.Killed, reclaim.Gone:
			color = good
		case reclaim.Planned:
			color = caution
		case reclaim.Spared, reclaim.Skipped:
			color = plain
		default:
		}
		outcome := s.paint(color, strings.ReplaceAll(string(a.Outcome), "_", " "))
		g.add(strconv.Itoa(a.PID), s.fit(a.Name(), 17), outcome, describe(ledger.Entry{Owner: a.Owner}))
	}
	var out strings.Builder
	for i, line := range g.squeeze(3).lines() {
		out.WriteString(line + "\n")
		if i > 0 && actions[i-1].Reason != "" {
			out.WriteString(s.paragraph(strings.Repeat(" ", 9), actions[i-1].Reason))
		}
	}
	return out.String()
}

// CSV has a row for each process, or after a kill for each action.
func (r Free) CSV() string {
	if !r.Killing {
		return processCSV(r.Processes)
	}
	rows := [][]string{{"pid", "user", "outcome", "reason", "command"}}
	for _, a := range r.Actions {
		rows = append(rows, []string{strconv.Itoa(a.PID), csvCell(a.Name()), string(a.Outcome), csvCell(a.Reason), csvCell(a.Command)})
	}
	return csvText(rows)
}
