"""An exception or text, as `Symptom`s. The only package that knows how libraries word their errors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Symptom:
    """What a message says, apart from how it says it. `wordings.py` lists the kinds and their details."""

    kind: str
    quote: str
    details: Mapping[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> str:
        return self.details.get(name, "")
