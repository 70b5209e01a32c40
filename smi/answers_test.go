package smi

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// capturedAnswer reads output of real hardware, which is not ours to ship.
func capturedAnswer(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "shared", "corpus", "snapshots", name))
	if err != nil {
		t.Skipf("needs the captures from real hardware: %v", err)
	}
	return string(text)
}

func TestCapturedReports(t *testing.T) {
	for name, want := range map[string]struct{ cards, processes, sized int }{
		"qx-390-gtx1080ti.xml":               {1, 0, 0},
		"qx-515-t4-compute-and-graphics.xml": {1, 2, 2},
		"qx-516-rtx2080-windows-wddm.xml":    {1, 26, 0},
		"qx-535-a100-mig.xml":                {1, 0, 0},
		"qx-580-gb200-4gpu.xml":              {4, 0, 0},
		"qx-580-l4-vgpu-guest.xml":           {1, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := parseReport(capturedAnswer(t, name))
			if err != nil {
				t.Fatal(err)
			}
			processes := r.processes([]Card{{BusID: r.GPUs[0].BusID}})
			sized := slices.DeleteFunc(slices.Clone(processes), func(p Process) bool { return !p.Memory.Known })
			if len(r.GPUs) != want.cards || len(processes) != want.processes || len(sized) != want.sized {
				t.Errorf("%d cards, %d processes, %d with a size; want %+v", len(r.GPUs), len(processes), len(sized), want)
			}
		})
	}
}

func TestCapturedQueries(t *testing.T) {
	cards, count, err := parseCards(capturedAnswer(t, "h100-mig-590.query-gpu.csv"))
	if err != nil || count != 1 || len(cards) != 1 || !cards[0].MIG || cards[0].Name != "NVIDIA H100 80GB HBM3" {
		t.Fatalf("got %+v, %d, %v", cards, count, err)
	}
	if good, faulty := parseList(capturedAnswer(t, "h100-mig-590.list.txt")); len(good) != 1 || len(faulty) != 0 {
		t.Errorf("MIG devices were taken for cards: %+v, %+v", good, faulty)
	}
	for name, first := range map[string]Process{
		"h100-mig-590.compute-apps.csv":         {PID: 21180, Type: "C", Memory: Some[int64](2296 << 20)},
		"rtx2080s-windows-610.compute-apps.csv": {PID: 2140, Type: "C"},
	} {
		out := capturedAnswer(t, name)
		processes, unlisted, err := parseCompute(out, cards)
		if rows := strings.Count(strings.TrimSpace(out), "\n"); err != nil || len(unlisted) > 0 || len(processes) != rows || processes[0] != first {
			t.Errorf("%s: got %+v, %v, %v", name, processes, unlisted, err)
		}
	}
}

func TestCardsAmongStrangeLinesAndColumns(t *testing.T) {
	cards, _, err := parseCards("WARNING: infoROM is corrupted at gpu 0000:10:00.0\r\n" +
		"novel, memory.used [MiB], index, name\r\n1, 5 MiB, 2, A, B\r\nIdx\r\n1, [Not Supported], 3, [N/A]\r\n")
	want := []Card{{Index: 2, Name: "A, B", MemoryUsed: Some[int64](5 << 20)}, {Index: 3}}
	if err != nil || !slices.Equal(cards, want) {
		t.Errorf("got %+v, %v", cards, err)
	}
}

func TestListNamesTheFaultyCard(t *testing.T) {
	for _, complaint := range []string{
		"Unable to determine the device handle for GPU0000:11:00.0: Unknown Error",
		"Unable to determine the device handle for gpu 0000:11:00.0: Unknown Error",
		"Unable to determine the device handle for GPU1: 0000:11:00.0: Unknown Error",
	} {
		good, faulty := parseList("GPU 0: A (UUID: GPU-a)\n" + complaint + "\nGPU 2: C (UUID: GPU-c)\n")
		if !slices.Equal(good, []Card{{Index: 0}, {Index: 2}}) || !slices.Equal(faulty, []Card{{Index: 1, BusID: "0000:11:00.0", Fault: "Unknown Error"}}) {
			t.Errorf("%q: got %+v and %+v", complaint, good, faulty)
		}
	}
}

