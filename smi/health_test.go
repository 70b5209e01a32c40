package smi_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func healthOf(t *testing.T, client *smi.Client) map[int]smi.Health {
	t.Helper()
	cards, err := client.Cards(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	health, err := client.Health(t.Context(), cards)
	if err != nil {
		t.Fatal(err)
	}
	return health
}

func TestHealthNamesEachFaultAndNoOther(t *testing.T) {
	t.Parallel()
	cases := []struct{ card, faults string }{
		{"", ""},
		{"util=99 temp=84 reasons=0x4 ecc_corrected=900 ecc_lifetime=3 remap_failed=0 retire_pending=0 reset_required=0", ""},
		{"temp=45 reasons=0x21", ""}, // an idle laptop
		{"util=!unsupported temp=!unsupported power=!permission reasons=!unsupported", ""},
		{"handle=!permission", ""},
		{"handle=!lost", "lost"},
		{"handle=!unknown", "lost"},
		{"all=!lost", "lost"},
		{"util=!lost", "lost"},
		{"util=!unknown temp=!unknown power=!unknown", "readings_fail"},
		{"temp=!timeout", "readings_fail"},
		{"power=!8", "readings_fail"}, // a power cable is loose
		{"mem=!unknown", "readings_fail"},
		{"remap_failed=!unknown", "readings_fail"},
		{"fan=!unknown mem=!permission temp=!13", ""},
		{"all=!16", "needs_reset"},
		{"util=!16 temp=!16", "needs_reset"},
		{"remap_pending=1", "needs_reset"},
		{"retire_pending=1", "needs_reset"},
		{"remap_failed=1", "row_remap_failed"},
		{"ecc_uncorrected=1", "uncorrected_ecc"},
		{"util=99 temp=70 reasons=0x20", "overheating"},
		{"temp=96", "overheating"},
		{"reasons=0x8", "hardware_slowdown"},
		{"util=99 reasons=0x88", "hardware_slowdown"},
		{"reasons=0x48", "overheating hardware_slowdown"},
	}
	rigtest.Each(t, func(t *testing.T, version string) {
		cases := slices.Clone(cases)
		for _, card := range []string{"reset_required=1", "drain_and_reset=1"} {
			c := struct{ card, faults string }{card, "needs_reset"}
			if version == "470" {
				c.faults = "" // it has no such field
			}
			cases = append(cases, c)
		}
		var scenario string
		for _, c := range cases {
			scenario += "gpu " + c.card + "\n"
		}
		client, _ := onRig(t, version, scenario)
		health := healthOf(t, client)
		for i, c := range cases {
			if got := strings.Trim(fmt.Sprint(health[i].Faults), "[]"); got != c.faults {
				t.Errorf("%q: got %q, want %q", c.card, got, c.faults)
			}
		}
		if got := health[1].Readings; got.Reading(smi.Temperature) != smi.Some(84.0) || got.Reading(smi.PowerLimit) != smi.Some(700.0) {
			t.Errorf("got the readings %v", got)
		}
		if got := health[3].Readings; got.Reading(smi.Utilization).Known || got.Reading(smi.Power).Known {
			t.Errorf("unsupported readings are known: %v", got)
		}
	})
}

func TestHealthDropsOnlyTheFieldsThatADriverLacks(t *testing.T) {
	t.Parallel()
	client, _ := onRig(t, "470", "system driver=570.86\ngpu ecc_uncorrected=1")
	if got := healthOf(t, client)[0].Faults; !slices.Equal(got, []smi.Fault{smi.FaultECC}) {
		t.Errorf("got %v", got)
	}
}

// faultsWhenAnswering plays a driver 590 whose every unnamed field is [N/A].
func faultsWhenAnswering(t *testing.T, cell func(field string) string) []smi.Fault {
	t.Helper()
	client := &smi.Client{Simulate: func(_ context.Context, args []string, out io.Writer) int {
		_, fields, _ := strings.Cut(args[0], "=")
		row := []string{"00000000:10:00.0"}
		for _, field := range strings.Split(fields, ",")[1:] {
			row = append(row, cell(field))
		}
		fmt.Fprintf(out, "%s\n%s\n", fields, strings.Join(row, ", "))
		return 0
	}}
	health, err := client.Health(t.Context(), []smi.Card{{BusID: "00000000:10:00.0", Driver: "590.48.01"}})
	if err != nil {
		t.Fatal(err)
	}
	return health[0].Faults
}

func TestRecoveryAction(t *testing.T) {
	for action, faults := range map[string]int{"None": 0, "Drain P2P": 0, "[N/A]": 0, "Reset": 1, "Reboot": 1, "Drain and Reset": 1} {
		got := faultsWhenAnswering(t, func(field string) string {
			if field == "gpu_recovery_action" {
				return action
			}
			return "[N/A]"
		})
		if len(got) != faults {
			t.Errorf("%s: got %v", action, got)
		}
	}
}

// The words are those of nvidia-smi 535 and 550 on the rig, and of an H100 under 590.
func TestFabric(t *testing.T) {
	for _, c := range []struct {
		state, status string
		isDown        bool
	}{
		{"[N/A]", "[N/A]", false},
		{"N/A", "N/A", false},
		{"state  N/A", "status N/A", false},
		{"Completed", "Success", false},
		{"state  Completed", "status Success", false},
		{"state  Not Started", "status N/A", true},
		{"In Progress", "N/A", true},
		{"state  Completed", "status Timeout", true},
	} {
		got := faultsWhenAnswering(t, func(field string) string {
			return cmp.Or(map[string]string{"fabric.state": c.state, "fabric.status": c.status}[field], "[N/A]")
		})
		if slices.Equal(got, []smi.Fault{smi.FaultFabric}) != c.isDown || len(got) > 1 {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestOneFailedReadingIsNoFault(t *testing.T) {
	t.Parallel()
	var readings atomic.Int32
	got := faultsWhenAnswering(t, func(field string) string {
		if field == "power.draw" && readings.Add(1) == 1 {
			return "[Unknown Error]"
		}
		return "[N/A]"
	})
	if len(got) > 0 {
		t.Errorf("got %v", got)
	}
}

func TestHeldBySetting(t *testing.T) {
	for _, c := range []struct {
		reasons    uint64
		clock, top float64
		held       bool
	}{
		{0x2, 345, 1980, true},
		{0x10, 900, 1980, true},
		{0x2, 1095, 1410, false}, // an A100's own application clocks
		{0x3, 345, 1980, false},
		{0x42, 345, 1980, false},
		{0, 345, 1980, false},
		{0x2, 345, 0, false},
		{0x2, 0, 1980, false},
	} {
		if smi.HeldBySetting(c.reasons, c.clock, c.top) != c.held {
			t.Errorf("wrong for %+v", c)
		}
	}
}

func TestPowerFarAboveTheLimitIsNoReading(t *testing.T) {
	decoder := smi.NewDecoder([]string{"timestamp", "power.draw [W]", "enforced.power.limit [W]"})
	for cells, known := range map[string]bool{"591.50 W, 150.00 W": false, "190.00 W, 150.00 W": true, "591.50 W, [N/A]": true, "90, 0": true} {
		var s smi.Sample
		status := decoder.Decode([]byte("2026/05/04 09:00:00.000, "+cells), &s)
		if status != smi.RowOK || s.Reading(smi.Power).Known != known {
			t.Errorf("%s: got status %d and %+v", cells, status, s.Reading(smi.Power))
		}
	}
}

func TestABlinkOfSlowdownIsNoFault(t *testing.T) {
	t.Parallel()
	var readings atomic.Int32
	got := faultsWhenAnswering(t, func(field string) string {
		if field != "clocks_throttle_reasons.active" {
			return "[N/A]"
		}
		if readings.Add(1) == 1 {
			return "0x0000000000000008"
		}
		return "0x0000000000000000"
	})
	if len(got) > 0 {
		t.Errorf("got %v", got)
	}
}

func TestAProcessListThatFailsIsAFault(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		client, rig := onRig(t, version, "gpu procs=!unknown\ngpu procs=!lost\ngpu procs=!permission\ngpu procs=!unsupported\ngpu procs=!timeout")
		snapshot, err := client.Snapshot(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		rig.Set("gpu procs=!unknown\ngpu procs=!lost\ngpu procs=!permission\ngpu procs=!unsupported\ngpu") // the last failed only once
		health, _ := client.Health(t.Context(), snapshot.Cards)
		for gpu, want := range []string{"[readings_fail]", "[lost]", "[]", "[]", "[]"} {
			if got := fmt.Sprint(health[gpu].Faults); got != want {
				t.Errorf("GPU %d: got %s, want %s", gpu, got, want)
			}
		}
	})
}
