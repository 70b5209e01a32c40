"""Parks threads at awkward places, and prints where Python itself says that they are."""
import asyncio, json, sys, threading, time, traceback

forever = threading.Lock()
forever.acquire()


def park():
    forever.acquire()


def numbers():
    yield from (park() for _ in range(1))


async def inner():
    await asyncio.sleep(0)
    park()


async def outer():
    await inner()


def größe():
    数据()


def 数据():
    exec(compile("def f():\n    park()\nf()", "/tmp/🐍 \x1b[2J.py", "exec"), {"park": park})


class Model:
    def __init__(self, wait):
        if wait:
            self()

    def __call__(self):
        try:
            raise ValueError
        except ValueError:
            sorted(
                [1],
                key=lambda _: park(),
            )


def warm():
    """Runs often enough to be specialised, which adds a frame that Python hides."""
    for i in range(5000):
        Model(i == 4999)


def deep(n):
    return deep(n - 1) if n else park()


def far():
    """Lines that jump further, forth and back, than one entry of a line table can."""
    exec(compile("x = 0\n" * 300 + "print(\n" + "\n" * 400 + "[park()\n" + "\n" * 200 + "for _ in [1]])", "far.py", "exec"))


def report(threads):
    while True:
        frames = sys._current_frames()
        if all(frames[t.ident].f_code is park.__code__ and frames[t.ident].f_lineno > park.__code__.co_firstlineno for t in threads):
            break
        time.sleep(0.01)
    stack = lambda t: [dict(file=f.filename, line=f.lineno, function=f.name) for f in traceback.extract_stack(frames[t.ident])[::-1]]
    seen = [dict(ID=t.native_id, Stack=stack(t)) for t in threads]
    print(json.dumps(dict(Minor=sys.version_info.minor, Threads=seen)), flush=True)


targets = [lambda: list(numbers()), lambda: asyncio.run(outer()), größe, warm, lambda: deep(500), far]
threads = [threading.Thread(target=target) for target in targets]
for thread in threads:
    thread.start()
threading.Thread(target=report, args=([threading.main_thread()] + threads,)).start()
Model(True)
