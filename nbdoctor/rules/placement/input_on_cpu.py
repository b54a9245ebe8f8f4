"""The model is on the GPU, and something that is fed to it or to its loss is not.

It was never moved, was moved under a condition that is false, had the result of `.to()` discarded, or is the part of a
batch that was left behind.

**Fix:** move it, and everything else that would fail next, for every batch.
"""

from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.report import Finding
from nbdoctor.rules.culprits import find_clash, ungrounded, where_they_are
from nbdoctor.rules.placement import mismatch

EXPLANATION = "A model and its inputs must be on the same device."
FIX = "Move the inputs to the model's device"


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    if mismatch(evidence) != "input-on-cpu" or not (symptom := evidence.symptom("mixed")):
        return
    if clash := find_clash(evidence, "device"):
        yield clash.finding(evidence, where_they_are(clash.first), EXPLANATION, FIX)
    else:
        step = "Write `x = x.to(device)` for each tensor of each batch. `.to()` returns a copy, so keep its result."
        yield ungrounded(evidence, symptom, "An input is on the CPU, but the model is not", EXPLANATION, FIX, step)
