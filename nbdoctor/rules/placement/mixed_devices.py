"""An operation combines a CPU tensor with a GPU tensor.

Typically the CPU one is created in `forward`, is a tensor attribute that is not a buffer, belongs to a head attached
after the move, or is a loss's weight.

**Fix:** create it on the device, register it as a buffer, or move it.
"""

from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.report import Finding
from nbdoctor.rules.culprits import find_clash, ungrounded, where_they_are
from nbdoctor.rules.placement import mismatch

EXPLANATION = "All tensors of one operation must be on the same device."
FIX = "Put them on one device"


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    if mismatch(evidence) != "mixed-devices" or not (symptom := evidence.symptom("mixed")):
        return
    if clash := find_clash(evidence, "device"):
        yield clash.finding(evidence, where_they_are(clash.first), EXPLANATION, FIX)
    else:
        steps = (
            "Print `.device` for each tensor on the failed line.",
            "Create new tensors with `device=x.device`, and keep a module's own with `register_buffer`.",
        )
        yield ungrounded(
            evidence, symptom, "Tensors on different devices meet in one operation", EXPLANATION, FIX, *steps
        )
