"""The job of docs/slow-training.md: a loop whose card waits for data.py."""
import argparse
import os
import sys

from torch.utils.data import DataLoader

from data import Images

sys.path.append(os.path.dirname(os.path.dirname(os.path.realpath(__file__))))
from simgpu import Card

parser = argparse.ArgumentParser()
parser.add_argument("--workers", type=int, default=1)
args = parser.parse_args()

card = Card()
for step, batch in zip(range(200), DataLoader(Images(), batch_size=16, num_workers=args.workers)):
    card.step(0.025, spin=False)
