#!/usr/bin/env bash
# Usage: GPU_RIG=DIR testdata/bench/users.sh
# Times `gpu` and `gpu users` beside bare nvidia-smi and gpustat, on a rig with 8 GPUs and 64, then
# 640, real processes, and then with 64 that have a card's device file and 10,000 others open.
# Needs hyperfine, GNU time, and root or user namespaces; gpustat is left out unless it is on PATH.
# With 64 processes it fails if `gpu` takes more than 4 times bare nvidia-smi, or `gpu users` more than 3.
# With the open files the limit is 5 for both.
# Both run several calls at once, so they need two cores that are otherwise idle.
set -euo pipefail

# measure TITLE [GPU_LIMIT USERS_LIMIT]
measure() {
	local programs=(nvidia-smi gpu 'nvidia-smi -q -d PIDS' 'gpu users')
	if command -v gpustat >/dev/null; then
		programs+=(gpustat)
	fi
	echo "== 8 GPUs, $1"
	hyperfine --shell=none --warmup 1 --min-runs 5 --style basic --export-csv "$work/times" "${programs[@]}"
	awk -F, -v most_status="${2:-0}" -v most_users="${3:-0}" '
		$1 == "nvidia-smi" { bare = $4 }
		$1 == "gpu" { status = $4 / bare }
		$1 == "gpu users" { users = $4 / bare }
		END {
			printf "gpu takes %.1f times bare nvidia-smi and gpu users %.1f, by the medians\n", status, users
			exit most_status > 0 && (status > most_status || users > most_users)
		}' "$work/times" || failed=1
	command time -f 'peak RSS of gpu users, or of a larger child: %M KiB' gpu users >/dev/null
}

no_processes() { printf 'gpu\n%.0s' {1..8} >"$SMI_RIG_SCENARIO"; }
list_last_job() { echo "proc pid=$! gpu=$1 mem=500" >>"$SMI_RIG_SCENARIO"; }

# Only where /dev has NVIDIA's device files does gpu look through a listed process's open files.
# This runs in namespaces of its own, with plain files in their place.
with_open_files() {
	mount -t tmpfs tmpfs /dev
	touch /dev/null /dev/nvidiactl /dev/nvidia{0..7}
	no_processes
	# The Linux driver says here which file is which card.
	mount -t tmpfs tmpfs /proc/driver
	nvidia-smi --query-gpu=index,uuid --format=csv,noheader | while IFS=', ' read -r index uuid; do
		mkdir -p "/proc/driver/nvidia/gpus/$index"
		printf 'GPU UUID: %s\nDevice Minor: %s\n' "$uuid" "$index" >"/proc/driver/nvidia/gpus/$index/information"
	done
	ulimit -n 10100
	(
		for fd in {10..10009}; do eval "exec $fd</dev/null"; done
		for job in {0..63}; do
			sleep 3600 3</dev/nvidiactl 4<"/dev/nvidia$((job % 8))" &
			list_last_job $((job % 8))
		done
	)
	until [ "$(gpu users --json -p | grep -c '"command": "sleep 3600"')" = 64 ]; do
		((SECONDS < 60)) || { echo "gpu does not find the 64 holders" >&2; exit 1; }
	done
	measure "64 processes of 10,000 open files each" 5 5
	exit "$failed"
}

cd "$(dirname "$0")/../.."
work=$(mktemp -d)
failed=0
trap 'jobs -pr | xargs -r kill; rm -rf "$work"' EXIT

rig=${GPU_RIG:-$work}/550
[ -x "$rig/bin/nvidia-smi" ] || sh testdata/smi-rig/setup.sh "$rig" 550
CGO_ENABLED=0 go build -o "$work/gpu" ./cmd/gpu

# Every program gets the real binary without the rig's shell wrapper, which would pad the baseline.
export PATH=$work:$rig/libexec:$PATH LD_LIBRARY_PATH=$rig/lib SMI_RIG_SCENARIO=$work/scenario
unset GPU_NVIDIA_SMI

no_processes
for job in {0..639}; do
	sleep 3600 &
	list_last_job $((job % 8))
	if ((job == 63)); then
		measure "64 processes" 4 3
	fi
done
measure "640 processes"

export work failed
export -f measure no_processes list_last_job with_open_files
unshare --map-root-user --mount --pid --fork --mount-proc --kill-child bash -euo pipefail -c with_open_files
exit "$failed"
