package page

import (
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/hotlines"
	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/view/page/chart"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// This file shows what gpu record read beside the job.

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
	table := &pageTable{Rows: rows}
	table.Note = "Shares of the main thread's time, on the card that waited most. A line that waits for the card has the card's time too."
	if lines.Hottest().Thread == smi.RoleWorker {
		table.Note = "Shares of the workers' time, on the card that waited most."
	}
	return table
}

// hostFigure has a line for each recorder, under the name of one of its cards,
// and shows the limit where the job came near it.
func (p painter) hostFigure(run *report.Run) pageFigure {
	const nearLimit = 0.25
	hosts := run.HostCards()
	p.cards = slices.DeleteFunc(slices.Clone(p.cards), func(t *timeline) bool { return !slices.Contains(hosts, t.Card) })
	p.baseline = nil
	used := quantity{title: "Host memory of the job", unit: " GiB", value: read((*track.Cell).High, smi.JobHostMemory, mebibytesPerGiB)}
	limit := read((*track.Cell).Low, smi.HostMemoryLimit, mebibytesPerGiB)
	top, known := highest(p.cards, used.value)
	if most, _ := highest(p.cards, limit); known && top >= nearLimit*most {
		used.reach = most
	}
	f := p.cardFigure(used)
	if len(f.Lines) == 1 && len(p.cards) == 1 {
		f.Lines[0].Name = "in use"
	}
	if used.reach > 0 {
		scale := chart.Scale{Length: p.length, Top: f.Top}
		f.Lines = append(f.Lines, trace{"limit", "baseline", scale.Path(p.spread(p.cards, limit).Low)})
	}
	return f
}
