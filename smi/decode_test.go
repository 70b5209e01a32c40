package smi

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestDecodeCell(t *testing.T) {
	var unknown Optional[float64]
	for _, tt := range []struct {
		header, cell string
		field        Field
		want         Optional[float64]
		status       RowStatus
	}{
		{"memory.used [MiB]", "123 MiB", MemoryUsed, Some(123.0), RowOK},
		{"Memory.Used", "  123 ", MemoryUsed, Some(123.0), RowOK},
		{"memory.used [GiB]", "1.50", MemoryUsed, Some(1536.0), RowOK},
		{"memory.used [GiB]", "2 MiB", MemoryUsed, Some(2.0), RowOK},
		{"memory.used [MiB]", "2GiB", MemoryUsed, Some(2048.0), RowOK},
		{"memory.used [MiB]", "[N/A]", MemoryUsed, unknown, RowOK},
		{"memory.used [MiB]", "[GPU is lost]", MemoryUsed, unknown, RowOK},
		{"memory.used [MiB]", "12 %", MemoryUsed, unknown, RowDamaged},
		{"memory.used [MiB]", "-5", MemoryUsed, unknown, RowDamaged},
		{"memory.used [MiB]", "1, 2", MemoryUsed, unknown, RowMismatch},
		{"utilization.gpu [%]", "101 %", Utilization, unknown, RowDamaged},
		{"utilization.encoder [%]", "98 %", Encoder, Some(98.0), RowOK},
		{"utilization.decoder [%]", "7", Decoder, Some(7.0), RowOK},
		{"gpm.smutil [%]", "104 %", SMActive, Some(100.0), RowOK},
		{"gpm.smutil [%]", "400 %", SMActive, unknown, RowDamaged},
		{"gpm.smutil [ratio]", "0.75", SMActive, Some(75.0), RowOK},
		{"gpm.pcitx [B/s]", "2097152", PCIeTX, Some(2.0), RowOK},
		{"host.workers.cpu [%]", "400 %", HostWorkerCPU, Some(400.0), RowOK},
		{"memory.used", "30720000", MemoryUsed, unknown, RowDamaged},
		{"power.draw.instant [W]", "512.34 W", Power, Some(512.34), RowOK},
		{"power.draw [W]", "512.345", Power, Some(512.345), RowOK},
		{"power.draw [W]", "4294967.29 W", Power, unknown, RowDamaged},
		{"power.draw [W]", "nan", Power, unknown, RowOK},
		{"temperature.gpu", "64C", Temperature, Some(64.0), RowOK},
		{"clocks_throttle_reasons.active", "0x0000000000000024", ClockReasons, Some(36.0), RowOK},
		{"clocks_event_reasons.sw_power_cap", "Active", ClockReasons, Some(4.0), RowOK},
		{"clocks_event_reasons.sw_power_cap", "Not Active", ClockReasons, Some(0.0), RowOK},
	} {
		var s Sample
		status := NewDecoder([]string{"timestamp", tt.header}).Decode([]byte("2025/03/14 09:00:00.000, "+tt.cell), &s)
		if status != tt.status || status != RowMismatch && s.Reading(tt.field) != tt.want {
			t.Errorf("%q under %s: %v with status %d, want %v with %d", tt.cell, tt.header, s.Reading(tt.field), status, tt.want, tt.status)
		}
	}
}

func TestTheFirstColumnWithAValueCounts(t *testing.T) {
	d := NewDecoder([]string{"power.draw.average [W]", "power.draw.instant [W]"})
	for row, want := range map[string]float64{"250.00 W, 300.00 W": 250, "[N/A], 300.00 W": 300, "250.00 W, [N/A]": 250} {
		var s Sample
		status := d.Decode([]byte(row), &s)
		if got := s.Reading(Power); status != RowOK || got != Some(want) {
			t.Errorf("%s: %v with status %d, want %g", row, got, status, want)
		}
	}
}

func TestDecodeNameWithComma(t *testing.T) {
	for row, want := range map[string]string{
		"0, Tesla T4, 5 MiB":          "Tesla T4",
		"0, \"Tesla T4\", 5 MiB":      "Tesla T4",
		"0, Acme, Inc. G1, 5 MiB":     "Acme, Inc. G1",
		"0, Tesla T4, 7 MiB, 5 MiB":   "",
		"0, T4, 5 MiB1, T4, 6 MiB":    "",
		"step, Tesla T4, 5 MiB":       "",
		"0, Tesla T4":                 "",
		"0, Tesla T4, out of memory!": "",
	} {
		var s Sample
		if NewDecoder([]string{"index", "name", "memory.used"}).Decode([]byte(row), &s) != RowOK {
			s.Name = ""
		}
		if s.Name != want {
			t.Errorf("%s: name %q, want %q", row, s.Name, want)
		}
	}
}

func TestDecodeDmonRow(t *testing.T) {
	d := NewDmonDecoder(strings.Fields("gpu pwr sm pviol fb id=10"))
	for _, row := range []string{"    3     70      -     12   500    41 ", " 3, 70, -, 12, 500, 41"} {
		var s Sample
		status := d.Decode([]byte(row), &s)
		got := [...]Optional[float64]{s.Reading(Power), s.Reading(Utilization), s.Reading(ClockReasons), s.Reading(MemoryUsed), s.Reading(DRAM)}
		if want := [...]Optional[float64]{Some(70.0), {}, Some(4.0), Some(500.0), Some(41.0)}; status != RowOK || got != want || s.Index != Some(3) {
			t.Errorf("%q: card %v has %v, status %d", row, s.Index, got, status)
		}
	}
}

