"""Spends 60, 30 and 10% of each 2.5 seconds in three functions, as split.c does, and never ends."""

import time


def burn(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for _ in range(50_000):
            pass


def sixty():
    burn(1.5)


def thirty():
    burn(0.75)


def ten():
    burn(0.25)


def main():
    while True:
        sixty()
        thirty()
        ten()


main()
