"""ranks.py work|wait|hang: starts 8 ranks with 4 workers each, which list themselves on the rig's cards."""
import importlib.util
import multiprocessing
import os
import signal
import subprocess
import sys
import time


def fetch(samples):
    if sys.argv[1] == "wait":
        sum(range(10**5))
        time.sleep(1)
    return samples


def batches():
    if importlib.util.find_spec("torch"):
        from torch.utils.data import DataLoader
        return iter(DataLoader(range(10**9), num_workers=4, collate_fn=fetch, multiprocessing_context="fork"))
    return multiprocessing.get_context("fork").Pool(4).imap(fetch, range(10**4))


def step(depth):
    """A step in a trainer is some 30 calls deep."""
    if depth > 0:
        return step(depth - 1)
    time.sleep({"work": 0.2, "wait": 0.1, "hang": 3600}[sys.argv[1]])


def train():
    data = batches()
    with open(os.environ["SMI_RIG_SCENARIO"], "a") as scenario:
        scenario.write(f"proc pid={os.getpid()} gpu={os.environ['RANK']} mem=30000\n")
    for _ in data:
        step(30)


def launch():
    ranks = [subprocess.Popen([sys.executable, *sys.argv], env={**os.environ, "RANK": str(rank)}, start_new_session=True)
             for rank in range(8)]
    signal.signal(signal.SIGTERM, lambda *_: [os.killpg(rank.pid, signal.SIGKILL) for rank in ranks])
    for rank in ranks:
        rank.wait()


train() if "RANK" in os.environ else launch()