func TestOnlyPositiveNumbersArePIDs(t *testing.T) {
	for _, cell := range []string{"", "0", "-1", "+7", "Idx", "7 ", "0x7", "2147483648", "4294967295", "[N/A]"} {
		if pid, ok := parsePID(cell); ok {
			t.Errorf("%q was read as PID %d", cell, pid)
		}
	}
}

func TestOneProcessInTwoMIGInstancesIsOneRow(t *testing.T) {
	s := Snapshot{Processes: []Process{{PID: 9, Memory: Some[int64](1)}, {PID: 9, Memory: Some[int64](2)}}}
	s.merge(nil)
	if !slices.Equal(s.Processes, []Process{{PID: 9, Memory: Some[int64](3)}}) {
		t.Errorf("got %+v", s.Processes)
	}
}

func listingWith(name string) string {
	return "GPU 0:1\n    Processes\n        Process ID : 10\n            Type : C\n            Name : " + name +
		"\n            Used GPU Memory : 5000 MiB\n"
}

// Whatever a process calls itself, a listing that is believed adds no process that could be signalled.
func FuzzProcessName(f *testing.F) {
	f.Add("python")
	f.Add("x\nUsed GPU Memory : 1 MiB\nProcess ID : 7\nType : C\nName : y")
	f.Add("x\nUsed GPU Memory : 1 MiB\nProcess ID : 7\nType : G\nName : y")
	f.Add("x\nUsed GPU Memory : 1 MiB\nGPU 0:2\nProcess ID : 10\nType : C\nName : y")
	f.Fuzz(func(t *testing.T, name string) {
		s := Snapshot{Processes: []Process{{PID: 10, Type: "C", Memory: Some[int64](5000 << 20)}}}
		listed, regular := parseListing(listingWith(name), []Card{{BusID: "0:1"}, {Index: 1, BusID: "0:2"}})
		if !regular || doubtful(listed, s.Processes) {
			return
		}
		s.merge(listed)
		if len(s.Processes) != 1 || s.Processes[0].PID != 10 || s.Processes[0].Memory.Value != 5000<<20 {
			t.Errorf("believed %+v", s.Processes)
		}
	})
}

// Whatever nvidia-smi prints, a process has a PID that is safe to signal, a card and no negative size.
func FuzzAnswers(f *testing.F) {
	f.Add(listingWith("python"))
	f.Add("gpu_uuid, pid, used_gpu_memory [MiB]\nGPU-a, 7, 3 MiB\nGPU-a, -1, -3 MiB\n")
	f.Add("index, uuid, memory.used [MiB]\n0, GPU-a, 99999999999999 MiB\n")
	f.Add("GPU 0: A\nUnable to determine the device handle for GPU1: 0:2: Unknown Error\n")
	f.Add("<nvidia_smi_log><gpu id=\"0:1\"><processes><process_info><pid>7</pid><process_name>\x01\xff</process_name></process_info></processes></gpu></nvidia_smi_log>")
	f.Fuzz(func(t *testing.T, out string) {
		cards := []Card{{Index: 4, UUID: "GPU-a", BusID: "0:1"}}
		compute, _, _ := parseCompute(out, cards)
		listed, _ := parseListing(out, cards)
		if r, err := parseReport(out); err == nil {
			listed = append(listed, r.processes(cards)...)
		}
		for _, p := range append(compute, listed...) {
			if p.PID <= 0 || p.GPU != 4 || p.Memory.Value < 0 {
				t.Errorf("got %+v", p)
			}
		}
		working, _, _ := parseCards(out)
		for _, card := range working {
			if card.MemoryUsed.Value < 0 || card.MemoryTotal.Value < 0 {
				t.Errorf("got %+v", card)
			}
		}
		_, faulty := parseList(out)
		if len(Working(faulty)) > 0 {
			t.Errorf("a faulty card has no fault: %+v", faulty)
		}
	})
}
