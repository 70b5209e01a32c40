"""Spends its time in three ways, and prints the share of each so far for every line that it reads."""
import json, sys, threading, time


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


def answer():
    for _ in sys.stdin:
        print(json.dumps(spent), flush=True)


spent = {f.__name__: 0 for f in (short_calls, arithmetic, sleep)}
threading.Thread(target=answer).start()
while True:
    for f in short_calls, arithmetic, sleep:
        start = time.perf_counter()
        f()
        spent[f.__name__] += time.perf_counter() - start
