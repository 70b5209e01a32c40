"""ddp.py FAULT AFTER [TIMEOUT]: ranks over gloo, of which rank 1 has a fault after so many seconds.

Start it with torchrun, or give it --spawn. Without a fault it ends --more seconds later.
$CARDS lists the card of each rank, where that is not the card of its number.
"""
import argparse
import datetime
import os
import signal
import socket
import threading
import time

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, Dataset

from simgpu import Card, mark


def save_checkpoint():
    lock = threading.Lock()
    lock.acquire()
    lock.acquire()


def fetch_shard():
    ours, silent = socket.socketpair()
    return ours.makefile("rb").read(1)


class Shards(Dataset):
    def __init__(self, stalls_at):
        self.stalls_at = stalls_at

    def __len__(self):
        return 10**6

    def __getitem__(self, i):
        if self.stalls_at and i > 2 and time.time() > self.stalls_at:
            mark("fault")
            fetch_shard()
        return 0


def strike(fault, card):
    if fault in ("none", "slow", "loader"):
        return
    mark("fault")
    if fault == "deadlock":
        save_checkpoint()
    if fault == "socket":
        fetch_shard()
    if fault == "mismatch":  # all wait, in different collectives
        with card.collective():
            dist.recv(torch.zeros(1), 0)
    if fault in ("raise", "loop"):
        card.alloc(21000)
        time.sleep(0.05)
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)


def step(card, is_last):
    grad = torch.zeros(1000)
    grad[0] = is_last
    with card.collective():
        dist.all_reduce(grad)
    return bool(grad[0])


def train(rank, args):
    env = os.environ
    attempt = env.get("TORCHELASTIC_RESTART_COUNT", "0")
    if args.spawn:
        store = dist.FileStore(f"{env['SIM']}/store.{os.getppid()}")
    else:  # each attempt has keys of its own, or gloo dials the dead attempt's ports
        store = dist.PrefixStore(attempt, dist.TCPStore(env["MASTER_ADDR"], int(env["MASTER_PORT"])))
    dist.init_process_group("gloo", store=store, rank=rank, world_size=args.spawn or int(env["WORLD_SIZE"]),
                            timeout=datetime.timedelta(seconds=args.timeout))
    card = Card(int(env["CARDS"].split(",")[rank]) if "CARDS" in env else rank)
    fault = args.fault if rank == 1 and (attempt == "0" or args.fault == "loop") else "none"
    due = time.time() + args.after
    shards = Shards(due if fault == "loader" else None)
    for n, _ in enumerate(DataLoader(shards, num_workers=1, multiprocessing_context="fork")):
        card.step(0.2)
        if fault == "slow":
            time.sleep(0.3)
        if n > 0 and time.time() > due:
            strike(fault, card)
        if step(card, rank == 0 and time.time() > due + args.more):
            break
        if n == 0:
            mark("ready")
    dist.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("fault", choices="none deadlock socket loader mismatch raise loop kill slow".split())
    parser.add_argument("after", type=float)
    parser.add_argument("timeout", type=int, nargs="?", default=1800, help="of a collective, in seconds")
    parser.add_argument("--more", type=float, default=10)
    parser.add_argument("--spawn", type=int, help="start this many ranks with torch.multiprocessing")
    args = parser.parse_args()
    if args.spawn:
        torch.multiprocessing.spawn(train, (args,), args.spawn)
    else:
        train(int(os.environ["RANK"]), args)
