#!/bin/sh
# For Epilog= in slurm.conf. It runs as root on each node of a job that has ended, and ends what
# the job's owner left on the job's cards outside Slurm's reach. If one of those cards is still held
# afterwards, and not by another running job, it exits 1 and Slurm drains the node.

# Slurm gives an epilog no PATH.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

set -f # a range of files must not be taken for a pattern

[ -n "$SLURM_JOB_GPUS" ] || exit 0

# Slurm numbers a node's cards in its own order, which need not be nvidia-smi's. slurmd lists their
# device files in that order, and scontrol writes out ranges such as /dev/nvidia[0-7].
ranges=$(slurmd -G -N "$SLURMD_NODENAME" 2>&1 | sed -n 's/.*Gres Name=gpu .* File=\([^ ]*\).*/\1/p')
case $ranges in
*nvidia-caps*) exit 0 ;; # the numbers are those of MIG instances, which share a card
esac
devices=$(for range in $ranges; do scontrol show hostnames "$range"; done)

set --
for number in $(echo "$SLURM_JOB_GPUS" | tr , ' '); do
	device=$(echo "$devices" | sed -n "$((number + 1))p")
	set -- "$@" "${device:-/dev/nvidia$number}"
done

gpu free --kill --user "$SLURM_JOB_UID" --after-job "$SLURM_JOB_ID" "$@" || exit 1
