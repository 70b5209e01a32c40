#!/usr/bin/env bash
# Usage: testdata/bench/analyze.sh
# Times `gpu analyze` beside mawk and DuckDB on about 200 MB in each of four layouts, and takes its
# peak memory. The peers work out one maximum and one mean for each card; gpu makes its whole report.
# It times the same samples in other forms against plain CSV, and `gpu bound` against `gpu analyze`.
# Then it runs 40 million rows, a job of 512 ranks and 10,000 small logs through gpu.
# Needs hyperfine, mawk, duckdb (duckdb-cli on conda-forge) and GNU time.
# shellcheck disable=SC2016
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
CGO_ENABLED=0 go build -o "$work/gpu" ./cmd/gpu
record_header=$(head -n 1 testdata/format1.log | sed 's/, fan.speed.*//')
cd "$work"

four_columns() {
	mawk -v n="$1" 'BEGIN {
		print "timestamp, memory.used [MiB], memory.free [MiB], utilization.gpu [%]"
		for (i = 0; i < n; i++) {
			if (i % 12 == 0) minute = strftime("%Y/%m/%d %H:%M", 1700000040 + 5 * i, 1)
			used = 40000 + int(rand() * 20000)
			printf "%s:%02d.%03d, %d MiB, %d MiB, %d %%\n", minute, 5 * i % 60, i % 1000, used, 81000 - used, 40 + rand() * 61
		}
	}'
}

# Usage: eight_cards SECONDS AWK, which prints the row of `card` in `second`.
eight_cards() {
	mawk -v n="$1" 'BEGIN {
		for (second = 0; second < n; second++) {
			stamp = strftime("%Y/%m/%d %H:%M:%S", 1700000040 + second, 1)
			for (card = 0; card < 8; card++) {
				used = 40000 + int(rand() * 20000)
				busy = 40 + int(rand() * 61)
				watts = 200 + rand() * 450
				'"$2"'
			}
		}
	}'
}

nine_columns() {
	echo "timestamp, index, name, utilization.gpu [%], utilization.memory [%], memory.used [MiB], memory.total [MiB], temperature.gpu, power.draw [W]"
	eight_cards "$1" 'printf "%s.%03d, %d, NVIDIA H100 80GB HBM3, %d %%, %d %%, %d MiB, 81559 MiB, %d, %.2f W\n",
		stamp, card, card, busy, busy / 2, used, 50 + busy / 5, watts'
}

recorded() {
	echo "$record_header"
	printf '# gpu-log-format: 1\n# host: node17\n# interval: 1s\n# utc-offset: +00:00\n# follows-job: yes\n'
	eight_cards "$1" 'printf "%s.000, %d MiB, %d MiB, %d %%, %d, GPU-00000000-0000-0000-0000-00000000000%d, 81559 MiB, %d %%, ",
			stamp, used, 81000 - used, busy, card, card, busy / 2
		printf "%.2f W, 700.00 W, %d, 70, 1980 MHz, 0x0000000000000000, %d MiB, ", watts, 50 + busy / 5, used - 500
		printf "%d %%, %d %%, %d %%, %d %%, %d %%, 0 %%, %d %%, 2 %%, %d MiB/s, %d MiB/s, %d MiB/s, %d MiB/s\n",
			busy, busy * 0.9, busy / 4, busy / 2, busy / 3, busy / 8, rand() * 900, rand() * 900, rand() * 9000, rand() * 9000'
	echo '# exit: 0'
}

# nvidia-smi dmon -s pucm -o DT, which repeats its header every 44 rows.
dmon() {
	eight_cards "$1" 'if (rows++ % 44 == 0) {
			print "#Date       Time        gpu    pwr  gtemp  mtemp     sm    mem    enc    dec    jpg    ofa   mclk   pclk     fb   bar1   ccpm "
			print "#YYYYMMDD   HH:MM:SS    Idx      W      C      C      %      %      %      %      %      %    MHz    MHz     MB     MB     MB "
		}
		printf " %s   %s %6d %6d %6d     70 %6d %6d      0      0      0      0   2619   1980 %6d      4      0 \n",
			strftime("%Y%m%d", 1700000040 + second, 1), substr(stamp, 12), card, watts, 50 + busy / 5, busy, busy / 2, used'
}

# The forms below all hold the readings of plain.
plain() {
	echo "timestamp, index, utilization.gpu [%], utilization.memory [%], memory.used [MiB], temperature.gpu, power.draw [W]"
	eight_cards "$1" 'printf "%s.000, %d, %d %%, %d %%, %d MiB, %d, %.2f W\n", stamp, card, busy, busy / 2, used, 50 + busy / 5, watts'
}

