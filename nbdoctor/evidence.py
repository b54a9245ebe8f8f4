"""Everything that rules may read.

Each part is gathered on first use, so no diagnosis waits for a fact it does not need.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeVar

from nbdoctor.faults import contained
from nbdoctor.probes.machine import Build, Machine
from nbdoctor.symptoms import Symptom

if TYPE_CHECKING:
    from nbdoctor.flow.interpreter import Goal, Interpreter
    from nbdoctor.live.holdings import Holding
    from nbdoctor.live.memory import Census
    from nbdoctor.live.values import Objects
    from nbdoctor.source.code import Code, Site
    from nbdoctor.source.shell import Command
    from nbdoctor.source.text import Source

T = TypeVar("T")
Occasion = Literal["failure", "text", "check-up", "watch"]  # `watch`: after a cell that succeeded
# Symptoms of CUDA not starting. The machine, not the wording, says why.
NO_CUDA = (
    "no-device", "no-driver", "no-cuda-build", "no-gpu", "fell-back", "unavailable", "container", "nvml-unknown",
    "old-driver", "insufficient-driver", "driver-mismatch", "forward-compatibility", "gpu-lost", "amp-on-cpu",
)  # fmt: skip


@dataclass(frozen=True)
class Past:
    """What only a kernel that watched the cells can know."""

    in_notebook: bool = False
    loaded_torch: str = ""  # the version in memory
    torch_before_install: Build | None = None
    foreign_installer: str = ""  # a `!pip` that belongs to another interpreter
    previous_failure: str | None = None  # the cause, if any, of the error whose traceback this one replaced
    context_is_dead: bool = False
    cpu_seconds: float = 0.0  # how long the last cell computed, if long


@dataclass
class Gatherers:
    machine: Callable[[], Machine] = Machine
    code: Callable[[], Code] | None = None
    objects: Callable[[], Objects] | None = None
    census: Callable[[], Census] | None = None
    holdings: Callable[[], tuple[Holding, ...]] = tuple
    requested: Callable[[], str] = str


@dataclass
class Evidence:
    occasion: Occasion
    symptoms: tuple[Symptom, ...] = ()
    gather: Gatherers = field(default_factory=Gatherers)
    command: Command | None = None  # the failure was in this child process
    past: Past = field(default_factory=Past)
    notes: list[str] = field(default_factory=list)
    remembered: dict[str, object] = field(default_factory=dict)

    def symptom(self, *kinds: str) -> Symptom | None:
        return next((symptom for kind in kinds for symptom in self.symptoms if symptom.kind == kind), None)

    @property
    def surveying(self) -> bool:
        """Nothing has failed; the machine is looked over."""
        return self.occasion in ("check-up", "watch")

    @property
    def doubts_machine(self) -> bool:
        """There is reason to look at the machine, and it can be looked at."""
        refused = self.symptom(*NO_CUDA) or any(symptom["start"] for symptom in self.symptoms)
        return bool(self.surveying or refused) and self.machine.live

    def _gathered(self, part: str, gather: Callable[[], T] | None, unknown: Callable[[], T]) -> T:
        with contained(f"look at the {part}", self.notes):
            return (gather or unknown)()
        return unknown()

    @cached_property
    def machine(self) -> Machine:
        return self._gathered("machine", self.gather.machine, Machine)

    @cached_property
    def requested(self) -> str:
        """The accelerator that the notebook's metadata asks for."""
        return self._gathered("notebook", self.gather.requested, str)

    @cached_property
    def holdings(self) -> tuple[Holding, ...]:
        return self._gathered("variables", self.gather.holdings, tuple)

    @cached_property
    def code(self) -> Code:
        from nbdoctor.source.code import Code

        return self._gathered("cells", self.gather.code, Code)

    @cached_property
    def objects(self) -> Objects:
        from nbdoctor.live.values import Objects

        objects = self._gathered("variables", self.gather.objects, Objects)
        self._note_partial(objects.partial)
        return objects

    @cached_property
    def census(self) -> Census:
        from nbdoctor.live.memory import Census

        census = self._gathered("memory", self.gather.census, Census)
        self._note_partial(census.partial)
        return census

    @cached_property
    def sites(self) -> list[Site]:
        """The user's own places on the failed stack, outermost first."""
        return self._gathered("code", self.gather.objects and (lambda: self.code.sites(self.objects.frames)), list)

    @property
    def script(self) -> Source | None:
        """The Python file that the failed command ran."""
        files = (word for word in self.command.words if word.endswith(".py")) if self.command else ()
        return next(map(self.code.source, files), None)

    def interpreter(self, goal: Goal) -> Interpreter:
        from nbdoctor.flow.interpreter import Interpreter

        return Interpreter(self.code, self.objects, self.sites, goal)

    def once(self, key: str, compute: Callable[[], T]) -> T:
        """A result that several rules share."""
        if key not in self.remembered:
            self.remembered[key] = compute()
        return self.remembered[key]  # type: ignore[return-value]

    def _note_partial(self, partial: bool) -> None:
        note = "There were too many objects to look at them all, so this rests on a part of them."
        if partial and note not in self.notes:
            self.notes.append(note)