// The shortcuts of the hot path must agree with the general path and the standard library.
func FuzzDecodeShortcuts(f *testing.F) {
	for _, seed := range []string{"2024/02/29 23:59:59.999", "2025/02/29 00:00:00.000", "2025/03/14 24:00:00.000", "2025/03/14 09:60:00.000", "512.34 W", " 999999 MiB", "1.25 MiB/s", "7", "    98", "1234567", "     101"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		if strings.Contains(cell, ",") {
			t.Skip("more than one cell")
		}
		for _, name := range []string{"memory.used [GiB]", "power.draw", "temperature.gpu", "gpm.pcitx"} {
			var quick, general Sample
			c := columnFor(name)
			if read, _ := readNumbers([]column{c}, []byte("padding,"+cell), len("padding,"), ',', &quick); read == 1 {
				new(RowDecoder).readNumber(&c, []byte(strings.TrimSpace(cell)), &general)
				if got, want := quick.Reading(c.field), general.Reading(c.field); got != want {
					t.Errorf("%s: read %v, want %v", name, got, want)
				}
			}
		}
		for _, name := range []string{"memory.used [GiB]", "utilization.gpu", "index", "bar1"} {
			var padded, general Sample
			columns, line := []column{columnFor(name)}, []byte("padding "+cell+" ")
			if read, next := readPadded(columns, line, len("padding "), &padded); read == 1 {
				readNumbers(columns, append(line[:next-1], ','), len("padding "), ',', &general)
				if !reflect.DeepEqual(padded, general) {
					t.Errorf("%s: read %v %v, want %v %v", name, padded.Index, padded.values[:4], general.Index, general.values[:4])
				}
			}
		}
		var days dayCache
		var got time.Time
		ok := days.read([]byte(cell), &got)
		want, err := time.Parse(timestampLayout, cell)
		wellFormed := err == nil && want.Format(timestampLayout) == cell && want.Year() >= 1969 && want.Year() <= 2200
		if leapSecond := ok && cell[17:19] == "60"; !leapSecond && (ok != wellFormed || ok && !got.Equal(want)) {
			t.Errorf("read %v, %t; want %v, %v", got, ok, want, err)
		}
	})
}

func TestARowIsReadTheSameWhateverCameBefore(t *testing.T) {
	header := []string{"timestamp", "", "power.draw [W]", "temperature.gpu", "utilization.gpu [%]"}
	random, used := rand.New(rand.NewPCG(3, 4)), (*RowDecoder)(nil)
	for n := range 20000 {
		if n%1000 == 0 {
			header[1] = []string{"memory.used [MiB]", "memory.used [GiB]"}[n/1000%2]
			used = NewDecoder(header)
		}
		line := fmt.Appendf(nil, "2026/01/05 10:00:00.000, %d%s, %d%s W, 60, %d %%",
			random.IntN(1200), []string{" MiB", " MiB", ""}[random.IntN(3)], random.IntN(120), []string{"", "", ".25"}[random.IntN(3)], random.IntN(110))
		if random.IntN(3) == 0 {
			line[random.IntN(len(line))] = " ,.09:/%M\xff"[random.IntN(10)]
		}
		var got, want Sample
		status, wantStatus := used.Decode(line, &got), NewDecoder(header).Decode(line, &want)
		if status != wantStatus || status != RowMismatch && !reflect.DeepEqual(got, want) {
			t.Fatalf("%q: status %d and %v, but on its own %d and %v", line, status, got.values[:8], wantStatus, want.values[:8])
		}
	}
}

func TestCellsGiveWhatTheirLineGives(t *testing.T) {
	d := NewDecoder([]string{"timestamp", "index", "name", "pstate", "memory.used [MiB]", "power.draw [W]", "power.limit [W]"})
	d.Thousands = "."
	for line, cells := range map[string]string{
		"2025/03/14 09:00:00.250, 0, T4, P0, 1200 MiB, 70.25 W, 70 W": "2025/03/14 09:00:00.250;0;T4;P0;1.200 MiB;70,25 W;70",
		"[N/A], 1, L4, P8, 1536 MiB, 1.021 W, 70 W":                   "[N/A];1;L4;P8;1.500 GiB;1.021;70",
		"2025/03/14 09:00:01.250, 0, T4, P0, 5 %, [N/A], 70 W":        "2025/03/14 09:00:01.250;0;T4;P0;5 %;;70",
		"2025/03/14 09:00:02.250, 0, T4, P0, 5, 591.5 W, 70 W":        "2025/03/14 09:00:02.250;0;T4;P0;5;591,5;70",
	} {
		var got, want Sample
		status := d.DecodeCells(bytes.Split([]byte(cells), []byte{';'}), &got)
		if wantStatus := d.Decode([]byte(line), &want); status != wantStatus || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: status %d and %v, want %d and %v", cells, status, got.values[:8], wantStatus, want.values[:8])
		}
	}
}

func TestABatchGivesBackWhatWasAdded(t *testing.T) {
	d := NewDecoder([]string{"timestamp", "memory.used [MiB]", "power.draw [W]", "clocks_event_reasons.active"})
	lines := []string{
		"2025/03/14 09:00:00.250, 5 MiB, 70.25 W, 0x4",
		"[N/A], [N/A], 60.00 W, [N/A]",
		"2025/03/14 09:00:02.250, 6 MiB, [N/A], 0x0",
	}
	var batch Batch[string]
	batch.Reset(d.Fields())
	want := make([]Sample, len(lines))
	for i, line := range lines {
		d.Decode([]byte(line), &want[i])
		*batch.Add(&want[i]) = line
	}
	var got Sample
	for i, line := range lines {
		batch.Get(i, &got)
		if !reflect.DeepEqual(got, want[i]) || batch.Rows[i].Note != line {
			t.Errorf("%s: got %v %v", line, got.Time, got.values[:12])
		}
	}
}
