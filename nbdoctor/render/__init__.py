"""Shows a `Report` as an HTML card, as text or as Markdown. All text in a report is untrusted."""

import os
from dataclasses import replace
from typing import Any, TextIO

from nbdoctor.faults import contained
from nbdoctor.render import text
from nbdoctor.report import Report


def bundle(report: Report, resolved: bool = False) -> tuple[dict[str, str], dict[str, Any]]:
    """A card's data and metadata. If one renderer fails, the other still shows the findings."""
    notes, data = list(report.notes), {}
    with contained("HTML renderer", notes):
        from nbdoctor.render import html

        data["text/html"] = html.render(report, resolved)
    data["text/plain"] = for_terminal(replace(report, notes=tuple(notes)), resolved=resolved)
    return data, {"nbdoctor": report.to_dict() | {"resolved": resolved}}


def for_terminal(report: Report, stream: TextIO | None = None, resolved: bool = False, hint: str = "") -> str:
    colour = stream is not None and stream.isatty() and not os.environ.get("NO_COLOR")
    notes: list[str] = []
    with contained("text renderer", notes):
        return text.render(report, colour, resolved, hint)
    return "\n".join([*(ascii(f"{finding.id}: {finding.title}") for finding in report.findings), *notes])
