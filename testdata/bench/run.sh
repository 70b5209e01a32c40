#!/usr/bin/env bash
# Usage: GPU_RIG=DIR testdata/bench/run.sh
# Measures what 50 waiting calls of `gpu run` cost, with their nvidia-smi children, and how long a
# card that comes free stays unused. The targets are under 10% of a core, and under 2 s.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
started=()
stop_all() {
	[ ${#started[@]} -eq 0 ] || kill "${started[@]}" 2>/dev/null || true
	wait
	started=()
}
trap 'stop_all; rm -rf "$work"' EXIT
rig=${GPU_RIG:-$work}/550
[ -x "$rig/bin/nvidia-smi" ] || sh testdata/smi-rig/setup.sh "$rig" 550
CGO_ENABLED=0 go build -o "$work/gpu" ./cmd/gpu
export PATH=$work:$rig/bin:$PATH SMI_RIG_SCENARIO=$work/scenario GPU_CLAIM_DIR=$work/claims
unset GPU_NVIDIA_SMI CUDA_VISIBLE_DEVICES
cd "$work"
mkdir claims
touch claims/other-{1..2000} # as in a /tmp that has been in use

# occupy fills 8 cards, with a process that has no claim or with a `gpu run`, and sets $holder.
occupy() {
	printf 'gpu\n%.0s' {1..8} >scenario
	if [ "$1" = claimed ]; then
		gpu run -q -n 8 -- sh -c 'echo $$ >job; exec sleep 600' &
		holder=$!
		until [ -s job ]; do sleep 0.1; done
		started+=("$(cat job)")
		rm job
	else
		sleep 600 &
		holder=$!
		printf "proc pid=$holder mem=9000 gpu=%d\n" {0..7} >>scenario
	fi
	started+=("$holder")
}

# queue starts 50 waiters, for any card or each for one of the 8, and sets $waiters.
queue() {
	waiters=()
	: >starts
	: >said
	for i in {0..49}; do
		local cards=0-7
		[ "$1" = any ] || cards=$((i % 8))
		gpu run -q -i $cards -- sh -c 'date +%s.%N >>starts; exec sleep 600' 2>>said &
		waiters+=($!)
	done
	started+=("${waiters[@]}")
	until [ "$(grep -c waiting said)" -ge 50 ]; do sleep 0.1; done
	sleep 2
}

# cpu_seconds adds up the waiters' own time, and that of the children which they have collected.
cpu_seconds() {
	for pid in "${waiters[@]}"; do
		awk '{ print $1 / 1e9 }' /proc/"$pid"/task/*/schedstat
		awk -v tick="$(getconf CLK_TCK)" '{ print ($16 + $17) / tick }' /proc/"$pid"/stat
	done | awk '{ sum += $1 } END { print sum }'
}

for held in unclaimed claimed; do
	for wish in any one; do
		occupy $held
		queue $wish
		before=$(cpu_seconds)
		sleep 30
		cost=$(awk -v used="$(cpu_seconds)" -v before="$before" 'BEGIN { printf "%.1f", (used - before) / 30 * 100 }')
		disown "$holder"
		freed=$(date +%s.%N)
		kill -KILL "$holder"
		until [ "$(wc -l <starts)" -ge 8 ]; do sleep 0.1; done
		sort -n starts | awk -v freed="$freed" -v name="$held cards, each waiter for $wish" -v cost="$cost" \
			'NR == 1 { first = $1 } END { printf "%s: %s%% of a core; after SIGKILL the first job starts in %.2f s, the eighth in %.2f s\n", name, cost, first - freed, $1 - freed }'
		stop_all
	done
done
