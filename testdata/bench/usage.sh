#!/usr/bin/env bash
# Times gpu usage on a year of minutely samples from 8 cards. Needs hyperfine, mawk and GNU time.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
CGO_ENABLED=0 go build -o "$work/gpu" ./cmd/gpu

head -n 1 testdata/usage1.csv >"$work/year.csv"
mawk 'BEGIN {
	for (minute = 0; minute < 365 * 1440; minute++) {
		time = strftime("%Y-%m-%dT%H:%M:%SZ", 1767225600 + 60 * minute, 1)
		for (gpu = 0; gpu < 8; gpu++) {
			job = int(minute / 600) * 8 + gpu
			busy = job % 5 ? 60 + minute % 40 : 0
			printf "%s,box1,%d,GPU-1b7c9f02-5d3e-4a61-8c2f-00000000000%d,%d,%.1f,%d,user%d,%d,train.py,38912,%d\n",
				time, gpu, gpu, busy, 70.5 + 6 * busy, 1000 + job, job % 23, 5000 + job % 23, busy
		}
	}
}' >>"$work/year.csv"

wc -lc "$work/year.csv"
hyperfine --warmup 1 --runs 5 -N "$work/gpu usage $work/year.csv"
/usr/bin/time -f 'peak memory: %M KiB' "$work/gpu" usage "$work/year.csv" >/dev/null
