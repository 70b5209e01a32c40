package ledger

import (
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

const mpsServer = "the MPS server"

// sparedListing gives the reason, if the driver's row shows one, never to signal a process.
func sparedListing(p smi.Process) string {
	switch {
	case p.Type == "G":
		return "graphics only"
	case strings.Contains(p.Type, "G") && !p.Memory.Known, strings.Contains(strings.ToLower(p.Name), `:\windows\`):
		return "part of the desktop" // Windows lists every program with a window as compute
	}
	return sparedProgram(p.Name)
}

// Protected gives the reason, if there is one, never to signal a process that is not listed.
func (l *Ledger) Protected(o Owner) string {
	if isMonitor(o) {
		return "a monitor"
	}
	return sparedProcess(o, l.ownAncestors())
}

// sparedProcess is given gpu's own PID and then those of its ancestors.
func sparedProcess(o Owner, ancestors []int) string {
	switch {
	case o.Standing != Local:
		return ""
	case slices.Index(ancestors, o.PID) == 0:
		return "gpu itself"
	case o.PID == 1:
		return "PID 1"
	case slices.Contains(ancestors, o.PID):
		return "an ancestor of gpu"
	}
	program, _, _ := strings.Cut(o.Command, " ")
	if reason := sparedProgram(program); reason != "" {
		return reason
	}
	return sparedProgram(o.Process.Name)
}

func sparedProgram(path string) string {
	switch {
	case isProgram(path, "nvidia-cuda-mps-server", "nvidia-cuda-mps-control"):
		return mpsServer
	case isProgram(path, "nvidia-persistenced", "nv-fabricmanager", "nv-hostengine", "nvidia-powerd", "nvidia-gridd",
		"nvidia-imex", "nvidia-vgpu-mgr", "nvidia-vgpud", "nvidia-topologyd", "nvidia-device-plugin"):
		return "an NVIDIA daemon"
	case path == "X" || strings.HasSuffix(path, "/X"): // in lower case it is somebody's ./x
		return "part of the desktop"
	case isProgram(path, "xorg", "xwayland", "gnome-shell", "gnome-remote-desktop-daemon", "mutter", "kwin", "kwin_x11",
		"kwin_wayland", "plasmashell", "cinnamon", "xfwm4", "sway", "hyprland", "gdm", "sddm", "sddm-greeter", "lightdm",
		"dwm.exe", "explorer.exe"):
		return "part of the desktop"
	}
	return ""
}

// isMonitor recognises tools that open every card only to look at it. Those in Python have
// their name as the script or module.
func isMonitor(o Owner) bool {
	words := strings.Fields(o.Command)
	naming := 1 // how many of the words can name the program
	if len(words) > 0 && strings.Contains(words[0], "python") {
		naming = 3
	}
	names := append([]string{o.Process.Name}, words[:min(naming, len(words))]...)
	return slices.ContainsFunc(names, func(name string) bool {
		return isProgram(name, "nvidia-smi", "nvtop", "nvitop", "nvitop-exporter", "gpustat", "gpmtop", "btop",
			"dcgm", "dcgmi", "dcgm-exporter", "nvidia_gpu_exporter")
	})
}

// isProgram also matches a name that the kernel has cut short.
func isProgram(path string, programs ...string) bool {
	const longestKernelName = 15
	name := strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:])
	return slices.ContainsFunc(programs, func(program string) bool {
		return name == program || len(name) == longestKernelName && strings.HasPrefix(program, name)
	})
}
