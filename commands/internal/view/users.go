package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Users is the report of `gpu users`.
type Users struct {
	Document
	occupancy.Users

	Query         occupancy.Query `json:"-"`
	ListProcesses bool            `json:"-"`
}

const (
	shareBarWidth = 12
	gpuListWidth  = 15
)

// Table draws a row for each user and the total, or else the idle processes if they were looked for.
func (r Users) Table(s Style) string {
	if r.Watched > 0 {
		return r.idleTable(s)
	}
	if len(r.Users.Users) == 0 && r.Unattributed == nil {
		return r.nobody() + "\n" + r.machineLine(s)
	}
	out := strings.Join(r.userLines(s), "\n") + "\n" + r.machineLine(s)
	for _, note := range r.notes() {
		out += s.paragraph("", note)
	}
	if !r.ListProcesses {
		return out
	}
	var processes []placedProcess
	for _, u := range r.Users.Users {
		for _, p := range u.Processes {
			processes = append(processes, placedProcess{r.cards(p.GPU), p.Entry})
		}
	}
	return out + strings.Join(append(processTable(s, processes), ""), "\n")
}

// userLines has the heading, a line for each user, and then the other rows.
func (r Users) userLines(s Style) []string {
	g := s.grid("USER", ">GPU MEM", "SHARE", ">HOST MEM", ">PROCS", "GPUS")
	for _, u := range r.Users.Users {
		g.add(u.Name, size(u.GPUMemory), shareBar(s, u.Share), size(u.HostMemory), strconv.Itoa(u.Count), r.cards(u.GPUs...))
	}
	if u := r.Unattributed; u != nil {
		g.add(unattributedLabel, size(u.Memory), shareBar(s, u.Share), unknown, unknown, r.cards(u.GPUs...))
	}
	g.add("total", size(r.Total.GPUMemory), "", size(r.Total.HostMemory), strconv.Itoa(r.Total.Count), "")
	listWidth := max(g.room(5), gpuListWidth)
	for _, row := range g.rows {
		row[5] = s.fit(row[5], listWidth)
	}
	lines := g.squeeze(0).lines()
	last := len(lines) - 1
	lines[last] = s.paint(strong, lines[last])
	return lines
}

const unattributedLabel = "(unattributed)"

func shareBar(s Style, percent smi.Optional[float64]) string {
	if !percent.Known {
		return unknown
	}
	return fmt.Sprintf("%s %3.0f%%", s.bar(accent, percent.Value/100, shareBarWidth), percent.Value)
}

func (r Users) machineLine(s Style) string {
	m := r.Machine
	if !m.Used.Known {
		return ""
	}
	line := fmt.Sprintf("%s of %s in use on %s", size(m.Used), size(m.Capacity), words.Count(m.Count, "GPU"))
	return s.paint(faint, line) + "\n"
}

func (r Users) hasUnreadableCard() bool {
	return slices.ContainsFunc(r.GPUs, func(g ledger.GPU) bool { return g.Unreadable })
}

func (r Users) nobody() string {
	switch {
	case r.hasUnreadableCard():
		return "No process is listed, but not every GPU could be read."
	case len(r.Query.UIDs) > 0 || len(r.Query.Names) > 0:
		return "No process of theirs is listed."
	}
	return "Nobody is using the GPUs."
}

func (r Users) notes() (notes []string) {
	usesRSS := slices.ContainsFunc(r.Users.Users, func(u occupancy.User) bool { return strings.Contains(u.HostBasis, "rss") })
	switch {
	case r.Query.Children && usesRSS:
		notes = append(notes, "Host memory includes child processes. Where PSS is unreadable it is RSS, which counts shared pages again.")
	case r.Query.Children:
		notes = append(notes, "Host memory includes child processes, with shared pages counted once (PSS).")
	}
	hasNoOwner := slices.ContainsFunc(r.Users.Users, func(u occupancy.User) bool { return !u.UID.Known })
	if hasNoOwner || r.Unattributed != nil {
		notes = append(notes, unownedNote)
	}
	return notes
}

const unownedNote = "Some memory has no known owner: `gpu free` looks for its holders."

// Frame draws the report under --watch.
func (r Users) Frame(s Style, height int, w Watching) []string {
	return w.frame(s, height, r.title(s, "gpu users", r.Host, r.Time), r.Warnings, splitLines("\n"+r.Table(s)))
}
