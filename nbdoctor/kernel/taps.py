"""Listens to output and to `!commands`, changing neither."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable
from threading import get_ident
from time import monotonic
from typing import Any

FLOOD = 20_000  # writes in a second
MOST_WRITES = 2000
LONGEST_WRITE = 20_000
LONGEST_OUTPUT = 200_000


class Override:
    """Sets an attribute on an instance until `undo`, which leaves alone whatever has replaced it since."""

    def __init__(self, owner: Any, name: str, value: object) -> None:
        self.own, self.name, self.value = vars(owner), name, value
        self.before = self.own.get(name)
        self.own[name] = value

    def undo(self) -> None:
        if self.own.get(self.name) is self.value:
            self.own[self.name] = self.before
            if self.before is None:
                del self.own[self.name]


class Tap:
    """Keeps the end of what is written to stderr by other threads, or with `everything`, to both streams by any.

    A kernel relays the output of native code and of child processes from a thread of its own.
    """

    def __init__(self, everything: bool) -> None:
        self.writes: deque[str] = deque(maxlen=MOST_WRITES)
        streams = (sys.stdout, sys.stderr) if everything else (sys.stderr,)
        ignored = 0 if everything else get_ident()
        self.overrides = [
            Override(s, "write", self._listener(s.write, ignored)) for s in streams if hasattr(s, "__dict__")
        ]

    def _listener(self, write: Callable[[str], int], ignored: int) -> Callable[[str], int]:
        keep, count, since = self.writes.append, 0, monotonic()

        def listen(text: str) -> int:
            nonlocal count, since
            written = write(text)
            if get_ident() != ignored:
                keep(text[-LONGEST_WRITE:])
            elif (count := count + 1) == FLOOD:
                if monotonic() - since < 1:  # a cell that does little but print should not pay for being listened to
                    self.close()
                count, since = 0, monotonic()
            return written

        return listen

    def close(self) -> str:
        for override in reversed(self.overrides):
            override.undo()
        return "".join(list(self.writes))[-LONGEST_OUTPUT:]


def watch_commands(shell: Any, report: Callable[[str, str, str, int], None]) -> Override:
    """Call `report(as typed, as run, output, status)` after each `!command`."""
    system = shell.system

    def watched_system(typed: str, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        expand, expanded = shell.var_expand, [typed]

        def expand_for_caller(text: str, depth: int = 0, **options: Any) -> str:
            expanded.append(expand(text, depth + 2, **options))  # this frame and the one around it
            return expanded[-1]

        tap, expansion = Tap(everything=True), Override(shell, "var_expand", expand_for_caller)
        try:
            result = system(typed, *args, **kwargs)
        finally:
            expansion.undo()
            output = tap.close()
        report(typed, expanded[-1], output, shell.user_ns.get("_exit_code", 0))
        return result

    return Override(shell, "system", watched_system)
