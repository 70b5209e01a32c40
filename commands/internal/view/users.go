package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Users is the report of `gpu users`.
type Users struct {
	Document
	Users     []ledger.User  `json:"users"`
	GPUs      []ledger.GPU   `json:"gpus"`
	Processes []ledger.Entry `json:"processes"`

	ListProcesses bool `json:"-"`
	Filtered      bool `json:"-"` // to some users, so the cards' other memory is beside the point
	Children      bool `json:"-"`
}

// Table draws a row for each user, and the total.
func (r Users) Table(s Style) string {
	var capacity, used, unattributed smi.Optional[int64]
	var unexplained []int
	measured := 0
	for _, g := range r.GPUs {
		if g.Used.Known {
			capacity, used = ledger.Add(capacity, g.Total), ledger.Add(used, g.Used)
			measured++
		}
		if g.Unexplained() && !r.Filtered {
			unattributed, unexplained = ledger.Add(unattributed, g.Unattributed), append(unexplained, g.Index)
		}
	}
	total := ledger.User{GPUMemory: unattributed}
	for _, u := range r.Users {
		total.Count += u.Count
		total.GPUMemory, total.HostMemory = ledger.Add(total.GPUMemory, u.GPUMemory), ledger.Add(total.HostMemory, u.HostMemory)
	}
	footer := s.paint(faint, fmt.Sprintf("%s of %s in use on %s", size(used), size(capacity), words.Count(measured, "GPU"))) + "\n"
	if !used.Known {
		footer = ""
	}
	if len(r.Users) == 0 && !unattributed.Known {
		return r.nobody() + "\n" + footer
	}

	share := func(bytes smi.Optional[int64]) string {
		if !bytes.Known || total.GPUMemory.Value == 0 {
			return unknown
		}
		part := float64(bytes.Value) / float64(total.GPUMemory.Value)
		return fmt.Sprintf("%s %3.0f%%", s.bar(accent, part, 12), 100*part)
	}
	g := s.grid("USER", ">GPU MEM", "SHARE", ">HOST MEM", ">PROCS", "GPUS")
	for _, u := range r.Users {
		g.add(u.Name, size(u.GPUMemory), share(u.GPUMemory), size(u.HostMemory), strconv.Itoa(u.Count), s.fit(words.Ranges(u.GPUs), 15))
	}
	if unattributed.Known {
		g.add("(unattributed)", size(unattributed), share(unattributed), unknown, unknown, s.fit(words.Ranges(unexplained), 15))
	}
	g.add("total", size(total.GPUMemory), "", size(total.HostMemory), strconv.Itoa(total.Count), "")

	var out strings.Builder
	lines := g.squeeze(0).lines()
	lines[len(lines)-1] = s.paint(strong, lines[len(lines)-1])
	for i, line := range lines {
		out.WriteString(line + "\n")
		if r.ListProcesses && i >= 1 && i <= len(r.Users) {
			out.WriteString(userProcesses(s, r.Users[i-1].Processes))
		}
	}
	out.WriteString(footer)
	for _, note := range r.notes(unattributed.Known) {
		out.WriteString(s.paragraph("", note))
	}
	return out.String()
}

func (r Users) nobody() string {
	switch {
	case slices.ContainsFunc(r.GPUs, func(g ledger.GPU) bool { return g.Unreadable }):
		return "No process is listed, but not every GPU could be read."
	case r.Filtered:
		return "No process of theirs is listed."
	}
	return "Nobody is using the GPUs."
}

func (r Users) notes(unattributed bool) (notes []string) {
	if r.Children {
		note := "Host memory includes child processes, with shared pages counted once (PSS)."
		if slices.ContainsFunc(r.Users, func(u ledger.User) bool { return strings.Contains(u.HostBasis, "rss") }) {
			note = "Host memory includes child processes. Where PSS is unreadable it is RSS, which counts shared pages again."
		}
		notes = append(notes, note)
	}
	if unattributed || slices.ContainsFunc(r.Users, func(u ledger.User) bool { return !u.UID.Known }) {
		notes = append(notes, "Some memory has no known owner: `gpu free` looks for its holders.")
	}
	return notes
}

