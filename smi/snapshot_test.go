package smi_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func snapshotOf(t *testing.T, version, scenario string) *smi.Snapshot {
	t.Helper()
	client, _ := onRig(t, version, scenario)
	s, err := client.Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func wantProcesses(t *testing.T, s *smi.Snapshot, want ...smi.Process) {
	t.Helper()
	if !slices.Equal(s.Processes, want) {
		t.Errorf("processes:\n got %+v\nwant %+v", s.Processes, want)
	}
}

func size(mebibytes int64) smi.Optional[int64] { return smi.Some(mebibytes * mib) }

func TestSnapshot(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		s := snapshotOf(t, version, `gpu name="Card, with comma" uuid=GPU-first mem=40960 used=7
			gpu
			proc ghost=1 pid=20 gpu=0 mem=1000 name="a, b"
			proc ghost=1 pid=20 gpu=1 mem=2000 name="a, b"
			proc ghost=1 pid=10 gpu=1 mem=24 type=G name=Xorg
			proc ghost=1 pid=30 gpu=1 mem=300 type=CG name=blender
			proc ghost=1 pid=40 gpu=1 mem=N/A name=python`)
		card := smi.Card{
			UUID: "GPU-first", BusID: "00000000:10:00.0", Name: "Card, with comma", Driver: s.Cards[0].Driver,
			MemoryUsed: size(1007), MemoryTotal: size(40960),
		}
		if len(s.Cards) != 2 || s.Cards[0] != card || !strings.HasPrefix(card.Driver, version) {
			t.Errorf("cards: %+v", s.Cards)
		}
		wantProcesses(t, s,
			smi.Process{GPU: 0, PID: 20, Type: "C", Name: "a, b", Memory: size(1000)},
			smi.Process{GPU: 1, PID: 10, Type: "G", Name: "Xorg", Memory: size(24)},
			smi.Process{GPU: 1, PID: 20, Type: "C", Name: "a, b", Memory: size(2000)},
			smi.Process{GPU: 1, PID: 30, Type: "C+G", Name: "blender", Memory: size(300)},
			smi.Process{GPU: 1, PID: 40, Type: "C", Name: "python"})
	})
}

func TestOneBadCardLeavesTheOthers(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		for sickness, fault := range map[string]string{
			"handle=!lost":       "GPU is lost",
			"handle=!unknown":    "Unknown Error",
			"handle=!permission": "Insufficient Permissions",
			"all=!lost":          "GPU is lost",
			"all=!16":            "GPU requires reset",
		} {
			for bad := range 3 {
				t.Run(fmt.Sprint(sickness, " on ", bad), func(t *testing.T) {
					lines, good := []string{"gpu", "gpu", "gpu"}, (bad+1)%3
					lines[bad] += " " + sickness
					s := snapshotOf(t, version, fmt.Sprintf("%s\nproc ghost=1 pid=9 gpu=%d mem=5 name=job", strings.Join(lines, "\n"), good))
					if len(s.Cards) != 3 || len(smi.Working(s.Cards)) != 2 || s.Cards[bad].Fault != fault || s.Cards[bad].Index != bad {
						t.Errorf("cards: %+v", s.Cards)
					}
					wantProcesses(t, s, smi.Process{GPU: good, PID: 9, Type: "C", Name: "job", Memory: size(5)})
				})
			}
		}
	})
}

func TestUnreadableListIsNotAnEmptyOne(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		s := snapshotOf(t, version, "gpu\ngpu procs=!permission\ngpu procs=!unsupported")
		if s.Cards[0].ListFault != "" || s.Cards[1].ListFault != "Insufficient Permissions" || s.Cards[2].ListFault != "N/A" {
			t.Errorf("got %+v", s.Cards)
		}
		wantProcesses(t, s)
	})
}

func TestUnknownCardMemory(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		s := snapshotOf(t, version, "gpu mem=!unsupported\ngpu mig=1 mem=!permission")
		for i, fault := range []string{"", "Insufficient Permissions"} {
			if c := s.Cards[i]; c.MemoryUsed.Known || c.MemoryTotal.Known || c.MemoryFault != fault || c.Fault != "" || c.MIG != (i == 1) {
				t.Errorf("card %d: %+v", i, c)
			}
		}
	})
}

