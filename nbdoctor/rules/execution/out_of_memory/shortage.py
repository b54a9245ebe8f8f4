"""The numbers of an out-of-memory error."""

from __future__ import annotations

from dataclasses import dataclass

from nbdoctor.evidence import Evidence
from nbdoctor.symptoms.devices import byte_count
from nbdoctor.words import size

LARGEST_CONTEXT = 700 * 2**20  # CUDA's own memory in one process; about 610 MiB on an H100
RELEASE_TRACEBACK = "%nbdoctor free traceback"


@dataclass(frozen=True)
class Shortage:
    """In bytes, at the moment of failure. A total of 0 means that they are unknown."""

    device: str = "cuda:0"
    request: int = 0
    total: int = 0
    free: int = 0
    allocated: int = 0
    cached: int = 0
    foreign: int = 0

    @classmethod
    def of(cls, evidence: Evidence) -> Shortage:
        error, figures = evidence.symptom("out-of-memory"), evidence.symptom("memory-figures")
        request = byte_count(error["request"]) or 0 if error else 0
        if figures:
            total, free, allocated, cached, reserved, process = (
                byte_count(figures[name]) or 0
                for name in ("total", "free", "allocated", "cached", "reserved", "process")
            )
            device, cached = f"cuda:{figures['index']}", cached or max(reserved - allocated, 0)
            if (
                allowed := byte_count(figures["allowed"])
            ) and allowed - allocated - cached < free:  # a memory fraction is set
                return cls(device, request, allowed, max(allowed - allocated - cached, 0), allocated, cached)
        elif (gpus := evidence.machine.visible) and gpus[0].total and gpus[0].used is not None and not evidence.command:
            device, total, free, process = "cuda:0", gpus[0].total, gpus[0].total - gpus[0].used, 0
            allocated = evidence.census.allocated.get(device, 0)
            cached = evidence.census.reserved.get(device, 0) - allocated
        else:
            return cls(request=request)
        # In a container torch cannot tell its own process from the others.
        own = process or allocated + cached + LARGEST_CONTEXT * bool(allocated + cached)
        return cls(device, request, total, free, allocated, cached, max(total - free - own, 0))

    @property
    def missing(self) -> int:
        return max(self.request - self.free, 1)

    @property
    def facts(self) -> tuple[str, ...]:
        asked = f"{size(self.request)} was asked for, and " if self.request else ""
        return (f"{asked}{size(self.free)} of {size(self.total)} was free",) if self.total else ()
