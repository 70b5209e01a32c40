package ledger

import (
	"testing"

	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

func TestSparedListing(t *testing.T) {
	some := smi.Some[int64](1 << 20)
	for p, spared := range map[smi.Process]bool{
		{Type: "G", Name: "firefox", Memory: some}:                       true,
		{Type: "C+G", Name: "/usr/bin/gnome-shell", Memory: some}:        true,
		{Type: "C+G", Name: "/usr/bin/X", Memory: some}:                  true,
		{Type: "C", Name: "nvidia-cuda-mps-server", Memory: some}:        true,
		{Type: "C", Name: "nvidia-persiste", Memory: some}:               true,
		{Type: "C", Name: `C:\Windows\System32\ShellHost.exe`}:           true,
		{Type: "C+G", Name: `C:\Program Files\Mozilla Firefox\fire.exe`}: true,
		{Type: "C", Name: `C:\Python312\python.exe`}:                     false,
		{Type: "C+G", Name: "blender", Memory: some}:                     false,
		{Type: "M+C", Name: "python", Memory: some}:                      false,
		{Type: "C", Name: "./x", Memory: some}:                           false,
		{Type: "C", Name: "/opt/Xorg/train", Memory: some}:               false,
		{Type: "C", Memory: some}:                                        false,
	} {
		if reason := sparedListing(p); (reason != "") != spared {
			t.Errorf("%s %q: reason %q", p.Type, p.Name, reason)
		}
	}
}

func TestIsMonitor(t *testing.T) {
	for command, want := range map[string]bool{
		"/usr/bin/nvtop":                         true,
		"nvidia-smi dmon":                        true,
		"/usr/bin/python3 /home/a/bin/nvitop -m": true,
		"python -m nvitop":                       true,
		"python train.py --monitor nvitop":       false,
		"less nvtop":                             false,
		"":                                       false,
	} {
		if got := isMonitor(Owner{Command: command, Process: procinfo.Process{Name: "program"}}); got != want {
			t.Errorf("%q: got %v", command, got)
		}
	}
}

func TestAllowance(t *testing.T) {
	for card, want := range map[smi.Card]int64{
		{Driver: "550.163.01", MemoryTotal: smi.Some[int64](81559 << 20)}: 512,
		{Driver: "470.256.02", MemoryTotal: smi.Some[int64](81559 << 20)}: 1024,
		{Driver: "550.163.01", MemoryTotal: smi.Some[int64](4096 << 20)}:  204,
		{}: 512,
	} {
		if got := allowance(card); got != want<<20 {
			t.Errorf("%+v: %d MiB, want %d", card, got>>20, want)
		}
	}
}
