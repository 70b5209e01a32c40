package view

import (
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/hosts"
	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
	"github.com/gpu-toolbox/gpu/smi"
)

// LabUsers is the report of `gpu users --hosts`.
type LabUsers struct {
	Lab[Users]
	Users []LabUser       `json:"users"`
	Total occupancy.Total `json:"total"`

	sum Users
}

// LabUser is the figures of a user that add up across hosts.
type LabUser struct {
	Name       string                `json:"user"`
	Count      int                   `json:"process_count"`
	GPUMemory  smi.Optional[int64]   `json:"gpu_memory_bytes"`
	HostMemory smi.Optional[int64]   `json:"host_memory_bytes"`
	IdleMemory smi.Optional[int64]   `json:"idle_gpu_memory_bytes"`
	Share      smi.Optional[float64] `json:"share_pct"`
}

// NewLabUsers adds up the hosts' answers.
func NewLabUsers(demo bool, answers []hosts.Answer[Users], q occupancy.Query, listProcesses bool) LabUsers {
	var reports []occupancy.Users
	for _, host := range answers {
		if host.Counts() {
			host.Report.Host = host.Host
			reports = append(reports, host.Report.Users)
		}
	}
	sum := occupancy.AddHosts(reports, q)
	r := LabUsers{
		Lab:   newLab(demo, answers, func(users Users) []string { return users.Warnings }),
		Users: []LabUser{},
		Total: sum.Total,
		sum:   Users{Users: sum, Query: q, ListProcesses: listProcesses},
	}
	for _, u := range sum.Users {
		r.Users = append(r.Users, LabUser{u.Name, u.Count, u.GPUMemory, u.HostMemory, u.IdleMemory, u.Share})
	}
	return r
}

// Table names the hosts that are missing from the sums, and then draws those as for one machine.
func (r LabUsers) Table(s Style) string {
	column := r.hostWidth(s)
	narrower := s
	narrower.Width -= column
	var lines []string
	for _, host := range r.Hosts {
		if !host.Counts() {
			lines = append(lines, absence(narrower, column, host)...)
		}
	}
	if len(r.sum.GPUs) > 0 {
		lines = append(lines, s.paint(faint, "On "+r.tally()+":"))
		lines = append(lines, splitLines(r.sum.Table(s))...)
	}
	return strings.Join(lines, "\n") + "\n"
}

// Frame draws the report under --watch.
func (r LabUsers) Frame(s Style, height int, w Watching) []string {
	return w.frame(s, height, r.title(s, "gpu users", r.tally(), r.Time), r.Warnings, splitLines("\n"+r.Table(s)))
}

// place finds a card. On a single machine it has no host.
func (r Users) place(gpu int) occupancy.Place {
	if r.Places == nil {
		return occupancy.Place{GPU: gpu}
	}
	return r.Places[gpu]
}

// cards writes a list of cards, with their hosts if there are several machines.
func (r Users) cards(gpus ...int) string {
	var parts []string
	for _, own := range groupBy(each(gpus, r.place), func(p occupancy.Place) string { return p.Host }) {
		parts = append(parts, cardsOn(own[0].Host, each(own, func(p occupancy.Place) int { return p.GPU })...))
	}
	return strings.Join(parts, " ")
}
