package usage

import (
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/smi"
)

func minute(n int) time.Time { return time.Date(2026, time.March, 2, 10, n, 0, 0, time.UTC) }

// samplesAt writes a log in which one process holds one card at each of these minutes.
func samplesAt(host string, utilization int, minutes ...int) string {
	text := Header
	for _, n := range minutes {
		text += fmt.Sprintf("%s,%s,0,GPU-%[2]s,%d,100,7,alice,5001,a.py,1000,%[3]d\n", minute(n).Format(time.RFC3339), host, utilization)
	}
	return text
}

func span(first, last, step int) (minutes []int) {
	for n := first; n <= last; n += step {
		minutes = append(minutes, n)
	}
	return minutes
}

func summarize(o Options, texts ...string) (Report, logs.Notes, error) {
	var sources []logs.Source
	for i, text := range texts {
		sources = append(sources, logs.FromText(fmt.Sprint("log", i), text))
	}
	if o.Zone == nil {
		o.Zone = time.UTC
	}
	return Summarize(sources, o)
}

func mustSummarize(t *testing.T, o Options, texts ...string) (Report, []string) {
	t.Helper()
	r, notes, err := summarize(o, texts...)
	if err != nil || len(notes.Errors) > 0 {
		t.Fatal(err, notes.Errors)
	}
	return r, notes.Warnings
}

