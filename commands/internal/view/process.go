package view

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// describe puts the labels before the command, which is the part that gets cut short.
func describe(e ledger.Entry) string {
	const podPrefix = 8 // characters of a pod's UID
	var labels []string
	if e.Job != "" {
		labels = append(labels, "job "+e.Job)
	}
	if e.Pod != "" {
		labels = append(labels, "pod "+e.Pod[:min(podPrefix, len(e.Pod))])
	}
	if e.Container != "" {
		labels = append(labels, "container "+e.Container)
	}
	if e.Instance != "" {
		labels = append(labels, "MIG "+e.Instance)
	}
	if strings.Contains(e.Type, "M") {
		labels = append(labels, "MPS")
	}
	if e.Type == "G" {
		labels = append(labels, "graphics")
	}
	command := words.Command(e.Command)
	if len(labels) == 0 {
		return cmp.Or(command, unknown)
	}
	return "[" + strings.Join(labels, ", ") + "] " + command
}

// fitAmong returns a [Style.fit] for commands that are listed side by side, with or without labels.
// It keeps what tells the trials of a sweep apart.
func (s Style) fitAmong(described []string) func(string, int) string {
	commands := make([]string, len(described))
	for i, text := range described {
		_, commands[i] = cutLabels(text)
	}
	sweep := words.NewSweep(commands, s.glyph("…", "~"))
	return func(text string, to int) string {
		labels, command := cutLabels(text)
		return s.fit(labels+sweep.Shorten(command, to-width(labels)), to)
	}
}

func cutLabels(described string) (labels, command string) {
	if before, after, found := strings.Cut(described, "] "); found && strings.HasPrefix(before, "[") {
		return before + "] ", after
	}
	return "", described
}

// placedProcess is a process with the name of its card, which in a lab has the host's too.
type placedProcess struct {
	card string
	ledger.Entry
}

// processTable is what --processes adds: an empty line and a table, or nothing.
func processTable(s Style, processes []placedProcess) []string {
	if len(processes) == 0 {
		return nil
	}
	g := s.grid(">GPU", ">PID", "USER", ">GPU MEM", ">AGE", commandHeading)
	for _, p := range processes {
		g.add(p.card, strconv.Itoa(p.PID), s.fit(p.Name(), holderNameWidth), size(p.Memory), duration(p.Age), describe(p.Entry))
	}
	return append([]string{""}, g.squeeze(5).lines()...)
}

func entryHeader() []string {
	return []string{"gpu", "pid", "user", "uid", "type", "gpu_memory_bytes", "host_memory_bytes", "age_s", "slurm_job", "command"}
}

func entryRow(e ledger.Entry) []string {
	return []string{
		strconv.Itoa(e.GPU), strconv.Itoa(e.PID), words.Cell(e.Name()), csvNumber(e.UID), words.Cell(e.Type),
		csvNumber(e.Memory), csvNumber(e.HostMemory), csvNumber(e.Age), e.Job, words.Cell(e.Command),
	}
}

func processCSV(entries []ledger.Entry) string {
	rows := [][]string{entryHeader()}
	for _, e := range entries {
		rows = append(rows, entryRow(e))
	}
	return csvText(rows)
}

// activityCSV is [processCSV] with each process's work.
func activityCSV(processes []activity.Process) string {
	rows := [][]string{append(entryHeader(), "utilization_pct", "idle")}
	for _, p := range processes {
		rows = append(rows, append(entryRow(p.Entry), csvNumber(p.Utilization), csvTruth(p.Idle)))
	}
	return csvText(rows)
}

func csvTruth(v smi.Optional[bool]) string {
	if !v.Known {
		return ""
	}
	return strconv.FormatBool(v.Value)
}
