"""Looks at a cell that the watcher found notable, and remembers what later cells need to know."""

from __future__ import annotations

import os
import re
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from subprocess import CalledProcessError
from typing import TYPE_CHECKING

from nbdoctor import examine, handover
from nbdoctor.evidence import Past
from nbdoctor.kernel.cards import Cards
from nbdoctor.kernel.session import session_of
from nbdoctor.kernel.taps import Tap
from nbdoctor.kernel.watcher import Run, Watcher, allocator_settings
from nbdoctor.probes import host, software
from nbdoctor.probes.machine import ALLOCATOR_VARIABLES, MASK, Build
from nbdoctor.probes.notebook import requested_accelerator
from nbdoctor.report import Report
from nbdoctor.words import clip

if TYPE_CHECKING:
    from nbdoctor.source.shell import Command

STICKY = ("device-side-assert", "illegal-memory-access")
RELAY_SECONDS = 0.01  # for the kernel's thread to pass on a child's last words
Examination = Callable[[], Report | None]


class Rounds:
    def __init__(self, watcher: Watcher) -> None:
        self.watcher, self.shell = watcher, watcher.shell
        self.cards = Cards(watcher)
        self.past = Past()
        self.warned: set[str] = set()
        self.torch_on_disk: Build | None = None
        self.last_failure: Report | None = None
        self.last_message = ""
        self.mailbox: Path | None = None

    def session(self, cell: str = "", may_wait: bool = False) -> examine.Session:
        return session_of(self.shell, cell, self.past, may_wait)

    def drain(self, tap: Tap) -> str:
        time.sleep(RELAY_SECONDS)
        return tap.close()

    def before(self, run: Run, may_abort: bool) -> None:
        if run.runs_nbdoctor:
            self.mailbox = handover.offer()
        if run.installs:
            self.torch_on_disk = software.read_torch(software.library_folders())
        if may_abort:  # a bad allocator setting kills the kernel at `import torch`, and no hook runs after that
            from nbdoctor.source.settings import settings
            from nbdoctor.source.text import Source

            in_cell = {
                name: s.value
                for name in ALLOCATOR_VARIABLES
                for s in settings(Source(run.text), name)
                if s.value and s.how in ("python", "magic")
            }
            self._warn(examine.healthy_cell(self.session(run.text), ["allocator-config-invalid"], in_cell), run.text)

    def after(self, run: Run, error: BaseException | None) -> None:
        causes = self._warnings_to_look_for(run)
        is_new_error = error is not None and not run.inner_failed
        examination = self._examination(run, error if is_new_error else None)
        report = examination() if examination else None
        if is_new_error:
            cause = report.findings[0].id if report and report.findings else ""
            killed_context = cause in STICKY and not run.commands and not isinstance(error, CalledProcessError)
            self.past = replace(
                self.past, previous_failure=cause, context_is_dead=self.past.context_is_dead or killed_context
            )
        if report:
            self.last_failure = report
        if report and (report.findings or report.notes):
            self.cards.show(report, examination, run.text)
        elif causes is not None:
            self._warn(examine.healthy_cell(self.session(run.text), causes), run.text)
        self.cards.follow_up(run.text, succeeded=error is None and not examination)
        self.past = replace(self.past, cpu_seconds=0.0)

    def _examination(self, run: Run, error: BaseException | None) -> Examination | None:
        """How to examine the cell's failure, now and on Re-check. It holds no exception."""
        mailbox, self.mailbox = self.mailbox, None
        if mailbox and (handed := handover.take(mailbox)):
            return lambda: handed
        if not (error is not None or run.commands or "Traceback" in run.printed):
            return None
        from nbdoctor.symptoms.exceptions import message
        from nbdoctor.symptoms.reader import read_text

        failures = self._failed_commands(run, error)
        for command, output in failures:  # before the cell's own error, which may only follow from it
            if read_text(output):
                self.last_message = output
                return lambda: examine.output(output, self.session(run.text), command)
        if error is None or isinstance(error, CalledProcessError):
            return (lambda: Report(verdict="No device problem found.")) if failures else None
        self.last_message = message(error)
        return partial(self._examine_error, run.text, run.printed, id(error), [error])

    def _examine_error(self, cell: str, printed: str, ident: int, once: list[BaseException]) -> Report | None:
        error = once.pop() if once else getattr(sys, "last_value", None)
        if error is None or id(error) != ident:
            return None
        if type(error).__name__ == "FormattedTracebackError":  # Colab's stand-in for an ImportError
            error = ImportError(*error.args).with_traceback(sys.last_traceback)
        return examine.exception(error, self.session(cell), printed)

    def _failed_commands(self, run: Run, error: BaseException | None) -> list[tuple[Command | None, str]]:
        crashed = isinstance(error, CalledProcessError)
        if not (run.commands or crashed or "Traceback" in run.printed):
            return []
        from nbdoctor.source.shell import Command, launched_by, parse_command
        from nbdoctor.source.text import Source
        from nbdoctor.symptoms.exceptions import message
        from nbdoctor.symptoms.output import fatal_part

        found: list[tuple[Command | None, str]] = []
        for typed, expanded, output, status in run.commands:
            hidden = status == 0 and re.search(r"[|;]", expanded)
            found.append((parse_command(expanded, typed), fatal_part(output, None if hidden else status)))
        if error and crashed:
            found.append(
                (
                    launched_by(Source(run.text)) or Command(("?",)),
                    fatal_part(f"{run.printed}\n{message(error).partition(': ')[2]}", 1),
                )
            )
        elif not run.commands:
            child = launched_by(Source(run.text)) or Command(("?",) * (not run.launches))
            found.append((None if "Exception in thread" in run.printed else child, fatal_part(run.printed, None)))
        return [(command, output) for command, output in found if output and (command is None or command.words)]

    def _warnings_to_look_for(self, run: Run) -> list[str] | None:
        """The causes that this cell may have brought about: all of them if empty, and none if None."""
        watcher, causes = self.watcher, []
        everything = False
        if not watcher.has_seen_torch and "torch" in sys.modules:
            watcher.has_seen_torch = True
            session = self.session(run.text)
            on_menu_host = host.recognise(os.environ, "__vsc_ipynb_file__" in session.namespace).gpu_menu
            everything = on_menu_host or requested_accelerator(session.metadata()) == "GPU"
        if allocator_settings() != watcher.allocator:
            watcher.allocator = allocator_settings()
            causes.append("allocator-config-invalid")
        if MASK in run.text and "torch" in sys.modules:
            causes.append("restart-needed")
        if run.cpu_seconds >= watcher.settings.idle_seconds / 2 and run.cpu_seconds and "torch" in sys.modules:
            self.past = replace(self.past, cpu_seconds=run.cpu_seconds)
            causes.append("gpu-idle")
        if run.installs:
            if self.torch_on_disk and self.torch_on_disk != software.read_torch(software.library_folders()):
                self.past, everything = replace(self.past, torch_before_install=self.torch_on_disk), True
            bare = re.search(r"(?m)^\s*! *(pip[\d.]*|python[\d.]*(?= -m pip)).* install ", run.text)
            if bare and (program := shutil.which(bare[1])) and not software.installs_here(program):
                self.past = replace(self.past, foreign_installer=clip(program))
                causes.append("wrong-interpreter")
        return [] if everything else causes or None

    def _warn(self, report: Report, cell: str) -> None:
        """Each warning comes once, and a muted one never."""
        silent = {*self.watcher.settings.mute, *self.warned}
        fresh = tuple(finding for finding in report.findings if finding.id not in silent)
        self.warned |= {finding.id for finding in fresh}
        if fresh:
            self.cards.show(
                replace(report, findings=fresh), lambda: examine.healthy_cell(self.session(cell), [f.id for f in fresh])
            )
        elif report.notes:
            print(*report.notes, sep="\n", file=sys.stderr)
