#!/usr/bin/env bash
# Usage: testdata/bench/analyze.sh
# Times `gpu analyze` beside mawk on 4 million rows of the best-known layout, then takes its peak
# memory on 4 and 40 million, and runs a job of 512 ranks through it. Needs hyperfine, mawk, GNU time.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
CGO_ENABLED=0 go build -o "$work/gpu" ./cmd/gpu
cd "$work"

rows() {
	mawk -v n="$1" 'BEGIN {
		print "timestamp, memory.used [MiB], memory.free [MiB], utilization.gpu [%]"
		for (i = 0; i < n; i++) {
			if (i % 12 == 0) minute = strftime("%Y/%m/%d %H:%M", 1700000040 + 5 * i, 1)
			used = 40000 + int(rand() * 20000)
			printf "%s:%02d.%03d, %d MiB, %d MiB, %d %%\n", minute, 5 * i % 60, i % 1000, used, 81000 - used, 40 + rand() * 61
		}
	}'
}
measured() { command time -f "$1: %e s, peak RSS %M KiB" ./gpu analyze "$2" >report; }

rows 4000000 >big.log
# shellcheck disable=SC2016
hyperfine --shell=none --warmup 1 --style basic './gpu analyze big.log' \
	'mawk -F, "NR>1{u=$2+0;if(u>m)m=u;s+=$4}END{print m,s/(NR-1)}" big.log'
measured "4 million rows" big.log
rows 40000000 | measured "40 million rows, at the pace of their generator" -

# 64 hosts of 8 cards, an hour each at one sample a second, of which rank 300 lags.
mkdir ranks
mawk 'BEGIN {
	for (rank = 0; rank < 512; rank++) {
		file = sprintf("ranks/node%02d_rank_%d.log", rank / 8, rank)
		print "timestamp, memory.used [MiB], memory.free [MiB], utilization.gpu [%], index, uuid, power.draw [W], job.memory.used [MiB]" >file
		printf "# gpu-log-format: 1\n# host: node%02d\n# rank: %d\n# follows-job: yes\n", rank / 8, rank >file
		for (i = 0; i < 3600; i++)
			printf "2026/01/05 10:%02d:%02d.000, 60000 MiB, 21000 MiB, %d %%, 0, GPU-%d, 512.34 W, 59900 MiB\n", i / 60, i % 60, (rank == 300 ? 60 : 90) + rand() * 10, rank >file
		close(file)
	}
}'
measured "512 ranks" ranks
grep -E 'Combined|straggler' report
