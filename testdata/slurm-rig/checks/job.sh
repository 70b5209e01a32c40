#!/bin/bash
# Ends the job script in five ways, and prints the report that each leaves.
. "$(dirname "$0")/common.sh"
install -m 644 "$docs/slurm/job.sbatch" .

start() { submit alice --ntasks-per-node=1 "$@"; }
# has_logs JOB COUNT is true once that many logs have a few samples of the job.
has_logs() { [ "$(grep -c ' 4000 MiB, .* 4000 MiB' logs/"$1"/*.log 2>/dev/null | grep -vc ':[0-5]$')" = "$2" ]; }

# These two run until the file "go" is there.
succeeded=$(start job.sbatch hold 4000 sh -c 'until [ -e go ]; do sleep 0.2; done')
failed=$(start job.sbatch hold 4000 sh -c 'until [ -e go ]; do sleep 0.2; done; exit 3')
cancelled=$(start job.sbatch hold 4000 sleep 600)
timed_out=$(start --time 10 job.sbatch hold 4000 sleep 600)
requeued=$(start --requeue job.sbatch hold 4000 sleep 600)
for job in $succeeded $failed $cancelled $timed_out $requeued; do
	await "has_logs $job 2"
done

touch go
scancel "$cancelled"
scontrol update job="$timed_out" EndTime=now+1
scontrol requeue "$requeued"
await "has_logs $requeued 4"
scancel "$requeued"

for name in succeeded failed cancelled timed_out requeued; do
	job=${!name}
	await "has_ended $job"
	echo "$name report: $(tr -s '\n ' ' ' <"logs/$job/report.txt")"
	echo "$name page: $(grep -c '</html>' "logs/$job/report.html")"
	echo "$name json: $(gpu analyze --json "logs/$job" | tr -d '\n')"
done
