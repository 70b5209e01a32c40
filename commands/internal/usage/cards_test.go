package usage

import (
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
)

func TestACardIsItsUUID(t *testing.T) {
	logged := func(host, place string, first, last int) string {
		return strings.ReplaceAll(samplesAt(host, 90, span(first, last, 1)...), ",0,GPU-"+host, place)
	}
	for name, c := range map[string]struct {
		logs  []string
		cards int
		host  string
	}{
		"two names":              {[]string{logged("box", ",3,GPU-a", 0, 120), logged("3f2a", ",0,GPU-a", 0, 120)}, 1, "box"},
		"two names in one log":   {[]string{logged("box", ",3,GPU-a", 0, 120) + logged("3f2a", ",0,GPU-a", 0, 120)[len(Header):]}, 1, "box"},
		"renamed":                {[]string{logged("new", ",0,GPU-a", 61, 120), logged("old", ",0,GPU-a", 0, 60)}, 1, "new"},
		"another letter case":    {[]string{logged("box", ",0,GPU-a", 0, 120), logged("box", ",0,GPU-A", 0, 120)}, 1, "box"},
		"renumbered":             {[]string{logged("box", ",0,GPU-a", 0, 60), logged("box", ",1,GPU-a", 61, 120)}, 1, "box"},
		"two machines, one name": {[]string{logged("box", ",0,GPU-a", 0, 120), logged("box", ",0,GPU-b", 0, 120)}, 2, "box"},
		"at first without one":   {[]string{logged("box", ",0,", 0, 60), logged("box", ",0,GPU-a", 61, 120)}, 1, "box"},
	} {
		r, warnings := mustSummarize(t, Options{}, c.logs...)
		wantNear(t, name+": held", r.Hours, 2*float64(c.cards))
		wantNear(t, name+": all", r.AllHours(), 2*float64(c.cards))
		if len(r.Hosts) != 1 || r.Hosts[0].Name != c.host || len(warnings) > 0 {
			t.Errorf("%s: hosts %+v, warnings %q", name, r.Hosts, warnings)
		}
	}
	replaced, _ := mustSummarize(t, Options{}, logged("box", ",0,GPU-a", 0, 60), logged("box", ",0,GPU-b", 61, 120))
	wantNear(t, "hours of a card and its replacement", replaced.AllHours(), 2)
}

func TestWrongTimesCostOnlyTheirOwnSamples(t *testing.T) {
	const last, day = 1440, 1440
	for _, c := range []struct{ first, count, shift int }{
		{120, 20, 30 * day}, {120, 20, 60}, {120, 300, 2 * day}, {120, 20, -90}, {120, 20, -2 * day}, {3, 20, day * 3},
		{40, 1, 5_000_000}, {40, 1, -5_000_000}, {10, 20, -5_000_000},
		{0, 3, -2600 * day}, {0, 100, -20_000 * day}, {0, 20, 2 * day}, {last - 19, 20, 30 * day},
	} {
		minutes := span(0, last, 1)
		for i := range c.count {
			minutes[c.first+i] += c.shift
		}
		r, warnings := mustSummarize(t, Options{}, samplesAt("a", 90, minutes...))
		held, all := float64(last-c.count-1), float64(last)
		switch {
		case c.first == 0 || c.first+c.count > last:
			held = float64(last - c.count)
			all = held
		case c.count == 1:
			held = last // one missed sample is no gap
		}
		wantNear(t, "minutes held", 60*r.Hours, held)
		wantNear(t, "all minutes", 60*r.AllHours(), all)
		if t.Failed() || len(warnings) != 1 || !strings.Contains(warnings[0], fmt.Sprint("left out ", c.count, " of 1441")) {
			t.Fatalf("%+v: %q", c, warnings)
		}
	}
}

func TestALongOutageIsNoWrongClock(t *testing.T) {
	const months = 100 * 1440
	for _, after := range []int{5, 600} {
		minutes := append(span(0, 600, 1), span(months, months+after, 1)...)
		r, warnings := mustSummarize(t, Options{Now: minute(months + after)}, samplesAt("a", 90, minutes...))
		wantNear(t, "minutes held", 60*r.Hours, float64(600+after))
		if len(warnings) > 0 {
			t.Error(warnings)
		}
	}
}

func TestLogsGiveTheSameReportInAnyOrder(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var parts []string
		for first := 0; first < 3000; {
			next := first + 3 + random.IntN(200)
			parts = append(parts, samplesAt("a", 90*(random.IntN(5)/4), span(first, next-1, 1)...))
			first = next + 30*(random.IntN(8)/7)
		}
		o := Options{Period: Period{minute(random.IntN(500)), minute(2000 + random.IntN(1500))}}
		want, _ := mustSummarize(t, o, strings.Join(parts, ""))
		random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		for _, texts := range [][]string{parts, {strings.Join(parts, "")}} {
			if got, _ := mustSummarize(t, o, texts...); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d: got\n%+v, want\n%+v", seed, got, want)
			}
		}
	}
}

func TestNoClockBillsACardTwice(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		var text string
		for range 1 + random.IntN(8) {
			first := random.IntN(1 << random.IntN(16))
			part := samplesAt("a", 0, span(first, first+random.IntN(60), 1+random.IntN(2))...)
			if text != "" && random.IntN(3) > 0 {
				part = part[len(Header):]
			}
			text += part
		}
		r, _ := mustSummarize(t, Options{}, text)
		if period := r.Until.Sub(r.Since); r.Hours > period.Hours()+1e-6 || r.LongestIdle > period.Seconds() {
			t.Fatalf("seed %d: %+v in %v", seed, r.Held, period)
		}
	}
}

func TestNewestFirst(t *testing.T) {
	minutes := span(0, 2*mostStepsBack, 1)
	slices.Reverse(minutes)
	r, _ := mustSummarize(t, Options{}, samplesAt("a", 90, minutes[:121]...))
	wantNear(t, "hours", r.Hours, 2)
	if _, _, err := summarize(Options{}, samplesAt("a", 90, minutes...)); err == nil || !strings.Contains(err.Error(), "order of time") {
		t.Errorf("a long log gave %v", err)
	}
}

type countedFile struct {
	io.Reader
	open *int
}

func (f countedFile) Close() error {
	*f.open--
	return nil
}

func TestOneLogIsOpenAtATime(t *testing.T) {
	var open, most int
	var sources []logs.Source
	for hour := range 300 {
		sources = append(sources, logs.Source{Open: func() (io.ReadCloser, error) {
			open++
			most = max(most, open)
			return countedFile{strings.NewReader(samplesAt("a", 90, 60*hour, 60*hour+30)), &open}, nil
		}})
	}
	r, _, err := Summarize(sources, Options{Zone: time.UTC})
	if err != nil || most != 1 || r.Hours != 299.5 {
		t.Errorf("%v; %d were open, and %v hours held", err, most, r.Hours)
	}
}
