# shellcheck shell=bash
# Source this. `sim NAME CARDS [h100]` starts a simulated machine, and `unsim` stops it.
KIT=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
OUT=${OUT:-$(mktemp -d)}
mkdir -p "$OUT/bin"
chmod 755 "$OUT"
echo "output in $OUT" >&2
ln -sf "$(readlink -f "${GPU:?the gpu binary}")" "$OUT/bin/gpu"
export KIT OUT PYTHONWARNINGS=ignore PYTHONDONTWRITEBYTECODE=1
export PATH=$OUT/bin:${GPU_RIG:?the smi-rig}/550/bin:${GPU_TORCH:?the prefix of PyTorch}/bin:$PATH

sim() {
	export SIM=$OUT/sim/$1 SMI_RIG_SCENARIO=$OUT/sim/$1/scenario
	mkdir -p "$SIM/state"
	chmod 777 "$SIM/state"
	rm -f "$SMI_RIG_SCENARIO"
	python "$KIT/rigd.py" "$SMI_RIG_SCENARIO" "${@:2}" >/dev/null &
	until [ -e "$SMI_RIG_SCENARIO" ] || ! kill -0 $!; do sleep 0.1; done
}
unsim() { rm -rf "$SIM/state"; }
load() { cut -d' ' -f1 /proc/loadavg; }
show() {
	echo "\$ $*"
	"$@"
	echo "[exit $?]"
}
