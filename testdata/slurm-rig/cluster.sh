#!/bin/bash
# The inside of up.sh: the first process of private namespaces. It builds the cluster and runs the command.
set -eu
[ $$ = 1 ] || { echo "run up.sh instead: this script replaces /dev, /etc and /run" >&2; exit 2; }
here=$(dirname "$0")
nodes=$(seq -f n%g "$NODES")

make_network() {
	ip link set lo up
	ip addr add 127.0.0.2/8 dev lo # without a second address, AI_ADDRCONFIG resolves no name
	hostname head
}

# Only the rig's own freezer folder is visible, so Slurm can touch no other cgroup.
make_cgroups() {
	mount -t tmpfs -o mode=755 none /sys/fs/cgroup
	mkdir /sys/fs/cgroup/freezer
	mount -t cgroup -o freezer none /sys/fs/cgroup/freezer
}

# What is written to /etc and /usr/bin stays in the rig's own /run.
make_folders() {
	mount -t tmpfs -o mode=755 none /run
	mkdir /run/{munge,slurm,rig}
	mkdir -m 1777 /run/jobs
	for folder in /etc /usr/bin; do
		mkdir -p /run/upper$folder /run/work$folder
		mount -t overlay -o lowerdir=$folder,upperdir=/run/upper$folder,workdir=/run/work$folder none $folder
	done
}

# NVIDIA's device files are all /dev/null under other names.
make_devices() {
	mount -t tmpfs -o mode=755 none /dev
	mkdir /dev/pts
	mkdir -m 1777 /dev/shm
	mount -t devpts -o newinstance,ptmxmode=666 none /dev/pts
	for device in null:3 zero:5 random:8 urandom:9 nvidia{0..7}:3 nvidiactl:3; do
		mknod -m 666 "/dev/${device%:*}" c 1 "${device#*:}"
	done
	ln -s pts/ptmx /dev/ptmx
	ln -s /proc/self/fd /dev/fd
	ln -s fd/0 /dev/stdin
	ln -s fd/1 /dev/stdout
	ln -s fd/2 /dev/stderr
}

add_user() {
	echo "$1:x:$2:$2::/run/jobs:/bin/bash" >>/etc/passwd
	echo "$1:x:$2:" >>/etc/group
}

install_programs() {
	install "$GPU" /usr/bin/gpu
	install "$here/hold" /usr/bin/hold
	install "${EPILOG:-/bin/true}" /etc/slurm/epilog
	cat >/usr/bin/nvidia-smi <<-END
		#!/bin/sh
		SMI_RIG_SCENARIO=/run/rig/\$(/bin/uname -n) exec "$RIG/bin/nvidia-smi" "\$@"
	END
	chmod 755 /usr/bin/nvidia-smi
}

configure_slurm() {
	echo 127.0.0.1 localhost head $nodes >/etc/hosts
	echo 'CgroupPlugin=cgroup/v1' >/etc/slurm/cgroup.conf
	echo "${GRES:-Name=gpu File=/dev/nvidia[0-7]}" >/etc/slurm/gres.conf
	cat "$here/slurm.conf" - >/etc/slurm/slurm.conf <<-END
		ProctrackType=${PROCTRACK:-proctrack/cgroup}
		NodeName=n[1-$NODES] Port=[17001-$((17000 + NODES))] CPUs=8 Gres=gpu:8
		PartitionName=all Nodes=ALL Default=YES
	END
}

start_slurm() {
	(umask 77 && head -c 128 /dev/urandom >/run/munge/key)
	munged -f --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed 2>/dev/null
	slurmctld
	for node in $nodes; do
		printf 'gpu util=90\n%.0s' {0..7} >"/run/rig/$node"
		chmod 666 "/run/rig/$node"
		unshare --uts sh -c "hostname $node; exec slurmd -N $node"
	done
	for _ in $(seq 200); do
		[ "$(sinfo --noheader --states idle --format '%D %T')" = "$NODES idle" ] && return
		sleep 0.3
	done
	tail /run/slurm/*.log >&2
	exit 1
}

make_network
make_cgroups
make_folders
make_devices
add_user alice 5001
add_user bob 5002
install_programs
configure_slurm
start_slurm
cd /run/jobs
"$@"
