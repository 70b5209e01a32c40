package view

import (
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/hosts"
	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
)

// LabStatus is the report of `gpu --hosts`.
type LabStatus struct {
	Lab[Status]

	all           Status // the cards of every host
	listProcesses bool
}

// NewLabStatus joins the hosts' answers.
func NewLabStatus(demo bool, answers []hosts.Answer[Status], listProcesses bool) LabStatus {
	r := LabStatus{listProcesses: listProcesses}
	r.Lab = newLab(demo, answers, func(status Status) []string {
		if status.Waiting == nil {
			return append(slices.Clip(status.Warnings), "its gpu is too old to see claims, so a free card may be claimed; --copy runs this one")
		}
		return status.Warnings
	})
	for _, host := range answers {
		if host.Counts() {
			r.all.GPUs = append(r.all.GPUs, host.Report.GPUs...)
		}
	}
	return r
}

// Table draws the cards of all hosts, and last says which are free.
func (r LabStatus) Table(s Style) string {
	lines := slices.Concat([]string{r.headline(s)}, r.cardLines(s), r.processLines(s), r.freeLines(s))
	return strings.Join(lines, "\n") + "\n"
}

// Frame has the free cards first, since the end may be off the screen.
func (r LabStatus) Frame(s Style, height int, w Watching) []string {
	body := slices.Concat([]string{r.headline(s)}, r.freeLines(s), []string{""}, r.cardLines(s), r.processLines(s))
	return w.frame(s, height, r.title(s, "gpu", r.tally(), r.Time), r.Warnings, body)
}

func (r LabStatus) headline(s Style) string {
	if len(r.all.GPUs) == 0 {
		return s.paint(strong, r.tally())
	}
	return s.paint(strong, r.tally()) + gutter + r.all.counts(s)
}

func (r LabStatus) cardLines(s Style) (lines []string) {
	column := r.hostWidth(s)
	s.Width -= column
	table := newCardTable(s, r.all.GPUs, r.all.holdersRoom(s))
	if len(r.all.GPUs) > 0 {
		lines = append(lines, pad(s.paint(faint, "HOST"[:min(column, len("HOST"))]), column)+table.heading("USERS"))
	}
	position := 0
	for _, host := range r.Hosts {
		if !host.Counts() {
			lines = append(lines, absence(s, column, host)...)
			continue
		}
		var own []string
		for range host.Report.GPUs {
			own = append(own, table.line(position, table.holders))
			position++
		}
		own = slices.Concat(own, host.Report.claimLines(s), host.Report.heldClocks(s))
		lines = append(lines, beside(s, column, host.Host, own)...)
	}
	return lines
}

func (r LabStatus) processLines(s Style) []string {
	var processes []placedProcess
	for _, host := range r.Hosts {
		if r.listProcesses && host.Counts() {
			processes = append(processes, host.Report.placed(host.Host)...)
		}
	}
	return processTable(s, processes)
}

func (r LabStatus) freeLines(s Style) (lines []string) {
	var free []string
	for _, host := range r.Hosts {
		if gpus := host.Report.Having(occupancy.Free); len(gpus) > 0 && host.Counts() {
			free = append(free, cardsOn(host.Host, gpus...)+host.Report.obstacles())
		}
	}
	switch {
	case len(free) == 0 && r.Failed() > 0:
		return []string{noneKnownFree}
	case len(free) == 0:
		return []string{r.all.freeLine(s)}
	}
	for _, line := range splitLines(s.paragraph("Free: ", strings.Join(free, " "))) {
		lines = append(lines, s.paint(good, line))
	}
	return lines
}
