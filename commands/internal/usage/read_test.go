package usage

import (
	"bytes"
	"compress/gzip"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestResavedLogsGiveTheSameReport(t *testing.T) {
	clean := strings.Replace(fixture(t), `"'=a,""b"".py"`, "a.py", 1)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	if _, err := zipper.Write([]byte(clean)); err != nil || zipper.Close() != nil {
		t.Fatal(err)
	}
	want, _ := mustSummarize(t, Options{}, clean)
	for name, text := range map[string]string{
		"UTF-16":           utf16,
		"gzip":             zipped.String(),
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"grouped digits":   strings.NewReplacer("30000", `"30,000"`, "10000", "10.000", "41207", "41 207", "5150", "5150.0").Replace(clean),
		"tabs":             strings.ReplaceAll(clean, ",", "\t"),
		"decimal commas":   strings.NewReplacer(",", ";", "60.5", "60,5").Replace(clean),
		"title and case":   "Lab usage\n\n" + strings.Replace(clean, Header, strings.ToUpper(Header), 1) + ",,,\n",
		"spreadsheet day":  strings.NewReplacer("2026-03-02T", "02.03.2026 ", ":00Z", "").Replace(clean),
		"a later column":   strings.ReplaceAll(clean, "\n", ",more\n"),
		"joined by cat":    strings.Replace(clean, "2026-03-02T11", Header+"2026-03-02T11", 1),
		"half a row, NULs": strings.Replace(clean, "2026-03-02T11", "2026-03-02T10:5\x00\x002026-03-02T11", 1),
		"NULs of a crash":  strings.Replace(clean, "2026-03-02T11", "\x00\x00\x002026-03-02T11", 1),
	} {
		if got, warnings := mustSummarize(t, Options{}, text); !reflect.DeepEqual(got, want) || len(warnings) > 0 {
			t.Errorf("%s: got %+v, with warnings %q", name, got, warnings)
		}
	}
}

func TestDamagedRowCostsOnlyItself(t *testing.T) {
	clean := samplesAt("a", 90, 0, 1, 2)
	want, _ := mustSummarize(t, Options{}, clean)
	for damage, cause := range map[string]string{
		`2026-03-02T10:01:00Z,a,1,GPU-b,5,100,8,bob,1,"cut`:    "9 cells of 12",
		"2026-03-02T10:01:00Z,a,1,GPU-b,5,NaN,8,bob,1,b,1,1":   `card_power_w cannot be "NaN"`,
		"2026-03-02T10:01:00Z,a,1,GPU-b,5,100,8,bob,1,b,1,900": `utilization_pct cannot be "900"`,
		"2026-03-02T10:01:00Z,a,,GPU-b,5,100,8,bob,1,b,1,1":    `gpu cannot be ""`,
		"9026-03-02T10:01:00Z,a,1,GPU-b,5,100,8,bob,1,b,1,1":   "time cannot be",
	} {
		got, warnings := mustSummarize(t, Options{}, strings.Replace(clean, "\n", "\n"+damage+"\n", 1))
		if !reflect.DeepEqual(got, want) || len(warnings) != 1 || !strings.Contains(warnings[0], "line 2") || !strings.Contains(warnings[0], cause) {
			t.Errorf("%s: got %+v, with warnings %q", damage, got, warnings)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, cause := range map[string]string{
		"": "not a usage log",
		"timestamp, utilization.gpu [%]\n2026/03/02 10:00:00.000, 5 %\n":        "not a usage log",
		strings.Replace(Header, "memory_mib", "memory", 1):                      "lacks memory_mib",
		strings.ReplaceAll(samplesAt("a", 0, 0, 1), "2026-03-02T", "3/2/2026 "): `time cannot be "3/2/2026`,
	} {
		_, notes, _ := summarize(Options{}, text)
		if len(notes.Errors) != 1 || !strings.Contains(notes.Errors[0].Error(), cause) {
			t.Errorf("%q gives %v, want %q", text, notes.Errors, cause)
		}
	}
}
