package smilog

import (
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi/lines"
)

func TestTimeForms(t *testing.T) {
	for text, want := range map[string]string{
		"2025-03-14T09:00:01Z":              "2025-03-14 09:00:01",
		"2025-03-14T09:00:01.250000+01:00":  "2025-03-14 08:00:01.25",
		"2025-03-14 09:00:01,5 -0800":       "2025-03-14 17:00:01.5",
		"2025/3/14 9:00":                    "2025-03-14 09:00:00",
		"2025-03-14_09-00-01":               "2025-03-14 09:00:01",
		"20250314-090001":                   "2025-03-14 09:00:01",
		"20250314090001":                    "2025-03-14 09:00:01",
		"Fri Mar 14 09:00:01 CET 2025":      "2025-03-14 09:00:01",
		"Fri Mar 14 09:00:01 +03 2025":      "2025-03-14 06:00:01",
		"Fri 14 Mar 2025 12:00:01 AM UTC":   "2025-03-14 00:00:01",
		"3/14/2025 12:30:01 PM":             "2025-03-14 12:30:01",
		"14/03/25 21:00:01":                 "2025-03-14 21:00:01",
		"02.03.2025 09:00:01":               "2025-03-02 09:00:01",
		"2025年3月14日 09:00:01":               "2025-03-14 09:00:01",
		"1741942801":                        "2025-03-14 09:00:01",
		"1741942801.25":                     "2025-03-14 09:00:01.25",
		"1741942801250":                     "2025-03-14 09:00:01.25",
		"1741942801250000":                  "2025-03-14 09:00:01.25",
		"1741942801250000000":               "2025-03-14 09:00:01.25",
		"45730.375011574":                   "2025-03-14 09:00:01",
		"Feb 29 09:00:01":                   "1972-02-29 09:00:01",
		"Fri Mar 14 09:00:01":               "1972-03-14 09:00:01",
		"09:00:01":                          "1970-01-01 09:00:01",
		"12.5":                              "1970-01-01 00:00:12.5",
		"23:29.9":                           "1970-01-01 00:23:29.9",
		"2025-02-30 09:00:01":               "",
		"2025-03-14 24:00:01":               "",
		"2025-03-14":                        "",
		"9999-03-14 09:00:01":               "",
		"2025-03-14 09:00:01 INFO starting": "",
		"-5":                                "",
	} {
		got := ""
		if log := read("timestamp;memory.used\n" + text + ";1\n"); log.err == nil {
			got = log.samples[0].Time.Format("2006-01-02 15:04:05.999999999")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestTimeRunsOn(t *testing.T) {
	beyondTheBuffer := strings.Repeat("job output\n", lines.WindowBytes/10)
	for _, tt := range []struct {
		name, from, between, to string
		month                   time.Month
		span                    time.Duration
		warning                 string
	}{
		{"midnight", "23:59:59", "", "00:00:01", time.January, 2 * time.Second, ""},
		{"a step back is not midnight", "03:00:00", "", "02:00:01", time.January, time.Second - time.Hour, ""},
		{"New Year without a year", "Dec 31 23:59:59", "", "Jan  1 00:00:01", time.December, 2 * time.Second, ""},
		{"a leap day without a year", "Feb 28 23:59:59", "", "Feb 29 00:00:01", time.February, 2 * time.Second, ""},
		{"the day after it", "Feb 29 23:59:59", "", "Mar  1 00:00:01", time.February, 2 * time.Second, ""},
		{"no leap day", "Feb 28 23:59:59", "", "Mar  1 00:00:01", time.February, 2 * time.Second, ""},
		{"the hour, after Excel", "59:59.5", "", "00:00.5", time.January, time.Second, ""},
		{"a spreadsheet's days", "45720.375", "", "45720.3750578704", time.March, 5 * time.Second, ""},
		{"seconds since boot", "45720.375", "", "45725.375", time.January, 5 * time.Second, ""},
		{"the day steps first", "01/02/2025 23:59:59", "", "02/02/2025 00:00:01", time.February, 2 * time.Second, ""},
		{"the day steps second", "01/02/2025 23:59:59", "", "01/03/2025 00:00:01", time.January, 2 * time.Second, ""},
		{"one day", "01/02/2025 09:00:00", "", "01/02/2025 09:00:02", time.January, 2 * time.Second, "01/02/2025 is ambiguous, day/month or month/day"},
		{"settled late", "12/02/2025 23:59:59", beyondTheBuffer, "13/02/2025 00:00:01", time.December, 2 * time.Second, "durations are right, dates are not"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got := read("timestamp, memory.used\n" + tt.from + ", 1\n" + tt.between + tt.to + ", 2\n")
			if len(got.samples) != 2 {
				t.Fatalf("%d samples, %v", len(got.samples), got.err)
			}
			from, to := got.samples[0].Time, got.samples[1].Time
			if from.Month() != tt.month || to.Sub(from) != tt.span {
				t.Errorf("from %v to %v", from, to)
			}
			if !strings.Contains(got.warnings, tt.warning) || tt.warning == "" && got.warnings != "" {
				t.Errorf("warnings: %q", got.warnings)
			}
		})
	}
}

func TestAnUnknownFirstTimeSaysNothingOfTheOthers(t *testing.T) {
	got := read("elapsed,gpu_util\nNaN,5\n1.5,6\n3,7\n")
	if len(got.samples) != 3 || got.samples[2].Time.Sub(got.samples[1].Time) != 1500*time.Millisecond {
		t.Errorf("%d samples, %q, %v", len(got.samples), got.warnings, got.err)
	}
}

func TestTimesThatTheCardsOfARoundShare(t *testing.T) {
	const dmon = "#Date Time gpu sm mclk\n#YYYYMMDD HH:MM:SS Idx % %\n"
	got := read(dmon + "20250314 09:00:58 0 1 0\n20250314 09:00:58 1 2 0\n" + dmon + "20250314 09:00:59 0 3 0\n" +
		"20250314 09:00:60 0 9 0\n20250314 09:00:59 1.5 9 0\n20250314 09:01:00 1 4 0\n20250315 09:01:00 1 5 0\n")
	got.expect(t, "#0 +0 util=1\n#1 +0 util=2\n#0 +1 util=3\n#1 +2 util=4\n#1 +86402 util=5", "skipped 2 lines")

	got = read("time,gpu,gpu_util\n01/02/2025 23:59:59,0,1\n01/02/2025 23:59:59,1,2\n02/02/2025 00:00:00,0,3\n")
	if at := got.samples[0].Time; at.Month() != 2 || at.Day() != 1 {
		t.Errorf("the day comes first, as the third row shows, but the log starts at %v", at)
	}
}
