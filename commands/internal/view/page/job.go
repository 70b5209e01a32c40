package page

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/gpu-toolbox/gpu/commands/internal/hotlines"
	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/view/page/chart"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// This file shows what gpu record read beside the job.

// pageStack is the stack of some processes that stood at one place.
type pageStack struct {
	Sentence string
	Open     bool
	Frames   []pageFrame // innermost first
}

type pageFrame struct {
	Function, Line string
	Own            bool
}

func pageStacks(groups []where.Group) (stacks []pageStack) {
	const mostOpen = 3
	for i, g := range groups {
		stack := pageStack{Sentence: words.Capital(where.Sentence([]where.Group{g})), Open: i < mostOpen}
		for _, f := range g.Stack {
			stack.Frames = append(stack.Frames, pageFrame{f.Function, f.File + ":" + strconv.Itoa(f.Line), where.IsOwn(f)})
		}
		stacks = append(stacks, stack)
	}
	return stacks
}

func hotLinesTable(lines hotlines.Lines) *pageTable {
	if len(lines) == 0 {
		return nil
	}
	rows := [][]string{{"LINE", "FUNCTION", ">SHARE"}}
	for _, l := range lines {
		function := l.Function
		if l.Call != "" {
			function += ", in " + l.Call
		}
		rows = append(rows, []string{words.Clean(fmt.Sprint(l.File, ":", l.Line)), words.Clean(function), fmt.Sprintf("%.0f%%", l.Percent)})
	}
	table := newPageTable(rows)
	table.Note = "Shares of the main thread's time, on the card that waited most. A line that waits for the card has the card's time too."
	if lines.Hottest().Thread == smi.RoleWorker {
		table.Note = "Shares of the workers' time, on the card that waited most."
	}
	return table
}

// hostFigure has a line for each recorder, and shows the limit where the job came near it.
func (p painter) hostFigure(run *report.Run) pageFigure {
	const nearLimit = 0.25
	f := pageFigure{Title: "Host memory of the job", Unit: " GiB"}
	hosts := run.HostCards()
	lines := slices.DeleteFunc(slices.Clone(p.cards), func(t *timeline) bool { return !slices.Contains(hosts, t.Card) })
	used := read((*track.Cell).High, smi.JobHostMemory, mebibytesPerGiB)
	limit := read((*track.Cell).Low, smi.HostMemoryLimit, mebibytesPerGiB)
	top, known := highest(lines, used)
	if !known {
		return f
	}
	most, hasLimit := highest(lines, limit)
	showsLimit := hasLimit && top >= nearLimit*most
	if showsLimit {
		top = max(top, most)
	}
	f.Top, f.Ticks = chart.ValueTicks(top, f.Unit)
	scale := chart.Scale{Length: p.length, Top: f.Top}
	if showsLimit {
		f.Lines = append(f.Lines, trace{"limit", "baseline", scale.Path(p.spread(lines, limit).Low)})
	}
	switch {
	case len(lines) == 1:
		f.Lines = append(f.Lines, trace{"in use", colourClass(0), scale.Path(lineOf(lines[0], used))})
	case len(lines) > mostOverlaidCards:
		f.Lines = append(f.Lines, trace{fmt.Sprint("the most of ", len(lines), " logs"), colourClass(0), scale.Path(p.spread(lines, used).High)})
	default:
		for _, t := range lines {
			f.Lines = append(f.Lines, trace{"with " + t.Label.String(), colourClass(slices.Index(p.cards, t) % mostOverlaidCards), scale.Path(lineOf(t, used))})
		}
	}
	return f
}
