package smilog

import (
	"fmt"
	"slices"
	"strings"
)

// unusedField stands in --fields for a column that is not read. So does any other unknown name.
const unusedField = "skip"

func refuseUnnamedColumns(rows [][]string, command, detail string) error {
	message := fmt.Sprintf("the log has no header that says what its %d columns are (%s)", len(rows[0]), detail)
	return &refusal{message, columnsHint(rows, command)}
}

// columnsHint shows each column's first values, and a --fields that has only proven names. Command
// is the fields of a query that the log echoes, or "".
func columnsHint(rows [][]string, command string) string {
	asked := strings.Split(command, ",")
	isFieldList := command != "" && strings.Trim(command, "abcdefghijklmnopqrstuvwxyz._,") == ""
	if isFieldList && len(asked) == len(rows[0]) {
		return "the command in the log names the columns: add --fields " + command
	}
	var shown, fields []string
	for i := range rows[0] {
		cells := column(rows, i)
		shown = append(shown, fmt.Sprintf("(%d) %s", i+1, firstValues(cells)))
		name := provenName(cells)
		if slices.Contains(fields, name) {
			name = unusedField
		}
		fields = append(fields, name)
	}
	return "the columns begin " + strings.Join(shown, "; ") + ". In place of skip, put the names that the logging command " +
		"gave to --query-gpu, such as utilization.gpu or memory.used: --fields " + joinFields(fields)
}

// firstValues quotes a column's first few different cells.
func firstValues(cells []string) string {
	const most, room = 3, 20 // values; characters after which no further value is shown
	var values []string
	for _, cell := range cells {
		if !slices.Contains(values, quote(cell)) {
			values = append(values, quote(cell))
		}
		if len(values) == most || len(values[0]) > room {
			break
		}
	}
	if values == nil {
		return "no value"
	}
	return strings.Join(values, " ")
}

// provenName names a column only if its cells can be nothing else. MiB may be used, free or total
// memory, and % the GPU, its memory or its fan. Watts that never move may be a limit.
func provenName(cells []string) string {
	if len(cells) == 0 {
		return unusedField
	}
	first, values := cells[0], profileOf(cells)
	switch layout := layoutOf(plainTime(first)); {
	case strings.HasPrefix(first, "GPU-"):
		return "uuid"
	case strings.HasPrefix(first, "0000") && strings.Count(first, ":") == 2:
		return "pci.bus_id"
	case layout != "" && layout != minutesLayout:
		return "timestamp"
	case values.unit == "W" && values.min < values.max && values.fractions:
		return "power.draw"
	}
	return unusedField
}

// joinFields quotes the list for a shell where it needs that.
func joinFields(fields []string) string {
	list := strings.Join(fields, ",")
	if strings.Contains(list, "[") {
		return "'" + list + "'"
	}
	return list
}
