package smi

import "strings"

type columnKind uint8

const (
	ignoredColumn columnKind = iota
	numberColumn
	spareColumn // a further column for a reading, which counts where the earlier ones have no value
	maskColumn
	reasonColumn
	timeColumn
	dateColumn
	indexColumn
	uuidColumn
	busColumn
	nameColumn
	hostColumn
	instanceColumn
	extraColumn
)

// A number above its limit is damage, not a reading.
const (
	percentLimit = 100
	memoryLimit  = 4 << 20 // MiB; a script's column that passes it is in KiB or bytes
	powerLimit   = 5000    // W, several times what any card draws
	indexLimit   = 9999
	numberLimit  = 1 << 30 // for every other field
)

// Under MIG a counter can pass 100% (DCGM issue 152). Up to this factor it is read as 100.
const overshoot = 1.25

// column says how a [RowDecoder] reads one cell of each row.
type column struct {
	kind      columnKind
	field     Field
	reason    uint8   // the bit that a reasonColumn stands for
	scale     float64 // from the header's unit to the field's
	limit     float64
	unit      unitSuffix
	isNumeric bool // readNumbers tries it first
}

// columnFor reads a cell of a header, such as "memory.used [MiB]".
func columnFor(cell string) column {
	name, unit, _ := strings.Cut(strings.ToLower(cell), "[")
	name = strings.TrimSpace(name)
	unit = strings.ReplaceAll(strings.Trim(unit, " ]"), " ", "")
	switch kind := labelKind(name); {
	case kind == indexColumn:
		return column{kind: kind, scale: 1, limit: indexLimit, unit: suffixOf(""), isNumeric: true}
	case kind != ignoredColumn:
		return column{kind: kind}
	}
	if reason := reasonNamed(name); reason != 0 {
		return column{kind: reasonColumn, field: ClockReasons, reason: reason}
	}
	field, named := fieldNamed(name)
	scale, fits := unitScale(field, unit)
	switch {
	case !named || !fits:
		// Most columns that are passed over hold numbers, and those are the quickest to pass.
		return column{unit: suffixOf("%"), isNumeric: true}
	case field == ClockReasons:
		return column{kind: maskColumn, field: field}
	}
	return column{kind: numberColumn, field: field, scale: scale, limit: limitOf(field), unit: suffixOf(field.Unit()), isNumeric: true}
}

// labelKind knows the columns that say when a row was taken, and of which card.
func labelKind(name string) columnKind {
	switch name {
	case "timestamp":
		return timeColumn
	case "date":
		return dateColumn
	case "index":
		return indexColumn
	case "uuid", "gpu_uuid":
		return uuidColumn
	case "pci.bus_id", "gpu_bus_id":
		return busColumn
	case "name", "gpu_name":
		return nameColumn
	case "host":
		return hostColumn
	case "mig.instance":
		return instanceColumn
	}
	return ignoredColumn
}

func limitOf(f Field) float64 {
	switch {
	case f.Unit() == "%" && f <= lastCounter: // the host's shares are of one core, and can be many
		return percentLimit
	case f.Unit() == "MiB":
		return memoryLimit
	case f == Power:
		return powerLimit
	}
	return numberLimit
}

func (c *column) holdsReading() bool {
	return c.kind == numberColumn || c.kind == maskColumn || c.kind == reasonColumn
}

func (c *column) holdsIdentity() bool { return c.kind >= indexColumn && c.kind <= instanceColumn }

func (c column) namesCard() bool {
	return c.kind == indexColumn || c.kind == uuidColumn || c.kind == busColumn
}
