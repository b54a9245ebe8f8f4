"""The subcommands of `%nbdoctor`."""

from __future__ import annotations

import shlex
import sys
from dataclasses import replace
from pathlib import Path

from IPython.core.error import UsageError

from nbdoctor import examine, faults
from nbdoctor.files import BadInput
from nbdoctor.kernel.rounds import Rounds
from nbdoctor.kernel.session import colab_notebook, notebook_path
from nbdoctor.kernel.watcher import Watcher
from nbdoctor.report import Report
from nbdoctor.words import clip, plural

USAGE = "Use `%nbdoctor`, or add one of: --deep, why, fix [N], memory, free NAME..., report, lint [PATH...]."


def dispatch(watcher: Watcher, line: str, cell: str | None) -> None:
    try:
        words = [word.strip("\"'") for word in shlex.split(line, comments=True, posix=False)]
    except ValueError as error:
        raise UsageError(f"{error}. {USAGE}") from None
    try:
        _run(watcher.rounds, words, cell)
    except BadInput as error:
        raise UsageError(str(error)) from None
    except UsageError:
        raise
    except Exception as error:
        print(faults.describe("command", error), file=sys.stderr)


def _run(rounds: Rounds, words: list[str], cell: str | None) -> None:
    cards, shell = rounds.cards, rounds.shell
    match words:
        case [] | ["--here"] if cell is not None:
            cards.show(examine.text([cell], here=bool(words)))
        case [] | ["check"] | ["--deep"] | ["check", "--deep"]:
            cards.show(
                _check_up(rounds, "--deep" in words, may_wait=True), lambda: _check_up(rounds, "--deep" in words)
            )
        case ["why"]:
            cards.show(_last_failure(rounds) or Report(verdict="Nothing has failed yet."))
        case ["fix"] | ["fix", _]:
            shell.set_next_input(_fix_cell(cards.latest or _last_failure(rounds), words[1] if words[1:] else "1"))
        case ["memory"]:

            def census() -> Report:
                return examine.memory(rounds.session(), getattr(sys, "last_value", None))

            cards.show(census(), census)
        case ["free", *targets] if targets:
            from nbdoctor.kernel.freeing import free

            print(free(shell, targets))
        case ["report"]:
            from nbdoctor.render import markdown

            print(markdown.render(_check_up(rounds), _last_failure(rounds), rounds.last_message))
        case ["lint", *paths]:
            for report in _lint(rounds, paths):
                cards.show(report)
        case _:
            raise UsageError(f"`{clip(' '.join(words), 40)}` is not an nbdoctor command. {USAGE}")


def _check_up(rounds: Rounds, deep: bool = False, may_wait: bool = False) -> Report:
    return examine.machine(rounds.session(may_wait=may_wait), deep, muted=rounds.watcher.settings.mute)


def _last_failure(rounds: Rounds) -> Report | None:
    """It may date from before the extension was loaded."""
    if rounds.last_failure is None and (error := getattr(sys, "last_value", None)) is not None:
        history = rounds.shell.history_manager.input_hist_raw
        earlier = (cell for cell in reversed(history) if "nbdoctor" not in cell)
        rounds.last_failure = examine.exception(error, rounds.session(next(earlier, "")))
    return rounds.last_failure


def _fix_cell(report: Report | None, number: str) -> str:
    fixes = report.runnable if report else []
    if not fixes:
        raise UsageError("There is no fix cell to insert. `%nbdoctor why` shows the last failure.")
    if not (number.isdecimal() and 1 <= int(number) <= len(fixes)):
        raise UsageError(f"The last card has {plural(len(fixes), 'fix cell')}: give a number from 1 to {len(fixes)}.")
    return fixes[int(number) - 1].code or ""


def _lint(rounds: Rounds, paths: list[str]) -> list[Report]:
    from nbdoctor import lint

    if not paths and (notebook := colab_notebook(rounds.shell)):
        return [lint.lint_notebook(notebook)]
    if not paths and Path(own := notebook_path(rounds.shell)).is_file():
        report = lint.lint_file(Path(own))
        return [replace(report, notes=(*report.notes, "This is the notebook as it was last saved."))]
    if not paths:
        cells = [{"cell_type": "code", "source": text} for text in rounds.shell.history_manager.input_hist_raw[1:]]
        return [
            replace(
                lint.lint_notebook({"cells": cells}),
                notes=("No notebook file was found, so these are the cells run so far.",),
            )
        ]
    return [lint.lint_file(path) for path in lint.notebooks_in(paths)]