func wantNear(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 1e-6*max(1, want) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func fixture(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("../../../testdata/usage1.csv")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestFormat1(t *testing.T) {
	r, warnings := mustSummarize(t, Options{Now: minute(61)}, fixture(t))
	const halfHour = 1800
	want := []User{
		{"alice", Held{Hours: 0.75, IdleHours: 0.375, Energy: smi.Some(halfHour * (360 + 60.0)), LongestIdle: halfHour}},
		{"(unattributed)", Held{Hours: 0.5, IdleHours: 0.5, Energy: smi.Some(halfHour * 60.5), LongestIdle: halfHour}},
		{"chen", Held{Hours: 0.5, UnjudgedHours: 0.5, Energy: smi.Some(halfHour * 100.0)}},
		{"bob", Held{Hours: 0.25, IdleHours: 0.25, Energy: smi.Some(halfHour * 20.0), LongestIdle: 2 * halfHour}},
	}
	if !reflect.DeepEqual(r.Users, want) || len(warnings) > 0 {
		t.Errorf("users are\n%+v, want\n%+v, with warnings %q", r.Users, want, warnings)
	}
	wantNear(t, "free", r.FreeHours, 0.5)
	wantNear(t, "the lost card's time", r.UnobservedHours, 0.5)
	if len(r.Idle) != 1 || r.Idle[0].User != "bob" || !r.Idle[0].Since.Equal(minute(0)) || !r.Current {
		t.Errorf("idle now: %+v, current %v", r.Idle, r.Current)
	}
}

func TestGaps(t *testing.T) {
	for name, c := range map[string]struct {
		minutes          []int
		held, unobserved float64 // minutes
	}{
		"two missed samples":        {append(span(0, 10, 1), span(13, 20, 1)...), 20, 0},
		"an outage":                 {append(span(0, 10, 1), span(70, 80, 1)...), 20, 60},
		"an outage after one":       {append([]int{0}, span(60, 70, 1)...), 10, 60},
		"an outage in a short log":  {[]int{0, 1, 600}, 1, 599},
		"the interval grows":        {append(span(0, 30, 1), span(40, 330, 10)...), 330, 0},
		"the interval shrinks":      {append(span(0, 300, 10), span(301, 330, 1)...), 330, 0},
		"two writers":               {[]int{0, 1, 10, 11, 20, 21, 30, 31, 40, 41}, 41, 0},
		"two samples, a week apart": {[]int{0, 10080}, 0, 10080},
		"slightly out of order":     {[]int{0, 2, 1, 3, 5, 4, 6}, 6, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := mustSummarize(t, Options{}, samplesAt("a", 90, c.minutes...))
			wantNear(t, "held", 60*r.Hours, c.held)
			wantNear(t, "unobserved", 60*r.UnobservedHours, c.unobserved)
		})
	}
}

func TestRotatedAndRepeatedLogsCountOnce(t *testing.T) {
	r, warnings := mustSummarize(t, Options{},
		samplesAt("a", 0, span(61, 120, 1)...), samplesAt("a", 0, span(0, 60, 1)...), samplesAt("a", 0, span(30, 90, 1)...))
	wantNear(t, "hours", r.Hours, 2)
	wantNear(t, "longest idle", r.LongestIdle, 7200)
	if len(warnings) > 0 {
		t.Error(warnings)
	}
}

func TestPeriodCutsHoursButNotSinceWhen(t *testing.T) {
	period := Period{Since: minute(30).Add(30 * time.Second), Until: minute(60).Add(30 * time.Second)}
	r, _ := mustSummarize(t, Options{Period: period, Now: minute(120)}, samplesAt("a", 0, span(0, 120, 1)...))
	wantNear(t, "hours", r.AllHours(), 0.5)
	wantNear(t, "longest idle", r.LongestIdle, 1800)
	if len(r.Idle) != 1 || !r.Idle[0].Since.Equal(minute(0)) || r.Current {
		t.Errorf("idle: %+v, current %v", r.Idle, r.Current)
	}
	_, _, err := summarize(Options{Period: Period{Since: minute(500)}}, samplesAt("a", 0, 0, 1))
	if err == nil || !strings.Contains(err.Error(), "2026-03-02 10:00 to 2026-03-02 10:01") {
		t.Errorf("a period after the log gave %v", err)
	}
}

func TestGapEndsAnIdleSpell(t *testing.T) {
	r, _ := mustSummarize(t, Options{}, samplesAt("a", 0, append(span(0, 20, 1), span(200, 210, 1)...)...))
	wantNear(t, "longest idle", r.LongestIdle, 1200)
	if !r.Idle[0].Since.Equal(minute(200)) {
		t.Errorf("idle since %v", r.Idle[0].Since)
	}
}

func TestSilentHostIsUnobservedAndNotIdleNow(t *testing.T) {
	r, warnings := mustSummarize(t, Options{}, samplesAt("a", 90, span(0, 120, 1)...), samplesAt("b", 0, span(0, 60, 1)...))
	wantNear(t, "unobserved", r.UnobservedHours, 1)
	if len(r.Idle) > 0 || len(warnings) != 1 || warnings[0] != "b has no sample between 2026-03-02 11:00 and 2026-03-02 12:00" {
		t.Errorf("idle %+v, warnings %q", r.Idle, warnings)
	}
}

func TestDaysBeginAtLocalMidnight(t *testing.T) {
	zone := time.FixedZone("", 13*3600+30*60) // 10:30 UTC is its midnight
	r, _ := mustSummarize(t, Options{Zone: zone}, samplesAt("a", 90, span(0, 120, 20)...))
	if len(r.Days) != 2 || r.Days[1].Date != "2026-03-03" {
		t.Fatalf("%+v", r.Days)
	}
	wantNear(t, "first day", r.Days[0].Hours, 0.5)
	wantNear(t, "second day", r.Days[1].Hours, 1.5)
}

func TestEnergyOfHoldersWithoutAFigure(t *testing.T) {
	card := Row{CardUtilization: smi.Some(80.0), Memory: smi.Some(100.0)}
	known := card
	known.Utilization = smi.Some(20.0)
	holders := []holder{{Row: known}, {Row: card}}
	divide(holders)
	if got, want := []share{holders[0].share, holders[1].share}, []share{{0.5, 0.25}, {0.5, 0.75}}; !reflect.DeepEqual(got, want) {
		t.Errorf("shares are %v, want %v", got, want)
	}
}

func TestParseLimit(t *testing.T) {
	now := minute(0)
	for text, want := range map[string]time.Time{
		"7d": now.AddDate(0, 0, -7), "1.5d": now.Add(-36 * time.Hour), "2w": now.AddDate(0, 0, -14), "90m": minute(-90),
		"2026-03-02": minute(-600), "2026-03-02 09:00": minute(-60), "2026-03-02T10:00:00+01:00": minute(-60),
	} {
		if got, err := ParseLimit(text, now); err != nil || !got.Equal(want) {
			t.Errorf("%s gives %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"7", "-1d", "NaNd", "01/02/2026", "last week"} {
		if got, err := ParseLimit(text, now); err == nil {
			t.Errorf("%s gives %v", text, got)
		}
	}
}

func TestManyCrontabLinesOnOneHostLeaveNoGaps(t *testing.T) {
	for writers := 1; writers <= 4; writers++ {
		var texts []string
		for second := range writers {
			text := samplesAt("a", 90, span(0, 60, 1)...)
			texts = append(texts, strings.ReplaceAll(text, ":00Z", fmt.Sprintf(":%02dZ", second)))
		}
		r, _ := mustSummarize(t, Options{}, texts...)
		wantNear(t, fmt.Sprint("seconds held with writers: ", writers), 3600*r.Hours, float64(3600+writers-1))
	}
}

func TestGapInALogOfShortSteps(t *testing.T) {
	var rows []Row
	for _, second := range append(span(0, 40, 2), span(100, 140, 2)...) {
		rows = append(rows, Row{Time: minute(0).Add(time.Duration(second) * time.Second), User: "alice"})
	}
	r, _ := mustSummarize(t, Options{}, Header+string(Format(rows)))
	wantNear(t, "unobserved seconds", 3600*r.UnobservedHours, 60)
}

func TestLogOfManyBatches(t *testing.T) {
	const minutes = 6 * batchRows
	r, _ := mustSummarize(t, Options{}, samplesAt("a", 0, span(0, minutes, 1)...))
	wantNear(t, "minutes held", 60*r.Hours, minutes)
	wantNear(t, "longest idle", r.LongestIdle, 60*minutes)
}

func TestIdleHolderThatWorksOnAnotherCard(t *testing.T) {
	secondCard := strings.ReplaceAll(samplesAt("a", 90, 0, 1), ",a,0,GPU-a", ",a,1,GPU-b")
	r, _ := mustSummarize(t, Options{}, samplesAt("a", 0, 0, 1), secondCard)
	if len(r.Idle) != 1 || r.Idle[0].GPU != 0 || !reflect.DeepEqual(r.Idle[0].WorksOn, []int{1}) {
		t.Errorf("%+v", r.Idle)
	}
}

func TestAHostThatWasDownForTheWholePeriodIsUnobserved(t *testing.T) {
	down := samplesAt("down", 90, append(span(0, 10, 1), span(50, 59, 1)...)...)
	r, warnings := mustSummarize(t, Options{Period: Period{minute(20), minute(40)}}, samplesAt("up", 90, span(0, 59, 1)...), down)
	wantNear(t, "held", r.Hours, 1.0/3)
	wantNear(t, "unobserved", r.UnobservedHours, 1.0/3)
	if want := []string{"down has no sample between 2026-03-02 10:10 and 2026-03-02 10:40"}; !reflect.DeepEqual(warnings, want) {
		t.Errorf("warnings %q, want %q", warnings, want)
	}
}
