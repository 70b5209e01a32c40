# shellcheck shell=bash
# Sourced by each check. A check prints what it saw as "name: value" lines, and the Go test judges them.
set -eu
docs=$(dirname "${BASH_SOURCE[0]}")/../../../docs

# await CONDITION waits for a shell condition, with a limit that only a failure reaches.
await() {
	for _ in $(seq 900); do
		eval "$1" && return
		sleep 0.2
	done
	echo "never true: $1" >&2
	tail /run/slurm/*.log >&2
	exit 1
}

# submit USER SBATCH-ARGUMENT... prints the job's id.
submit() { setpriv --reuid "$1" --regid "$1" --clear-groups sbatch --parsable "${@:2}"; }

# A job stays in the queue until its epilog has ended.
has_ended() { [ -z "$(squeue --noheader --jobs "$1")" ]; }
