"""Spends its time in three ways."""
import time


def tiny(x):
    return x + 1


def squares():
    for i in range(3):
        yield tiny(i)


def short_calls():
    for _ in range(2000):
        sum(squares())


def arithmetic():
    x = 0
    for i in range(20000):
        x += i


def sleep():
    time.sleep(0.001)


while True:
    for f in short_calls, arithmetic, sleep:
        f()
