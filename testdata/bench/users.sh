#!/usr/bin/env bash
# Usage: GPU_RIG=DIR testdata/bench/users.sh
# Times `gpu` and `gpu users` beside bare nvidia-smi and gpustat, on a rig with 8 GPUs and 64, then
# 640, real processes. Needs hyperfine and GNU time; gpustat is left out unless it is on PATH.
# With 64 processes it fails if `gpu` takes more than 4 times bare nvidia-smi, or `gpu users` more than 3.
# Both run several calls at once, so they need two cores that are otherwise idle.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'jobs -pr | xargs -r kill; rm -rf "$work"' EXIT

rig=${GPU_RIG:-$work}/550
[ -x "$rig/bin/nvidia-smi" ] || sh testdata/smi-rig/setup.sh "$rig" 550
CGO_ENABLED=0 go build -o "$work/gpu" ./cmd/gpu

# Every program gets the real binary without the rig's shell wrapper, which would pad the baseline.
export PATH=$work:$rig/libexec:$PATH LD_LIBRARY_PATH=$rig/lib SMI_RIG_SCENARIO=$work/scenario
unset GPU_NVIDIA_SMI
programs=(nvidia-smi gpu 'nvidia-smi -q -d PIDS' 'gpu users')
if command -v gpustat >/dev/null; then
	programs+=(gpustat)
fi

printf 'gpu\n%.0s' {1..8} >"$SMI_RIG_SCENARIO"
started=0
for processes in 64 640; do
	for (( ; started < processes; started++)); do
		sleep 3600 &
		echo "proc pid=$! gpu=$((started % 8)) mem=500" >>"$SMI_RIG_SCENARIO"
	done
	echo "== 8 GPUs, $processes processes"
	hyperfine --shell=none --warmup 1 --min-runs 5 --style basic --export-csv "$work/times" "${programs[@]}"
	awk -F, -v processes="$processes" '
		$1 == "nvidia-smi" { bare = $4 }
		$1 == "gpu" { status = $4 / bare }
		$1 == "gpu users" { users = $4 / bare }
		END {
			printf "gpu takes %.1f times bare nvidia-smi and gpu users %.1f, by the medians\n", status, users
			exit processes == 64 && (status > 4 || users > 3)
		}' "$work/times"
	command time -f 'peak RSS of gpu users, or of a larger child: %M KiB' gpu users >/dev/null
done
