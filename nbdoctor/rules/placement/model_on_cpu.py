"""The data is on the GPU, and the model is not.

It was never moved, was rebuilt or loaded after the move, or keeps its layers in a plain list or dict, which `.to()`,
the optimizer and `state_dict()` all miss.

**Fix:** move the live model, which keeps its weights and its optimizer; register the layers.
"""

from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.report import Finding
from nbdoctor.rules.culprits import find_clash, ungrounded, where_they_are
from nbdoctor.rules.placement import mismatch

EXPLANATION = "A model and its inputs must be on the same device."


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    if mismatch(evidence) != "model-on-cpu" or not (symptom := evidence.symptom("mixed")):
        return
    if clash := find_clash(evidence, "device"):
        fix = "Register the layers, and move them" if clash.first.value.is_container else "Move the model to the GPU"
        yield clash.finding(evidence, where_they_are(clash.first), EXPLANATION, fix)
    else:
        steps = (
            "Call `model.to(device)` after the model is complete.",
            "Keep layers in an `nn.ModuleList` or `nn.ModuleDict`, not a plain list or dict.",
        )
        yield ungrounded(
            evidence,
            symptom,
            "The model is on the CPU, but its input is not",
            EXPLANATION,
            "Move the model to the GPU",
            *steps,
        )
