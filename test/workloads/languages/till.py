"""A workload that says itself what it ran when. till.rb and till.php are the same.

It takes orders, "NAME SECONDS", from its arguments or else from its input, and prints "ready"
before each line of that. For each short stretch of work it appends "TID START END CALLS" to the
file `spans`. CALLS are the innermost functions of that stretch, outermost first."""

import os
import sys
import time
from _thread import get_native_id
from time import monotonic_ns as now

TURNS = int(os.environ.get("TURNS", 1500))
DEPTH = 250
spans = []


def spin(calls):
    start = now()
    for _ in range(TURNS):
        pass
    spans.append((get_native_id(), start, now(), calls + ";spin"))


class Till:
    def scan(self):
        spin("checkout;scan")

    def price(self):
        spin("checkout;price")

    def pack(self):
        spin("checkout;pack")


def checkout(state=[1]):
    """Five, three and two of ten calls, in an order that no timer can fall in step with."""
    state[0] = state[0] * 48271 % 2147483647
    if state[0] % 10 < 5:
        Till().scan()
    elif state[0] % 10 < 8:
        Till().price()
    else:
        Till().pack()


def größe():
    价格()


def 价格():
    spin("größe;价格")


def descend(depth=DEPTH):
    if depth > 1:
        descend(depth - 1)
    else:
        for _ in range(20):
            spin(";".join(["descend"] * DEPTH))


def produce():
    for _ in range(10):
        yield spin("consume;produce")


def consume():
    for _ in produce():
        pass


async def serve(pause):
    for _ in range(50):
        spin("serve")
        await pause(0)


def take_turns():
    import asyncio

    async def both():
        await asyncio.gather(serve(asyncio.sleep), serve(asyncio.sleep))

    asyncio.run(both())


def called_back():
    bridge.right()
    spin("call_relay;called_back")


def call_left():
    bridge.left()


def call_relay():
    bridge.relay(called_back)


def cross():
    call_left()
    call_relay()


def cross_deeply(depth=DEPTH):
    if depth > 1:
        cross_deeply(depth - 1)
    else:
        for _ in range(20):
            cross()


def make(count=[0]):
    count[0] += 1
    name = f"made_{count[0]}"
    scope = {"spin": spin}
    source = "\n" * (count[0] % 7) + f"def {name}():\n    spin('make;{name}')"
    exec(compile(source, f"{name}.py", "exec"), scope)
    scope.pop(name)()


def collect():
    import gc
    gc.collect()


def doze():
    time.sleep(0.05)


def repeat(work, seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        for _ in range(10):
            work()


def save():
    with open("spans", "a", encoding="utf-8") as out:
        out.writelines("%d %d %d %s\n" % span for span in spans)
    spans.clear()


def in_threads(seconds):
    """Two at a time, which live for 200 ms."""
    import threading
    for _ in range(round(seconds / 0.2)):
        threads = [threading.Thread(target=repeat, args=(checkout, 0.1)) for _ in range(2)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


def in_children(seconds):
    for _ in range(round(seconds / 0.2)):
        if os.fork() == 0:
            repeat(checkout, 0.2)
            save()
            os._exit(0)
        os.wait()


def obey(name, seconds):
    if name in ("in_threads", "in_children"):
        globals()[name](float(seconds))
    elif name == "doze":
        for _ in range(round(float(seconds) / 0.05)):
            doze()
    else:
        repeat(globals()[name], float(seconds))
    save()


def wait_for_order():
    print("ready", flush=True)
    return sys.stdin.readline().split()


if os.path.exists("bridge.so"):
    sys.path.append(os.getcwd())
    import bridge
if sys.argv[1:]:
    obey(*sys.argv[1:])
else:
    for order in iter(wait_for_order, []):
        obey(*order)
