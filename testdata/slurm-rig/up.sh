#!/bin/bash
# Usage: up.sh COMMAND...
# Runs COMMAND as root on a throw-away Slurm cluster, and takes the cluster down. See README.md.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
export GPU=${GPU:?name the gpu binary} RIG=${RIG:?name an smi-rig folder} NODES=${NODES:-1}

# 77 is the usual status of a test that cannot run here.
cannot_run() {
	echo "the Slurm rig needs $1" >&2
	exit 77
}
[ "$(id -u)" = 0 ] || cannot_run "root"
for program in slurmctld slurmd sbatch munged ip unshare; do
	command -v $program >/dev/null || cannot_run "$program (Debian's slurmctld, slurmd, slurm-client, munge and iproute2)"
done
namespaces=(unshare --cgroup --ipc --mount --net --pid --uts --kill-child --mount-proc)
"${namespaces[@]}" true 2>/dev/null || cannot_run "private namespaces"
cgroup=$(mktemp -d /sys/fs/cgroup/freezer/gpu-slurm.XXXXXX 2>/dev/null) || cannot_run "a cgroup v1 freezer"
chmod 755 "$cgroup"

# Ending the first process of a PID namespace ends all the others, which takes a moment.
take_down() {
	trap '' TERM INT
	jobs -pr | xargs -r kill -KILL
	wait
	for _ in $(seq 100); do
		find "$cgroup" -depth -type d -delete 2>/dev/null && break
		sleep 0.1
	done
}
trap take_down EXIT

(
	echo $BASHPID >"$cgroup/cgroup.procs"
	exec "${namespaces[@]}" bash "$here/cluster.sh" "$@"
) <&0 &
wait $!
