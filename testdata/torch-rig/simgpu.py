"""The job's side of a simulated card. It has no threads: it only writes counters that rigd.py reads."""
import contextlib
import mmap
import os
import struct
import time

FORMAT = "5d"
# Each total of seconds is followed by when its present stretch began, or by 0.
WORK, SPIN, MEBIBYTES = 0, 2, 4


def mark(event):
    """Leaves the file EVENT.PID, for a test or a script to wait for."""
    open(f"{os.environ['SIM']}/{event}.{os.getpid()}", "w").close()


class Card:
    def __init__(self, index=None, mem=18000):
        if index is None:
            visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
            if not visible:
                raise RuntimeError("No CUDA GPUs are available")
            index = int(visible.split(",")[0][-1])
        # As with CUDA, a forked child inherits these and another program does not.
        devices = ("/dev/nvidiactl", f"/dev/nvidia{index}")
        self.files = [os.open(path, os.O_RDWR) for path in devices if os.path.exists(path)]
        with open(f"{os.environ['SIM']}/state/{os.getpid()}.{index}", "w+b") as file:
            file.truncate(struct.calcsize(FORMAT))
            self.map = mmap.mmap(file.fileno(), 0)
        self.counters = [0, 0, 0, 0, mem]
        self._publish()

    def _publish(self):
        self.map[:] = struct.pack(FORMAT, *self.counters)

    def alloc(self, mebibytes):
        self.counters[MEBIBYTES] += mebibytes
        self._publish()

    @contextlib.contextmanager
    def _stretch(self, total):
        self.counters[total + 1] = time.monotonic()
        self._publish()
        try:
            yield
        finally:
            self.counters[total] += time.monotonic() - self.counters[total + 1]
            self.counters[total + 1] = 0
            self._publish()

    def step(self, seconds, spin=False):
        """A kernel. The host sleeps, or spins as cudaStreamSynchronize does."""
        with self._stretch(WORK):
            end = time.monotonic() + seconds
            if not spin:
                time.sleep(seconds)
            while time.monotonic() < end:
                pass

    def collective(self):
        """NCCL waiting for a peer: 100% utilisation, idle memory, resting power."""
        return self._stretch(SPIN)
