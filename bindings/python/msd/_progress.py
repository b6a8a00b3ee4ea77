"""The line that says what a long call is doing."""

import sys
import time

QUIET = 2.0  # seconds, before which nobody wonders


class Progress:
    def __init__(self, wanted: bool) -> None:
        self.wanted, self.began, self.shown = wanted, time.monotonic(), ""

    def show(self, stage: str) -> None:
        seconds = time.monotonic() - self.began
        line = f"msd: {seconds:.0f} s, {stage}"
        if self.wanted and seconds > QUIET and line != self.shown:
            print("\r" + line.ljust(len(self.shown)), end="", file=sys.stderr, flush=True)
            self.shown = line

    def close(self) -> None:
        if self.shown:
            print("\r" + " " * len(self.shown), end="\r", file=sys.stderr, flush=True)
