package view

import (
	"strconv"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// CSV has the rows that the table has: one for each user, or for each process that is listed.
func (r Users) CSV() string {
	if r.ListProcesses || r.Watched > 0 {
		return activityCSV(r.listed(r.Processes))
	}
	rows := [][]string{{"user", "uid", "gpus", "process_count", "gpu_memory_bytes", "host_memory_bytes"}}
	for _, u := range r.Users.Users {
		rows = append(rows, []string{
			words.Cell(u.Name), csvNumber(u.UID), spaced(u.GPUs), strconv.Itoa(u.Count), csvNumber(u.GPUMemory), csvNumber(u.HostMemory),
		})
	}
	if u := r.Unattributed; u != nil {
		rows = append(rows, []string{unattributedLabel, "", spaced(u.GPUs), "", csvNumber(u.Memory), ""})
	}
	return csvText(rows)
}

// Prometheus gives memory by user and card.
func (r Users) Prometheus() string {
	var m metrics
	for _, u := range r.Users.Users {
		for _, holding := range u.ByGPU {
			labels := []string{"user", u.Name, "gpu", strconv.Itoa(holding.GPU)}
			m.gauge("gpu_user_memory_bytes", "GPU memory held by a user's processes on a card.", smi.InUnits(holding.Memory, 1), labels...)
			m.gauge("gpu_user_processes", "Number of a user's processes on a card.", smi.Some(float64(holding.Count)), labels...)
		}
		m.gauge("gpu_user_host_memory_bytes", "Host memory of a user's GPU processes.", smi.InUnits(u.HostMemory, 1), "user", u.Name)
		m.gauge("gpu_user_idle_memory_bytes", "GPU memory held by a user's processes that did no work.", smi.InUnits(u.IdleMemory, 1), "user", u.Name)
	}
	for _, g := range r.GPUs {
		labels := []string{"gpu", strconv.Itoa(g.Index), "uuid", g.UUID}
		m.gauge("gpu_readable", "Whether the card and its process list could be read.", asFlag(!g.Unreadable), labels...)
		m.gauge("gpu_memory_used_bytes", "Memory in use on a card.", smi.InUnits(g.Used, 1), labels...)
		m.gauge("gpu_memory_capacity_bytes", "Total memory of a card.", smi.InUnits(g.Total, 1), labels...)
		m.gauge("gpu_memory_unattributed_bytes", "Memory in use that no listed process holds.", smi.InUnits(g.Unattributed, 1), labels...)
	}
	return m.String()
}
