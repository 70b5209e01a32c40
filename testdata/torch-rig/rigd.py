"""rigd.py SCENARIO CARDS [h100]: turns the jobs' counters in $SIM/state into a scenario, four times a second.

It ends when that folder is removed. The cards are A100s, or with a third word H100s, which have counters.
"""
import collections
import glob
import os
import struct
import sys
import time

from simgpu import FORMAT

scenario, cards, has_counters = sys.argv[1], int(sys.argv[2]), len(sys.argv) > 3
state = os.environ["SIM"] + "/state"
history = collections.defaultdict(lambda: collections.deque(maxlen=5))


def read(path):
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def is_alive(pid):
    return read(f"/proc/{pid}/stat").rpartition(b")")[2][1:2] not in (b"", b"Z")


def is_inherited(path):
    """A fork of the dead job still maps its counters, so the driver would keep its memory."""
    return any(path.encode() + b"\n" in read(maps) for maps in glob.glob("/proc/[0-9]*/maps"))


def shares(path, work, work_since, spin, spin_since):
    """The shares of the last second that a process spent in kernels, and waiting for peers."""
    now = time.monotonic()
    totals = history[path]
    totals.append((now, work + (now - work_since if work_since else 0), spin + (now - spin_since if spin_since else 0)))
    seconds = (now - totals[0][0]) or 1
    return (max(0, totals[-1][i] - totals[0][i]) / seconds for i in (1, 2))


def card_line(work, spin):
    work, busy = min(1, work), min(1, work + spin)
    if has_counters:
        model = (f"power_limit=700 power={70 + 520 * work + 40 * (busy - work):.1f} gpm.1={100 * busy:.0f} "
                 f"gpm.2={85 * work + 4 * (busy - work):.0f} gpm.3={30 * work:.0f} gpm.5={60 * work:.0f} gpm.10={35 * work:.0f}")
    else:
        model = ('name="NVIDIA A100-SXM4-40GB" cc=8.0 gpm=0 mem=40960 power_limit=400 clock=1410 max_clock=1410 '
                 f"power={60 + 290 * work + 20 * (busy - work):.1f}")
    return f"gpu {model} reserved=600 util={100 * busy:.0f} mem_util={45 * work:.0f} temp={35 + 35 * work:.0f}"


def lines():
    working, spinning, processes = [0] * cards, [0] * cards, []
    for path in glob.glob(state + "/*"):
        pid, card = map(int, os.path.basename(path).split("."))
        try:
            *times, mem = struct.unpack(FORMAT, read(path))
        except struct.error:
            continue
        listed = f"proc pid={pid} gpu={card} mem={mem:.0f}"
        if is_alive(pid):
            work, spin = shares(path, *times)
            working[card] += work
            spinning[card] += spin
            processes.append(f"{listed} sm={min(100, 100 * (work + spin)):.0f} mem_util={min(100, 45 * work):.0f}")
        elif os.path.exists("/dev/nvidiactl") and is_inherited(path):
            processes.append(f"{listed} ghost=1 name=python")
        else:
            os.unlink(path)
    return list(map(card_line, working, spinning)) + processes


while os.path.isdir(state):
    with open(scenario + ".next", "w") as file:
        file.write("\n".join(lines()) + "\n")
    os.rename(scenario + ".next", scenario)
    time.sleep(0.25)
