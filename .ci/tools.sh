# shellcheck shell=bash
# Sourced by run: puts the tools that are not on PATH into $work, the rigs into $GPU_RIG, and
# what $GPU_TORCH, $GPU_PYTHONS and $GPU_GUEST do not name yet into $work too.
: "${work:?}"

have() { command -v "$1" >/dev/null; }

debs=()
for deb in gcc libc6-dev openmpi-bin libnss-extrausers qemu-user qemu-system-x86 python3-venv openssh-server openssh-client tcsh fish \
	slurmctld slurmd slurm-client munge iproute2; do
	dpkg-query -W -f '${Status}' "$deb" 2>/dev/null | grep -q 'ok installed' || debs+=("$deb")
done
if [ "$(id -u)" = 0 ]; then
	apt-get -qq update
fi
if [ ${#debs[@]} -gt 0 ]; then
	# The tests start their own sshd and Slurm. This policy keeps the packages from starting theirs.
	policy=/usr/sbin/policy-rc.d
	if [ ! -e $policy ]; then
		printf '#!/bin/sh\nexit 101\n' >"$work/policy"
		chmod 755 "$work/policy"
		ln -s "$work/policy" $policy
	fi
	DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${debs[@]}" >/dev/null
	[ ! $policy -ef "$work/policy" ] || rm $policy
fi

# Unpacked, since installing would start a server. From Debian 13, promtool has its own package.
if ! have promtool; then
	(cd "$work" && { apt-get -qq download promtool 2>/dev/null || apt-get -qq download prometheus; })
	dpkg -x "$work"/prom*.deb "$work/prometheus"
fi

# from_conda PREFIX PACKAGE...
from_conda() {
	have micromamba || { echo "install micromamba, or provide these: ${*:2}" >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$1" --channel conda-forge "${@:2}"
}

conda=()
have golangci-lint || conda+=(golangci-lint=2.12.2)
have goreleaser || conda+=(goreleaser=2.11.2)
[ ${#conda[@]} = 0 ] || from_conda "$work/tools" "${conda[@]}"

if [ -z "${GPU_TORCH:-}" ]; then
	export GPU_TORCH=$work/torch
	from_conda "$GPU_TORCH" pytorch-cpu python=3.13
fi

# Debian's Python is linked to a fixed address and conda-forge's are not. A t marks a free-threaded build.
if [ -z "${GPU_PYTHONS:-}" ]; then
	export GPU_PYTHONS=/usr/bin/python3
	for version in 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15; do
		case $version in
		3.1[3-9]*) package="python=${version%t}.*=*_cp${version/./}" ;;
		*) package=python=$version ;;
		esac
		from_conda "$work/python/$version" "$package"
		GPU_PYTHONS+=:$work/python/$version/bin/python3
	done
fi

# A kernel for qemu, unpacked and never installed.
if [ -z "${GPU_GUEST:-}" ]; then
	export GPU_GUEST=$work/guest
	kernel=$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/.*Depends: \(linux-image-\)/\1/p')
	(cd "$work" && apt-get -qq download "$kernel" busybox-static)
	for deb in "$work"/linux-image-*.deb "$work"/busybox-static*.deb; do
		dpkg -x "$deb" "$GPU_GUEST"
	done
fi

for version in 470 535 550; do
	sh testdata/smi-rig/setup.sh "$GPU_RIG/$version" $version
done
