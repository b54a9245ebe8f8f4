"""Finds symptoms in text of any length, in linear time and bounded memory."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from nbdoctor import redact
from nbdoctor.symptoms import Symptom
from nbdoctor.symptoms.cleaning import IGNORED, clean, letters, squash, unsquash
from nbdoctor.symptoms.devices import interpret_mismatch
from nbdoctor.symptoms.wordings import CAPTURES, CONTEXT, WORDINGS
from nbdoctor.words import clip

PIECE = 1 << 18
OVERLAP = 4096  # longer than any wording
EXCEPTION_LINE = re.compile(r"(?:Error|Exception)(?::| {5,}Traceback)|command not found")
# Advice that names an error is not that error.
HYPOTHETICAL = re.compile(
    r"(?:ifyou(?:encounter|see|get|hit|runinto|face)|incaseof|toavoid|toprevent|mayleadto|cancause)(?:an?|the)?(?:error:?)?$"
)
# Start-up notices. TensorFlow's hold the words of real errors, so they are set aside before those are looked for.
NOTICES = ("fell-back", "unavailable", "library-notice")
NOTICE_LINE = re.compile(r"(?:failed call to cuInit|Could not load dynamic library|dlerror:)[^\n]{0,200}")


@dataclass(frozen=True)
class Wording:
    kind: str
    source: str
    anchors: tuple[bytes, ...]

    def search(self, text: str, squashed: str) -> tuple[int, Symptom] | None:
        pattern, _, implied = self.source.partition(" => ")
        matches = _compile(pattern).finditer(squashed)
        if not (
            match := next(
                (m for m in matches if not HYPOTHETICAL.search(squashed, max(m.start() - 40, 0), m.start())), None
            )
        ):
            return None
        spans = {name: match.span(name) for name, value in match.groupdict().items() if value}
        details = {name: "".join(unsquash(text, *span).split()).strip(IGNORED) for name, span in spans.items()}
        details |= dict(pair.split("=") for pair in implied.split())
        quote = clip(redact.secrets(unsquash(text, max(match.start(), match.end() - 200), match.end())), 240)
        return match.start(), Symptom(self.kind, quote, details)


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    pattern = re.sub(r"\{(\w+):(\w+)\}", lambda m: f"(?P<{m[1]}>{CAPTURES[m[2]]})", re.sub("[ ']", "", pattern))
    return re.compile(pattern.replace("~", ".{0,400}?"), re.IGNORECASE | re.ASCII)


def _anchors(pattern: str) -> tuple[bytes, ...]:
    """The letters of the runs of plain text that every match holds, longest first."""
    plain = re.sub(r"\\[dwS]|\[[^]]*\]|\{[^}]*\}|~", "\0", re.sub(r"\\[^dwS]", ",", pattern.partition(" => ")[0]))
    while "(" in plain:
        plain = re.sub(r"\([^()]*\)", "\0", plain)
    return tuple(sorted(filter(None, map(letters, re.split(r"\0|.\?", plain))), key=len, reverse=True))


@cache
def wordings() -> tuple[Wording, ...]:
    return tuple(Wording(kind, source, _anchors(source)) for kind, sources in WORDINGS.items() for source in sources)


def pieces(texts: Iterable[str]) -> Iterator[str]:
    """Cleaned pieces of bounded size, which overlap so that no message is lost at a seam."""
    tail = ""
    for text in texts:
        for start in range(0, len(text), PIECE):
            piece = tail + text[start : start + PIECE]
            tail = piece[-OVERLAP:]
            yield clean(piece)


class Reader:
    """Takes cleaned pieces, and keeps the first match of each wording."""

    def __init__(self) -> None:
        self.waiting = list(wordings())
        self.found: list[Symptom] = []
        self.saw_exception = False

    def feed(self, text: str) -> None:
        self.saw_exception = self.saw_exception or bool(
            ("Error" in text or "not found" in text) and EXCEPTION_LINE.search(text)
        )
        haystack = letters(text)
        candidates = [wording for wording in self.waiting if all(map(haystack.__contains__, wording.anchors))]
        if not candidates:
            return
        errors = NOTICE_LINE.sub("", text) if "cuInit" in text or "dlerror" in text else text
        forms = {True: (text, squash(text)), False: (errors, squash(errors))}
        for wording in candidates:
            if match := wording.search(*forms[wording.kind in NOTICES]):
                self.waiting.remove(wording)
                self.found.append(match[1])

    def symptoms(self) -> tuple[Symptom, ...]:
        """One symptom of each kind, with the details of all its wordings; the first listed wording is quoted."""
        merged: dict[str, Symptom] = {}
        found = list(filter(None, map(interpret_mismatch, self.found)))
        has_strong = any(not symptom["weak"] and symptom.kind not in (*CONTEXT, *NOTICES) for symptom in found)
        for symptom in found:
            if has_strong and symptom["weak"]:
                continue
            first = merged.setdefault(symptom.kind, symptom)
            if symptom.kind != "mixed" or not first.details:
                merged[symptom.kind] = replace(first, details={**symptom.details, **first.details})
        if self.saw_exception:
            merged.pop("fell-back", None)
            merged.pop("unavailable", None)
        if (notice := merged.pop("library-notice", None)) and "gpu-found" in merged:
            merged.setdefault("library", replace(notice, kind="library"))
        return tuple(merged.values()) if merged.keys() - CONTEXT else ()


def read_text(text: str) -> tuple[Symptom, ...]:
    reader = Reader()
    for piece in pieces([text]):
        reader.feed(piece)
    return reader.symptoms()