func userProcesses(s Style, entries []ledger.Entry) string {
	var out strings.Builder
	for _, e := range entries {
		start := fmt.Sprintf("  %7d  GPU %-2d %9s %7s  ", e.PID, e.GPU, size(e.Memory), duration(e.Age))
		out.WriteString(s.paint(faint, start+s.fit(describe(e), s.Width-len(start))) + "\n")
	}
	return out.String()
}

// describe puts the labels before the command, which is the part that gets cut short.
func describe(e ledger.Entry) string {
	var labels []string
	for _, label := range [][2]string{{"job", e.Job}, {"pod", e.Pod[:min(8, len(e.Pod))]}, {"container", e.Container}, {"MIG", e.Instance}} {
		if label[1] != "" {
			labels = append(labels, label[0]+" "+label[1])
		}
	}
	if strings.Contains(e.Type, "M") {
		labels = append(labels, "MPS")
	}
	if e.Type == "G" {
		labels = append(labels, "graphics")
	}
	if len(labels) == 0 {
		return cmp.Or(e.Command, unknown)
	}
	return "[" + strings.Join(labels, ", ") + "] " + e.Command
}

// CSV has a row for each user, or for each process if they were asked for.
func (r Users) CSV() string {
	if r.ListProcesses {
		return processCSV(r.Processes)
	}
	rows := [][]string{{"user", "uid", "gpus", "process_count", "gpu_memory_bytes", "host_memory_bytes"}}
	for _, u := range r.Users {
		gpus := strings.Trim(fmt.Sprint(u.GPUs), "[]")
		rows = append(rows, []string{csvCell(u.Name), csvNumber(u.UID), gpus, strconv.Itoa(u.Count), csvNumber(u.GPUMemory), csvNumber(u.HostMemory)})
	}
	return csvText(rows)
}

func processCSV(entries []ledger.Entry) string {
	rows := [][]string{{"gpu", "pid", "user", "uid", "type", "gpu_memory_bytes", "host_memory_bytes", "age_s", "slurm_job", "command"}}
	for _, e := range entries {
		rows = append(rows, []string{
			strconv.Itoa(e.GPU), strconv.Itoa(e.PID), csvCell(e.Name()), csvNumber(e.UID), csvCell(e.Type),
			csvNumber(e.Memory), csvNumber(e.HostMemory), csvNumber(e.Age), e.Job, csvCell(e.Command),
		})
	}
	return csvText(rows)
}

// Prometheus gives memory by user and card.
func (r Users) Prometheus() string {
	var m metrics
	for _, u := range r.Users {
		for _, gpu := range u.GPUs {
			var bytes smi.Optional[int64]
			count := 0.0
			for _, e := range u.Processes {
				if e.GPU == gpu {
					bytes, count = ledger.Add(bytes, e.Memory), count+1
				}
			}
			labels := []string{"user", u.Name, "gpu", strconv.Itoa(gpu)}
			m.gauge("gpu_user_memory_bytes", "GPU memory held by a user's processes on a card.", asFloat(bytes), labels...)
			m.gauge("gpu_user_processes", "Number of a user's processes on a card.", smi.Some(count), labels...)
		}
		m.gauge("gpu_user_host_memory_bytes", "Host memory of a user's GPU processes.", asFloat(u.HostMemory), "user", u.Name)
	}
	for _, g := range r.GPUs {
		labels := []string{"gpu", strconv.Itoa(g.Index), "uuid", g.UUID}
		m.gauge("gpu_readable", "Whether the card and its process list could be read.", asFlag(!g.Unreadable), labels...)
		m.gauge("gpu_memory_used_bytes", "Memory in use on a card.", asFloat(g.Used), labels...)
		m.gauge("gpu_memory_capacity_bytes", "Total memory of a card.", asFloat(g.Total), labels...)
		m.gauge("gpu_memory_unattributed_bytes", "Memory in use that no listed process holds.", asFloat(g.Unattributed), labels...)
	}
	return m.String()
}
