#!/bin/bash
# Usage: sbatch job.sbatch PROGRAM [ARGUMENT...]
# Records every rank, and leaves a report in logs/JOBID however the job ends.
#SBATCH --nodes=2 --ntasks-per-node=4 --gpus-per-task=1
#SBATCH --open-mode=append

logs=logs/$SLURM_JOB_ID

# scancel, a time-out and a requeue send SIGTERM to this shell too. With a trap it lives on to
# write the report, for which Slurm leaves it KillWait seconds (30 by default).
trap 'stopped=yes' TERM

srun gpu record --quiet --output "$logs/{host}_rank_{rank}.log" -- "$@"
status=$?

mkdir -p "$logs"
{
	gpu analyze "$logs" --html "$logs/report.html"
	# The logs show only the signal. Slurm knows why it was sent.
	if [ -n "$stopped" ]; then
		case $(squeue --noheader --jobs "$SLURM_JOB_ID" --format %r) in
		TimeLimit) echo "Slurm ended the job: it reached its time limit." ;;
		*) echo "Slurm ended the job: it was cancelled, preempted or requeued." ;;
		esac
	fi
} | tee "$logs/report.txt"
exit $status