# Two nodes of four cards each.
behind_srun() {
	plain "$1" | mawk -F ', ' 'NR == 1 { print "0: " $0; print "1: " $0; next } { print int($2 / 4) ": " $0 }'
}

with_semicolons() { plain "$1" | sed 's/, /;/g; s/\.\([0-9]* W\)$/,\1/'; }

wide() {
	mawk 'BEGIN {
		printf "timestamp"
		for (card = 0; card < 8; card++) printf ",gpu%d_util,gpu%d_mem_util,gpu%d_mem_used_mb,gpu%d_temp_c,gpu%d_power_w", card, card, card, card, card
		print ""
	}'
	eight_cards "$1" 'if (card == 0) printf "%s.000", stamp
		printf ",%d,%d,%d,%d,%.2f%s", busy, busy / 2, used, 50 + busy / 5, watts, card == 7 ? "\n" : ""'
}

dcgmi() {
	eight_cards "$1" 'if (rows++ % 112 == 0) {
			print "#Entity   GPUTL             MCUTL             FBUSD             TMPTR        POWER             "
			print "ID                                                               C            W                "
		}
		printf "GPU %d     %-18d%-18d%-18d%-13d%-18.3f\n", card, busy, busy / 2, used, 50 + busy / 5, watts'
}

timed() { hyperfine --shell=none --warmup 1 --runs "${RUNS:-5}" --style basic "$@"; }

measured() { command time -f "$1: %e s, peak RSS %M KiB" ./gpu analyze "$2" >report; }

# Usage: compare TITLE MAWK SQL, on big.log.
compare() {
	echo "== $1: $(du -m big.log | cut -f 1) MB"
	echo "$2" >peer.awk
	echo "$3" >peer.sql
	timed -n gpu './gpu analyze big.log' -n mawk 'mawk -f peer.awk big.log' -n duckdb 'duckdb -bail -f peer.sql'
	measured "$1" big.log
}

# Usage: per_card SEPARATOR CARD MEMORY UTILISATION, the last three as column numbers.
per_card() {
	echo "BEGIN { FS = \"$1\" }
		NR > 1 && !/^#/ { c = \$$2; u = \$$3 + 0; if (u > m[c]) m[c] = u; s[c] += \$$4; n[c]++ }
		END { for (c in n) print c, m[c], s[c] / n[c] }"
}

# Usage: csv_query CARD
csv_query() {
	echo "SELECT $1, max(rtrim(\"memory.used [MiB]\", ' MiB')::INT), avg(rtrim(\"utilization.gpu [%]\", ' %')::INT)
		FROM read_csv('big.log', header = true, delim = ',', comment = '#', all_varchar = true) GROUP BY ALL"
}

four_columns 4000000 >big.log
compare "four columns" 'BEGIN { FS = "," } NR > 1 { u = $2 + 0; if (u > m) m = u; s += $4 } END { print m, s / (NR - 1) }' "$(csv_query 0)"
nine_columns 260000 >big.log
compare "nine columns" "$(per_card , 2 6 4)" "$(csv_query index)"
recorded 90000 >big.log
compare "gpu record" "$(per_card , 5 2 4)" "$(csv_query index)"
echo "== bound against analyze, on that log"
timed -n analyze './gpu analyze big.log' -n bound './gpu bound big.log'
# DuckDB cannot split at runs of spaces, so it takes the columns by their position in the line.
dmon 190000 >big.log
compare "dmon" "$(per_card ' ' 3 15 7)" "SELECT line[21:27], max(line[105:111]::INT), avg(line[49:55]::INT)
	FROM read_csv('big.log', header = false, delim = ',', comment = '#', columns = {'line': 'VARCHAR'}) GROUP BY ALL"
rm big.log

echo "== two million samples in each form"
for form in plain behind_srun with_semicolons wide dcgmi; do "$form" 250000 >"$form.log"; done
timed --parameter-list form plain,behind_srun,with_semicolons,wide,dcgmi -n '{form}' './gpu analyze {form}.log'
rm ./*.log

four_columns 40000000 | measured "40 million rows, at the pace of their generator" -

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
grep -i 'rank 300' report | head -n 3

# The same eight cards, ten seconds a log.
mkdir small
recorded 100000 | mawk 'NR <= 6 { head = head $0 "\n"; next }
	/^#/ { next }
	rows % 80 == 0 { close(file); file = sprintf("small/%05d.log", rows / 80); printf "%s", head >file }
	{ print >file; rows++ }'
measured "10,000 small logs" small
