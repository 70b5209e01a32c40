package smi

import (
	"slices"
	"strconv"
	"strings"
	"sync"
)

// counterPrefix sets a GPM counter's column apart from the query fields in a CSV header.
const counterPrefix = "gpm."

// Column returns the field's name in a CSV header, without its unit.
func (f Field) Column() string {
	if f.IsCounter() {
		return counterPrefix + f.String()
	}
	return f.String()
}

// fieldNamed finds a field by its column name, or by another name that nvidia-smi has for it.
func fieldNamed(name string) (Field, bool) {
	f, found := fieldsByName()[name]
	return f, found
}

var fieldsByName = sync.OnceValue(func() map[string]Field {
	fields := map[string]Field{}
	for f := range Field(fieldCount) {
		if f.String() != "" {
			fields[f.Column()] = f
		}
		for _, name := range fieldTable[f].otherNames {
			fields[name] = f
		}
	}
	return fields
})

// dmonName translates a dmon column into the name that a CSV header gives the same reading.
func dmonName(name string) string {
	switch name {
	case "date", "timestamp":
		return name
	case "time":
		return "timestamp"
	case "gpu":
		return "index"
	case "gi_id":
		return "mig.instance"
	case "pviol":
		return "clocks_event_reasons.sw_power_cap"
	case "tviol":
		return "clocks_event_reasons.sw_thermal_slowdown"
	}
	for f := range Field(fieldCount) {
		if slices.Contains(fieldTable[f].dmonNames, name) {
			return f.Column()
		}
	}
	// dmon prints the id of a counter for which the library gave it no name.
	if number, found := strings.CutPrefix(name, "id="); found {
		id, _ := strconv.Atoi(number)
		if f, assigned := Counter(id); assigned {
			return f.Column()
		}
	}
	return counterPrefix + name
}

// unitScale returns what to multiply a number in the given unit by to get the field's own unit.
// Scripts say MB and GB for nvidia-smi's MiB and GiB, as dmon itself does.
func unitScale(f Field, unit string) (float64, bool) {
	unit = strings.ToLower(unit)
	own := strings.ToLower(f.Unit())
	switch {
	case unit == "" || unit == own:
		return 1, true
	case own == "":
		return 1, unit == "c" || unit == "°c"
	}
	switch unit + " as " + own {
	case "mb as mib", "mb/s as mib/s":
		return 1, true
	case "gib as mib", "gb as mib":
		return 1 << 10, true
	case "kib as mib", "kb as mib":
		return 1.0 / (1 << 10), true
	case "b as mib", "bytes as mib", "b/s as mib/s":
		return 1.0 / (1 << 20), true
	case "ratio as %":
		return 100, true
	case "mw as w":
		return 0.001, true
	}
	return 0, false
}
