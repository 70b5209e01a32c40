"""One card, a real DataLoader, and a choice of ways to be slow. Times are milliseconds a batch."""
import argparse
import os
import signal
import time

import torch
from torch.utils.data import DataLoader, Dataset

from simgpu import Card, mark

BATCH = 4


def burn(ms):
    end = time.thread_time() + ms / 1000
    while time.thread_time() < end:
        sum(range(200))


def decode_jpeg(ms):
    burn(ms)


def augment(ms):
    burn(ms)


def compute_metrics(ms):
    burn(ms)


def fetch_from_s3(ms):
    time.sleep(ms / 1000)


def read_from_disk(path):
    """Real reads, which miss the page cache."""
    fd = os.open(path, os.O_RDONLY)
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_RANDOM)
    for _ in range(150):
        at = int.from_bytes(os.urandom(2), "big") * 4096
        os.posix_fadvise(fd, at, 4096, os.POSIX_FADV_DONTNEED)
        os.pread(fd, 4096, at)
    os.close(fd)


class Images(Dataset):
    def __init__(self, args):
        self.args = args

    def __len__(self):
        return self.args.epoch * BATCH

    def __getitem__(self, i):
        args = self.args
        if args.net:
            fetch_from_s3(args.net / BATCH)
        if args.stuck and i > 40:
            fetch_from_s3(1e6)
        if args.disk:
            read_from_disk(args.disk)
        decode_jpeg(args.cpu / BATCH * 0.15)
        augment(args.cpu / BATCH * 0.85)
        if args.images:
            return (torch.rand(3, 224, 224) - 0.45) / 0.22, i % 10  # Normalize, at ImageNet's size
        return torch.rand(3, 32, 32), i % 10


def parse_args():
    parser = argparse.ArgumentParser()
    for name, default, meaning in [
        ("workers", 0, "of the loader"),
        ("val", 0, "workers of a second loader, which stays idle"),
        ("cpu", 0, "time that loading computes"),
        ("net", 0, "time that loading waits"),
        ("main", 0, "time that the main thread computes"),
        ("matmul", 0, "products that the main thread computes with OpenMP"),
        ("step", 40, "time on the card"),
        ("ckpt", 0, "pause after an epoch"),
        ("epoch", 100000, "batches in an epoch"),
        ("steps", 10**9, "when to end"),
        ("seconds", 10**6, "when to end"),
        ("mem", 18000, "MiB on the card"),
        ("leak", 0, "MiB more with each batch"),
    ]:
        parser.add_argument("--" + name, type=int, default=default, help=meaning)
    for name, meaning in [
        ("spin", "spin while the card works, as CUDA does"),
        ("persistent", "keep the workers between epochs"),
        ("shm", "share tensors through files"),
        ("stuck", "the loader stalls after ten batches"),
        ("images", "large samples and no model on the CPU, like a real CUDA job"),
    ]:
        parser.add_argument("--" + name, action="store_true", help=meaning)
    parser.add_argument("--ctx", choices=["fork", "forkserver", "spawn"], help="how workers start")
    parser.add_argument("--disk", help="a file of 256 MiB to read from")
    parser.add_argument("--die", choices=["oom", "kill", "segv"], help="how to end")
    return parser.parse_args()


def main(args):
    def loader(workers):
        return DataLoader(Images(args), BATCH, num_workers=workers, persistent_workers=args.persistent, multiprocessing_context=args.ctx)

    def is_over():
        return n >= args.steps or time.time() - start > args.seconds

    if args.shm:
        torch.multiprocessing.set_sharing_strategy("file_system")
    card = Card(mem=args.mem)
    data, model = loader(args.workers), torch.nn.Linear(3072, 10)
    if args.val:
        val = loader(args.val)
        next(iter(val))
    n, start = 0, time.time()
    while not is_over():
        for x, y in data:
            if not args.images:
                torch.nn.functional.cross_entropy(model(x.flatten(1)), y).backward()
            card.step(args.step / 1000, args.spin)
            compute_metrics(args.main)
            for _ in range(args.matmul):
                torch.rand(600, 600) @ torch.rand(600, 600)
            card.alloc(args.leak)
            n += 1
            if n == 2:
                mark("ready")
            if is_over():
                break
        time.sleep(args.ckpt / 1000)
    print(f"{n} steps, {n / (time.time() - start):.1f} it/s", flush=True)
    if args.die == "oom":
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 39.39 GiB")
    if args.die:
        os.kill(os.getpid(), signal.SIGKILL if args.die == "kill" else signal.SIGSEGV)


if __name__ == "__main__":
    main(parse_args())