func TestMIGInstancesAndMPSClients(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		s := snapshotOf(t, version, `gpu mig=1
			gpu
			mig gpu=0 gi=2 ci=0 mem=20000
			proc ghost=1 pid=9 gi=2 ci=0 mem=100 name=job
			proc ghost=1 pid=8 gpu=1 type=CM mem=200 name=client`)
		wantProcesses(t, s,
			smi.Process{GPU: 0, PID: 9, Type: "C", Name: "job", Memory: size(100), Instance: "2/0"},
			smi.Process{GPU: 1, PID: 8, Type: "M+C", Name: "client", Memory: size(200)})
	})
}

func TestNamesCannotForgeRows(t *testing.T) {
	t.Parallel()
	row := func(pid int, kind string) string {
		return fmt.Sprintf("x\n Used GPU Memory : 1 MiB\n Process ID : %d\n Type : %s\n Name : Xorg", pid, kind)
	}
	rigtest.Each(t, func(t *testing.T, version string) {
		for label, name := range map[string]string{
			"compute row":    row(777, "C"),
			"graphics row":   row(777, "G"),
			"another's row":  row(20, "G"),
			"CSV row":        "x, 1 MiB\nGPU-a0000000-1111-2222-3333-000000000000, 777, 5 MiB",
			"XML element":    "x</process_name></process_info><process_info><pid>777</pid><process_name>\ny",
			"card section":   "x\n Used GPU Memory : 1 MiB\nGPU 00000000:11:00.0\n Process ID : 777\n Type : C\n Name : y",
			"complaint":      "x\nNo devices were found",
			"control bytes":  "\x1b[2J\x01\xff\nz",
			"unfinished row": "x\n Used GPU Memory : 1 MiB\n Process ID : -1",
		} {
			for _, kind := range []string{"C", "G"} {
				t.Run(kind+" imitates "+label, func(t *testing.T) {
					s := snapshotOf(t, version, fmt.Sprintf("gpu\ngpu\nproc ghost=1 pid=10 mem=5000 type=%s name=\"%s\"\nproc ghost=1 pid=20 mem=60 name=job",
						kind, strings.ReplaceAll(name, "\n", `\n`)))
					s.Processes[0].Name = ""
					wantProcesses(t, s,
						smi.Process{PID: 10, Type: kind, Memory: size(5000)},
						smi.Process{PID: 20, Type: "C", Name: "job", Memory: size(60)})
				})
			}
		}
	})
}

func TestCallsDoNotGrowWithTheMachine(t *testing.T) {
	t.Parallel()
	scenario := strings.Repeat("gpu\n", 8)
	for i := range 64 {
		scenario += fmt.Sprintf("proc ghost=1 pid=%d gpu=%d mem=100 name=job\n", 100+i, i%8)
	}
	client, rig := onRig(t, rigtest.Latest, scenario)
	s, err := client.Snapshot(t.Context())
	if err != nil || len(s.Processes) != 64 || len(rig.Calls()) != 3 {
		t.Errorf("got %v after %+v", err, rig.Calls())
	}
}

func TestCallsOverlap(t *testing.T) {
	var arrived sync.WaitGroup
	arrived.Add(3)
	client := &smi.Client{Simulate: func(_ context.Context, args []string, stdout io.Writer) int {
		arrived.Done()
		arrived.Wait() // one call after another would time out here
		switch {
		case strings.HasPrefix(args[0], "--query-gpu"):
			fmt.Fprint(stdout, "index, uuid, pci.bus_id\n0, GPU-a, 0:1\n")
		case args[0] == "-q":
			fmt.Fprint(stdout, "GPU 0:1\n")
		default:
			fmt.Fprint(stdout, "gpu_uuid, pid, used_gpu_memory [MiB]\nGPU-a, 7, 3 MiB\n")
		}
		return 0
	}}
	s, err := client.Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	wantProcesses(t, s, smi.Process{PID: 7, Type: "C", Memory: size(3)})
}

func TestMinorsAreNotIndexes(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		client, _ := onRig(t, version, "gpu minor=6\ngpu handle=!lost\ngpu minor=0\ngpu minor=!unsupported")
		cards, err := client.Cards(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		minors, err := client.Minors(t.Context(), cards)
		if want := map[int]int{0: 6, 2: 0}; err != nil || !maps.Equal(minors, want) {
			t.Errorf("got %v, %v; want %v", minors, err, want)
		}
	})
}
