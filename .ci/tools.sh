# shellcheck shell=bash
# Sourced by run: puts the tools that are not on PATH into $work, and the rigs into $GPU_RIG.
: "${work:?}"

have() { command -v "$1" >/dev/null; }

debs=()
for deb in gcc libc6-dev openmpi-bin libnss-extrausers qemu-user openssh-server openssh-client \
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

conda=()
have golangci-lint || conda+=(golangci-lint=2.12.2)
have goreleaser || conda+=(goreleaser=2.11.2)
if [ ${#conda[@]} -gt 0 ]; then
	have micromamba || { echo "install micromamba, or put these on PATH: ${conda[*]}" >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$work/tools" --channel conda-forge "${conda[@]}"
fi

for version in 470 535 550; do
	sh testdata/smi-rig/setup.sh "$GPU_RIG/$version" $version
done
