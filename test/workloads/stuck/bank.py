"""Two threads take two locks in opposite orders. With an argument, a third one computes."""

import sys
import threading

accounts, ledger = threading.Lock(), threading.Lock()
both_hold_one = threading.Barrier(2)


def take_both(first, second):
    with first:
        both_hold_one.wait()
        second.acquire()


def transfer():
    take_both(accounts, ledger)


def audit():
    take_both(ledger, accounts)


def compute():
    while True:
        pass


for work in (transfer, audit, compute)[:len(sys.argv) + 1]:
    threading.Thread(target=work, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
