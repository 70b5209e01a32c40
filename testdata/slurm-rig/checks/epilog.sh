#!/bin/bash
# Runs jobs that leave things behind, and prints what the epilog made of each.
. "$(dirname "$0")/common.sh"

# Slurm's GPU 0 is /dev/nvidia4 (see GRES in the test), which is nvidia-smi's GPU 3. Slurm's GPU 1 is
# /dev/nvidia5. No job here gets /dev/nvidia0, which is lost.
printf 'gpu util=90 minor=%d\n' 7 6 5 4 3 2 1 >/run/rig/n1
echo 'gpu minor=0 handle=!lost' >>/run/rig/n1

# outside USER MINOR starts a process on a card behind Slurm's back, as ssh would, and sets $pid.
outside() {
	CARD=$2 unshare --uts sh -c "hostname n1; exec setpriv --reuid $1 --regid $1 --clear-groups hold 9000 sleep 600" &
	pid=$!
	await "[ -e /proc/$pid/fd/9 ]"
}
fate() { grep -qs '^State:.[RSD]' "/proc/$1/status" && echo alive || echo ended; }
node() { sinfo --noheader --format %T | sed 's/^drain.*/drained/; s/^\(idle\|mixed\|allocated\|completing\).*/up/'; }
run_job() {
	local job
	job=$(submit alice --gpus "$1" --wrap true)
	await "has_ended $job"
}

outside alice 4
leftover=$pid
outside alice 3
elsewhere=$pid
run_job 1
echo "leftover on the job's card: $(fate $leftover)"
echo "the owner's process on another card: $(fate $elsewhere)"
echo "node beside a lost card and a held one: $(node)"

# A running job of the same user that has strayed onto the card.
other=$(submit alice --wrap 'echo $$ >other.pid; CARD=4 exec hold 9000 sleep 600')
await '[ -e "/proc/$(cat other.pid 2>/dev/null)/fd/9" ]'
outside alice 4
run_job 1
echo "another running job: $(fate "$(cat other.pid)")"
echo "leftover beside it: $(fate $pid)"
echo "node with another job on the card: $(node)"
scancel "$other"
await "has_ended $other"

outside bob 5
run_job 2
echo "another user's process: $(fate $pid)"
echo "node with a card that stays held: $(node)"
