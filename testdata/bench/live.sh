#!/usr/bin/env bash
# Usage: GPU_RIG=DIR testdata/bench/live.sh
# Measures start-up, what wrapping a job adds, how long a one-shot `bound` takes, and the cost in gpu
# itself of watching and of recording 8 cards for a minute. Needs hyperfine and tmux.
# The targets are under 0.5% of a core with one process a card, and under 2% and 25 MiB with
# 64 processes; `gpu --watch` also surveys the machine, and aims at about 1%. Each process has 50 threads.
# The second target holds too for recording 8 Python ranks with 4 workers each, at work, starved and in a hang;
# they are real PyTorch if GPU_TORCH names an environment with it.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
jobs=()
stop_jobs() {
	[ ${#jobs[@]} -eq 0 ] || kill "${jobs[@]}"
	jobs=()
}
trap 'stop_jobs; tmux -S "$work/tmux" kill-server 2>/dev/null || true; rm -rf "$work"' EXIT
rig=${GPU_RIG:-$work}/550
[ -x "$rig/bin/nvidia-smi" ] || sh testdata/smi-rig/setup.sh "$rig" 550
CGO_ENABLED=0 go build -o "$work/gpu" ./cmd/gpu
go build -o "$work/hostload" ./testdata/hostload
export PATH=$work:$rig/bin:$PATH SMI_RIG_SCENARIO=$work/scenario LC_ALL=C.UTF-8 PYTHONWARNINGS=ignore
unset GPU_NVIDIA_SMI
ranks=$PWD/testdata/bench/ranks.py python=${GPU_TORCH:+$GPU_TORCH/bin/}python3
cd "$work"

# start_jobs puts so many processes on 8 starved cards. The Go runtime adds 4 threads to the 46.
start_jobs() {
	printf 'gpu util=40 gpm.1=40 gpm.2=35 gpm.5=25 gpm.10=15\n%.0s' {1..8} >scenario
	for ((i = 0; i < $1; i++)); do
		hostload -main doze -sleepers 46 >/dev/null &
		jobs+=($!)
		echo "proc pid=$! gpu=$((i % 8)) mem=1000" >>scenario
	done
}

cpu_nanoseconds() { cat /proc/"$1"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f", sum }'; }

# cost takes a name and a PID.
cost() {
	sleep 5
	local before
	before=$(cpu_nanoseconds "$2")
	sleep 60
	awk -v name="$1" -v used=$(($(cpu_nanoseconds "$2") - before)) \
		'/VmHWM/ { printf "%s: %.2f%% of a core, peak RSS %d KiB\n", name, used / 60e7, $2 }' /proc/"$2"/status
}

# on_screen takes a name, and the arguments of a live screen.
on_screen() {
	local pid
	pid=$(tmux -S tmux new-session -d -x 80 -y 24 -P -F '#{pane_pid}' "exec gpu $2")
	cost "gpu $2, $1" "$pid"
	kill "$pid"
}

# beside_screens measures a recording, and both live screens meanwhile. It takes a name and a PID.
beside_screens() {
	local measuring=()
	tmux -S tmux has-session 2>/dev/null || tmux -S tmux new-session -d
	for screen in --watch 'bound --watch'; do
		on_screen "$1" "$screen" &
		measuring+=($!)
	done
	cost "record, $1" "$2"
	wait "${measuring[@]}"
}

watch_and_record() {
	gpu record --quiet --force -o y.log &
	local recording=$!
	beside_screens "$1 processes" $recording
	kill $recording
	wait $recording || true
}

# record_ranks takes what the ranks do, and how their cards read meanwhile.
record_ranks() {
	for _ in {1..8}; do echo "gpu $2"; done >scenario
	gpu record --quiet --force -o z.log --hang-timeout 10m -- "$python" "$ranks" "$1" &
	jobs=($!)
	until [ "$(grep -c ^proc scenario)" = 8 ]; do
		kill -0 $!
		sleep 1
	done
	beside_screens "8 ranks with 4 workers each that $1" $!
	stop_jobs
	wait || true
}

record_ranks work 'util=95 mem_util=50 power=600'
record_ranks wait 'util=40 mem_util=20 power=300'
record_ranks hang 'util=100 mem_util=0 power=125 gpm=0'

start_jobs 0
hyperfine --shell=none --warmup 5 --style basic 'gpu --version'
hyperfine --shell=none --runs 5 --style basic 'sleep 1.5' 'gpu record --force -o x.log -- sleep 1.5'

for processes in 8 64; do
	start_jobs $processes
	hyperfine --shell=none --runs 2 --style basic --command-name "gpu bound, $processes processes" 'gpu bound'
	watch_and_record $processes
	stop_jobs
done
