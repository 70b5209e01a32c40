package smi_test

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

const mib = 1 << 20

func onRig(t *testing.T, version, scenario string) (*smi.Client, *rigtest.Rig) {
	t.Helper()
	rig := rigtest.New(t, version, scenario)
	return &smi.Client{Path: rig.Path}, rig
}

func answering(out string, code int) *smi.Client {
	return &smi.Client{Simulate: func(_ context.Context, _ []string, stdout io.Writer) int {
		_, _ = io.WriteString(stdout, out)
		return code
	}}
}

func wantKind(t *testing.T, err error, kind smi.ErrorKind) {
	t.Helper()
	if e, ok := errors.AsType[*smi.Error](err); !ok || e.Kind != kind {
		t.Fatalf("got %#v, want an error of kind %d", err, kind)
	}
}

func TestComplaintsOnStdoutAreErrors(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		out  string
		code int
		kind smi.ErrorKind
	}{
		{"NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\n", 9, smi.NoDriver},
		{"NVIDIA-SMI couldn't find libnvidia-ml.so library in your system.\n", 12, smi.NotInstalled},
		{"Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 550.163\n", 18, smi.VersionMismatch},
		{"Failed to initialize NVML: Insufficient Permissions\n", 4, smi.NoPermission},
		{"Failed to initialize NVML: GPU access blocked by the operating system\r\n", 17, smi.NoPermission},
		{"Failed to initialize NVML: Unknown Error\n", 255, smi.Failed},
		{"No devices were found\n", 6, smi.NoGPUs},
		{"No devices found.\n", 0, smi.NoGPUs},
		{"Field \"count\" is not a valid field to query.\n", 2, smi.UnknownField},
		{"ERROR: Option --bogus is not recognized.\n", 255, smi.Unsupported},
		{"Usage: nvidia-smi [options]\n", 0, smi.Unsupported},
		{"something new\n", 0, smi.Failed},
		{"", 0, smi.Failed},
		{"", 7, smi.Failed},
	} {
		t.Run(c.out, func(t *testing.T) {
			_, err := answering(c.out, c.code).Snapshot(t.Context())
			wantKind(t, err, c.kind)
		})
	}
}

func TestSickDrivers(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		for scenario, kind := range map[string]smi.ErrorKind{
			"system init=!nodriver":   smi.NoDriver,
			"system init=!mismatch":   smi.VersionMismatch,
			"system init=!permission": smi.NoPermission,
			"system init=!unknown":    smi.Failed,
			"system":                  smi.NoGPUs,
			"gpu handle=!permission":  smi.NoPermission,
			"gpu handle=!lost":        smi.CardLost,
			"gpu all=!lost":           smi.CardLost,
		} {
			t.Run(scenario, func(t *testing.T) {
				client, _ := onRig(t, version, scenario)
				_, err := client.Snapshot(t.Context())
				wantKind(t, err, kind)
			})
		}
	})
}

func TestEachFailureHasItsOwnHint(t *testing.T) {
	hints := map[string]smi.ErrorKind{}
	for kind := smi.Failed; kind <= smi.UnknownField; kind++ {
		hint := (&smi.Error{Kind: kind}).Hint()
		if other, taken := hints[hint]; taken {
			t.Errorf("kinds %d and %d share the hint %q", other, kind, hint)
		}
		hints[hint] = kind
	}
}

func TestMissingProgram(t *testing.T) {
	_, err := (&smi.Client{Path: filepath.Join(t.TempDir(), "nvidia-smi")}).Cards(t.Context())
	wantKind(t, err, smi.NotInstalled)
}

func TestProgramIsFoundInPATH(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(rigtest.Script(t, "nvidia-smi", `printf 'index, name\n3, Found\n'`)))
	cards, err := new(smi.Client).Cards(t.Context())
	if err != nil || len(cards) != 1 || cards[0].Index != 3 || cards[0].Name != "Found" {
		t.Errorf("got %+v, %v", cards, err)
	}
}

func TestChildThatNeverEndsIsAbandoned(t *testing.T) {
	t.Parallel()
	client := &smi.Client{Timeout: 20 * time.Millisecond, Simulate: func(context.Context, []string, io.Writer) int {
		<-t.Context().Done() // deaf to both signals
		return 0
	}}
	_, err := client.Snapshot(t.Context())
	wantKind(t, err, smi.NoAnswer)
}

func TestQueryEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client := &smi.Client{Simulate: func(context.Context, []string, io.Writer) int {
		cancel()
		<-t.Context().Done()
		return 0
	}}
	if _, err := client.Cards(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestDebugShowsCallAndAnswer(t *testing.T) {
	var log strings.Builder
	client := answering("index, name\n0, Some Card\n", 0)
	client.Debug = &log
	if _, err := client.Cards(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, part := range []string{"nvidia-smi --query-gpu=", "exit 0 after", "0, Some Card"} {
		if !strings.Contains(log.String(), part) {
			t.Errorf("no %q in %q", part, &log)
		}
	}
}

func TestHeaders(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		client, _ := onRig(t, version, "gpu")
		header, err := client.Headers(t.Context(), smi.Card{}, []string{"gpu_name", "clocks.mem"})
		if got := strings.Join(header, "|"); err != nil || got != "name|clocks.current.memory [MHz]" {
			t.Errorf("got %q, %v", got, err)
		}
		_, err = client.Headers(t.Context(), smi.Card{}, []string{"pstate", "nope"})
		wantKind(t, err, smi.UnknownField)
	})
}
