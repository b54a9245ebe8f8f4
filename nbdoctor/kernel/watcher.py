"""The hooks around each cell. They only decide whether anything deserves a look; `rounds` does the looking."""

from __future__ import annotations

import gc
import os
import sys
from time import monotonic, process_time
from typing import TYPE_CHECKING, Any

from nbdoctor.kernel.taps import Tap, watch_commands

if TYPE_CHECKING:
    from nbdoctor.kernel.extension import NBDoctor
    from nbdoctor.kernel.rounds import Rounds

LAUNCHERS = ("subprocess", "os.system", "Popen", "%%bash", "%%sh", "%%script")


def allocator_settings() -> tuple[str | None, ...]:
    return os.environ.get("PYTORCH_CUDA_ALLOC_CONF"), os.environ.get("PYTORCH_ALLOC_CONF")


class Run:
    """One cell, while it runs."""

    def __init__(self, info: Any) -> None:
        self.info = info
        self.text: str = info.raw_cell
        self.launches = any(map(self.text.__contains__, LAUNCHERS))
        self.installs = "install" in self.text and any(map(self.text.__contains__, ("pip", "conda", "mamba", "uv")))
        self.runs_nbdoctor = "nbdoctor run" in self.text
        self.inner_failed = False  # the error belongs to a cell that ran inside this one
        self.last_error = id(getattr(sys, "last_value", None))  # an id, so as to keep nothing alive
        self.commands: list[tuple[str, str, str, int]] = []
        self.tap = Tap(everything=self.launches)
        self.printed = ""
        self.started, self.cpu_started = monotonic(), process_time()
        self.cpu_seconds = 0.0


class Watcher:
    def __init__(self, shell: Any, settings: NBDoctor) -> None:
        self.shell, self.settings = shell, settings
        self.runs: list[Run] = []  # `%%capture` runs a cell inside a cell
        self.has_seen_torch = False
        self.allocator: tuple[str | None, ...] = (None, None)
        self.is_following_up = False  # a card waits to be shown, or to be resolved
        self._rounds: Rounds | None = None

    @property
    def rounds(self) -> Rounds:
        if self._rounds is None:
            from nbdoctor.kernel.rounds import Rounds

            self._rounds = Rounds(self)
        return self._rounds

    def start(self) -> None:
        self.shell.events.register("pre_run_cell", self.before)
        self.shell.events.register("post_run_cell", self.after)
        self.commands = watch_commands(self.shell, self._ran_command)

    def stop(self) -> None:
        self.shell.events.unregister("pre_run_cell", self.before)
        self.shell.events.unregister("post_run_cell", self.after)
        self.commands.undo()
        while self.runs:
            self.runs.pop().tap.close()

    def _ran_command(self, typed: str, expanded: str, output: str, status: int) -> None:
        if self.runs and (status or "Traceback" in output):
            self.runs[-1].commands[7:] = [(typed, expanded, output, status)]

    def before(self, info: Any) -> None:
        try:
            run = Run(info)
            self.runs.append(run)
            may_abort = (
                "torch" in run.text
                and "torch" not in sys.modules
                and ("ALLOC_CONF" in run.text or any(allocator_settings()))
            )
            if run.installs or run.runs_nbdoctor or may_abort:
                self.rounds.before(run, may_abort)
        except Exception as error:
            self._own_failure(error)

    def after(self, result: Any) -> None:
        # A blank cell has no `before`, nor has the cell that loads the extension.
        if not any(result is None or run.info is result.info for run in self.runs):
            return
        try:
            while True:
                run = self.runs.pop()
                run.printed = run.tap.close() if not run.launches else self.rounds.drain(run.tap)
                if result is None or run.info is result.info:
                    break
            error = result and result.error_in_exec
            if error is None and id(last := getattr(sys, "last_value", None)) != run.last_error:
                error = last  # `%run` and others show an error themselves
            if error is not None and self.runs:
                self.runs[-1].inner_failed = True
            if monotonic() - run.started >= self.settings.idle_seconds:
                run.cpu_seconds = min(process_time() - run.cpu_started, monotonic() - run.started)
            has_news = (not self.has_seen_torch and "torch" in sys.modules) or allocator_settings() != self.allocator
            is_notable = (
                run.commands
                or run.printed
                or run.installs
                or run.runs_nbdoctor
                or run.cpu_seconds
                or "CUDA_VISIBLE" in run.text
            )
            if error is not None or has_news or is_notable or self.is_following_up:
                self._look(run, error)
        except KeyboardInterrupt:  # the cell has finished; only the diagnosis is cut short
            return
        except Exception as error:
            self._own_failure(error)

    def _look(self, run: Run, error: BaseException | None) -> None:
        was_collecting = gc.isenabled()
        gc.disable()  # one collection of a heap with torch in it takes longer than the whole diagnosis
        try:
            self.rounds.after(run, error)
        finally:
            if was_collecting:
                gc.enable()

    def _own_failure(self, error: Exception) -> None:
        from nbdoctor.faults import describe

        print(describe("hook", error), file=sys.stderr)
