#!/usr/bin/env bash
# Usage: GPU_RIG=DIR testdata/bench/hosts.sh
# Times `gpu --hosts` on fifty hosts of 8 cards, of which one takes 2 s longer than the others. Beside
# it are that host alone, and the same fifty calls from a shell, all at once. Needs hyperfine, sshd and root.
# The hosts are one sshd on loopback, so the work of fifty machines falls on this one's cores. To take
# most of that out, it is measured again with the logins made beforehand and the reports saved;
# it fails if the fifty then take over a second longer than the slowest.
set -euo pipefail

if [ "${1:-}" != inside ]; then
	exec unshare --mount --net --pid --fork --mount-proc --kill-child "$0" inside
fi
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ip link set lo up
mount -t tmpfs tmpfs /run
mkdir /run/sshd "$work/client"

rig=${GPU_RIG:?}/550
CGO_ENABLED=0 go build -o "$work/client/gpu" ./cmd/gpu
cd "$work"
ssh-keygen -q -t ed25519 -N '' -f key
for n in {1..50}; do
	printf "gpu uuid=GPU-$n-%s\n" {0..7} >"box$n.cards"
	printf 'Host box%s\nSetEnv BOX=box%s\n' "$n" "$n" >>ssh_config
	echo "box$n" >>lab.txt
done
cat >>ssh_config <<END
Host *
HostName 127.0.0.1
IdentityFile $work/key
UserKnownHostsFile $work/known_hosts
ControlPath $work/%n.socket
END
echo "127.0.0.1 $(cat key.pub)" >known_hosts
printf '#!/bin/sh\nexec %s -F %s/ssh_config "$@"\n' "$(command -v ssh)" "$work" >client/ssh
cat >gpu <<END
#!/bin/sh
[ \$BOX != box50 ] || sleep 2
[ ! -e $work/\$BOX.json ] || exec cat $work/\$BOX.json
SMI_RIG_SCENARIO=$work/\$BOX.cards exec $work/client/gpu "\$@"
END
chmod +x gpu client/ssh
/usr/sbin/sshd -f /dev/null -h "$work/key" -o ListenAddress=127.0.0.1 -o MaxStartups=200 -o StrictModes=no \
	-o "AuthorizedKeysFile $work/key.pub" -o AcceptEnv=BOX \
	-o "SetEnv HOME=$work PATH=$work:/usr/bin:/bin GPU_NVIDIA_SMI=$rig/bin/nvidia-smi GPU_CLAIM_DIR=$work"
export PATH=$work/client:$PATH

measure() {
	hyperfine --shell=none --warmup 1 --runs 5 --style basic --export-csv times \
		'gpu --hosts box50' 'gpu --hosts @lab.txt --timeout 60s' 'xargs -a lab.txt -P 50 -I {} ssh {} gpu --json'
}

echo "== With fifty logins and fifty surveys on this machine"
measure

echo "== With the logins made and the reports saved"
for host in $(<lab.txt); do
	ssh -o ControlMaster=yes -o ControlPersist=yes "$host" gpu --json >report
	mv report "$host.json"
done
measure
awk -F, 'NR == 2 { slowest = $4 } NR == 3 { all = $4 }
	END { printf "fifty hosts take %.2f s longer than the slowest, by the medians\n", all - slowest; exit all - slowest > 1 }' times
