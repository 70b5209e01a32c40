package smilog

import (
	"errors"
	"regexp"
	"strings"
	"sync"
)

// notALog is the refusal of a file of another kind, as against a log that cannot be read.
type notALog struct{ refusal }

// IsNotALog lets a caller pass over such a file in a folder.
func IsNotALog(err error) bool {
	_, is := errors.AsType[*notALog](err)
	return is
}

func otherKind(message, hint string) error { return &notALog{refusal{message, hint}} }

func binaryFile() error {
	return otherKind("this is a binary file, not a log of nvidia-smi",
		"unpack an archive first, since only gzip is read directly; from a workbook, save the sheet as CSV")
}

// processList recognises the headers of pmon, --query-compute-apps and the usage log, whose rows are not cards.
func processList(h header) error {
	names := "," + strings.ToLower(strings.Join(h.cells, ",")) + ","
	hasPID := strings.Contains(names, ",pid,")
	switch {
	case hasPID && isDmonHeader(h.cells):
		return otherKind("this is a log of nvidia-smi pmon, whose rows are processes, not GPUs", recordHint)
	case hasPID && strings.Contains(names, ",card_utilization_pct,"):
		return otherKind("this is a usage log, whose rows are processes", "read it with `gpu usage`")
	case strings.Contains(names, "used_gpu_memory") || hasPID && containsAny(names, "process_name", "used_memory"):
		return otherKind("this is a list of processes (--query-compute-apps), not a log of GPUs", recordHint)
	}
	return nil
}

// otherTools lists output that is refused by name. Any of the marks in a line shows it.
var otherTools = [...]struct {
	what  string
	marks []string
}{
	{"a report of nvidia-smi -q", []string{"<nvidia_smi_log>", "==NVSMI LOG=="}},
	{"the output of gpustat", []string{`"query_time":`}},
	{"the output of nvitop", []string{"NVITOP ", "│ NVIDIA-SMI ", "/gpu_utilization (%)", "/memory_used (MiB)"}},
	{"the output of tegrastats", []string{"GR3D_FREQ ", "MB (lfb "}},
}

// gpustatRow matches: [0] Tesla T4 | 36°C,  12 % |  800 / 15360 MB |
var gpustatRow = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\[\d+\] .*\| *\S+ ?C,.*%.*\| *\S+ */ *\S+ MB`)
})

// otherOutput returns the refusal for a line of another tool's output, or nil.
func otherOutput(text string) error {
	const notRead = ", which is not read as a log"
	for _, tool := range otherTools {
		if containsAny(text, tool.marks...) {
			return otherKind("this is "+tool.what+notRead, recordHint)
		}
	}
	if strings.Contains(text, " MB") && gpustatRow().MatchString(text) {
		return otherKind("this is the output of gpustat"+notRead, recordHint)
	}
	if containsAny(text, "Usage: nvidia-smi", "usage: nvidia-smi") {
		return &refusal{"this is nvidia-smi's help text: the command that made the log was not understood", recordHint}
	}
	return nil
}
