#!/usr/bin/env bash
# Usage: GPU_RIG=DIR testdata/bench/live.sh
# Measures start-up, what wrapping a job adds, and the cost of watching and of recording 8 cards
# for a minute, in gpu itself. Needs hyperfine and tmux.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'tmux -S "$work/tmux" kill-server 2>/dev/null || true; rm -rf "$work"' EXIT
rig=${GPU_RIG:-$work}/550
[ -x "$rig/bin/nvidia-smi" ] || sh testdata/smi-rig/setup.sh "$rig" 550
CGO_ENABLED=0 go build -o "$work/gpu" ./cmd/gpu
export PATH=$work:$rig/bin:$PATH SMI_RIG_SCENARIO=$work/scenario LC_ALL=C.UTF-8
unset GPU_NVIDIA_SMI
cd "$work"
printf 'gpu util=99 gpm.1=99 gpm.2=90 gpm.5=70 gpm.10=30\n%.0s' {1..8} >scenario

hyperfine --shell=none --warmup 5 --style basic 'gpu --version'
hyperfine --shell=none --runs 5 --style basic 'sleep 1.5' 'gpu record --force -o x.log -- sleep 1.5'
hyperfine --shell=none --runs 2 --style basic 'gpu bound'

cpu_nanoseconds() { cat /proc/"$1"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f", sum }'; }
cost() {
	sleep 5
	local before
	before=$(cpu_nanoseconds "$2")
	sleep 60
	awk -v name="$1" -v used=$(($(cpu_nanoseconds "$2") - before)) \
		'/VmHWM/ { printf "%s: %.2f%% of a core, peak RSS %d KiB\n", name, used / 60e7, $2 }' /proc/"$2"/status
}
tmux -S tmux new-session -d -x 80 -y 24 'exec gpu bound --watch'
cost "bound --watch" "$(tmux -S tmux list-panes -F '#{pane_pid}')" &
gpu record --quiet -o y.log -- sleep 67 &
cost record $!
wait
