package view

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/reclaim"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

func (r Free) killTable(s Style) string {
	var out strings.Builder
	out.WriteString(Actions(s, slices.DeleteFunc(slices.Clone(r.Actions), func(a reclaim.Action) bool { return a.Cleared })))
	if len(r.GPUs) > 0 {
		out.WriteString("\n")
	}
	for _, g := range r.GPUs {
		out.WriteString(g.heading(s))
		if !g.Free && g.HolderHint != "" {
			out.WriteString(s.paragraph("  ", words.Sentence(g.HolderHint)))
		}
	}
	return out.String() + r.suggestionLines()
}

// Actions draws a plan, or its results, with each reason under its process.
func Actions(s Style, actions []reclaim.Action) string {
	if len(actions) == 0 {
		return "Found no process to end.\n"
	}
	g := s.grid(">PID", "USER", "OUTCOME", "COMMAND")
	reasons := make([]string, len(actions))
	for i, a := range actions {
		outcome := s.paint(outcomeColor(a.Outcome), strings.ReplaceAll(string(a.Outcome), "_", " "))
		g.add(strconv.Itoa(a.PID), s.fit(a.Name(), holderNameWidth), outcome, describe(ledger.Entry{Owner: a.Owner}))
		reasons[i] = a.Reason
	}
	return strings.Join(withReasons(s, g.squeeze(3), reasons), "\n") + "\n"
}

func outcomeColor(outcome reclaim.Outcome) text.Color {
	switch outcome {
	case reclaim.Terminated, reclaim.Killed, reclaim.Gone:
		return good
	case reclaim.Planned:
		return caution
	case reclaim.Spared, reclaim.Skipped:
		return plain
	default:
		return bad
	}
}

func actionCSV(actions []reclaim.Action) string {
	rows := [][]string{{"pid", "user", "outcome", "reason", "command"}}
	for _, a := range actions {
		rows = append(rows, []string{strconv.Itoa(a.PID), words.Cell(a.Name()), string(a.Outcome), words.Cell(a.Reason), words.Cell(a.Command)})
	}
	return csvText(rows)
}
