package smi

import (
	"slices"
	"strconv"
	"strings"
)

// table is the answer to a one-off CSV query, whose cells are found by header.
type table struct {
	header []string // without units
	rows   [][]string
}

// parseTable starts at the header that has the key column, and passes over lines that do not fit it.
// Commas to spare stay in the last cell, which is why queries ask for names last.
func parseTable(out, key string) (t table, ok bool) {
	for line := range strings.Lines(out) {
		if !ok {
			t.header = parseHeader(line)
			ok = slices.Contains(t.header, key)
			continue
		}
		row := splitCells(line, len(t.header))
		if len(row) == len(t.header) {
			t.rows = append(t.rows, row)
		}
	}
	return t, ok
}

func parseHeader(line string) []string {
	names := splitCells(line, -1)
	for i, name := range names {
		names[i], _, _ = strings.Cut(name, " [")
	}
	return names
}

func splitCells(line string, most int) []string {
	cells := strings.SplitN(line, ",", most)
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells
}

func (t table) cell(row []string, name string) string {
	if i := slices.Index(t.header, name); i >= 0 {
		return row[i]
	}
	return ""
}

func known(cell string) string {
	if saysUnknown([]byte(cell)) {
		return ""
	}
	return cell
}

// faultIn returns the error that stands in a cell. "Not supported" is no error.
func faultIn(cell string) string {
	if !strings.HasPrefix(cell, "[") || cell == "[N/A]" || cell == "[Not Supported]" {
		return ""
	}
	return strings.Trim(cell, "[]")
}

// mebibytes reads "24 MiB" as bytes.
func mebibytes(cell string) Optional[int64] {
	n, err := strconv.ParseUint(strings.TrimSuffix(cell, " MiB"), 10, 32)
	if err != nil {
		return Optional[int64]{}
	}
	return Some(int64(n) << 20)
}

// parsePID accepts positive numbers only: to kill(2), zero and below mean whole groups.
func parsePID(cell string) (int, bool) {
	pid, err := strconv.ParseUint(cell, 10, 31)
	return int(pid), err == nil && pid > 0
}
