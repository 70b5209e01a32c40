"""A dataset with two costly lines. Each worker times them itself, and leaves the shares in $SIM/timers.PID."""
import json
import os
import random
from time import perf_counter

import torch
from torch.utils.data import Dataset

PIXELS = random.Random(0).choices(range(10**6), k=40000)
spent = {"decode": 0, "augment": 0}
began = None


def timed(transform):
    def run(image):
        global began
        start = perf_counter()
        began = began or start
        image = transform(image)
        spent[transform.__name__] += perf_counter() - start
        return image
    return run


def report():
    path = f"{os.environ['SIM']}/timers.{os.getpid()}"
    with open(f"{os.environ['SIM']}/next.{os.getpid()}", "w") as file:
        json.dump({name: 100 * seconds / (perf_counter() - began) for name, seconds in spent.items()}, file)
    os.rename(file.name, path)


@timed
def decode(file):
    return len(sorted(PIXELS[:10000])) + file


# This stands for a transform that is written in C, as most are, and so has no Python frame of its own.
@timed
def augment(image):
    return len(sorted(PIXELS)) + image


class Images(Dataset):
    def __len__(self):
        return 10**6

    def __getitem__(self, i):
        image = augment(decode(i))
        if i % 64 == 0:
            report()
        return torch.tensor(image)
