package spelling

import "testing"

func TestParseNumber(t *testing.T) {
	for _, tt := range []struct {
		cell  string
		value float64
		unit  string
		mark  byte
	}{
		{"7", 7, "", 0},
		{"512.34 W", 512.34, "W", 0},
		{"402,25W", 402.25, "W", 0},
		{"25,073 MiB", 25.073, "MiB", ','},
		{"1.200", 1.2, "", '.'},
		{"0.801", 0.801, "", 0},
		{"1021.500", 1021.5, "", 0},
		{"1 021,5 W", 1021.5, "W", 0},
		{"1'021.5", 1021.5, "", 0},
		{"1.021,5", 1021.5, "", 0},
		{"30,720,000", 30720000, "", 0},
		{"33.333333333333336", 33.333333333333336, "", 0},
		{"1.5E+03", 1500, "", 0},
		{".5", 0.5, "", 0},
		{"-5 %", -5, "%", 0},
	} {
		n, ok := ParseNumber([]byte(tt.cell))
		if !ok || n.Value != tt.value || string(n.Unit) != tt.unit || n.Mark != tt.mark {
			t.Errorf("%s: got %v %q with mark %q, %t", tt.cell, n.Value, n.Unit, n.Mark, ok)
		}
	}
	for _, cell := range []string{"", "P0", "525.60.13", "5 7", "1e999", ".", "2025-03-14"} {
		if n, ok := ParseNumber([]byte(cell)); ok {
			t.Errorf("%q was read as %v", cell, n.Value)
		}
	}
}
