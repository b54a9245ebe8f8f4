"""A quantised or `device_map` model was moved or cast. It was placed when it was loaded, and must stay so.

**Fix:** leave the move out, and send the inputs to `model.device`.
"""

import ast
from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.report import Finding
from nbdoctor.rules.advice import said
from nbdoctor.rules.culprits import ungrounded
from nbdoctor.source.cure import cure
from nbdoctor.source.syntax import called, receiver
from nbdoctor.source.text import Patch
from nbdoctor.words import code

OUTRANKS = ("meta-tensor",)
EXPLANATION = "Its loader has already placed each layer, and that cannot be changed afterwards."


def diagnose(evidence: Evidence) -> Iterator[Finding]:

    if not (symptom := evidence.symptom("not-movable")):
        return
    site = evidence.sites[-1] if evidence.sites else None
    if symptom["why"] == "room":
        step = "Free the GPU's memory (`%nbdoctor memory`), or choose a smaller model or a stronger quantisation."
        yield ungrounded(
            evidence,
            symptom,
            "The model did not fit, and its layers cannot be offloaded",
            EXPLANATION,
            "Make room",
            step,
        )
    elif site and called(site.node) in ("to", "cuda", "half", "float", "bfloat16") and (model := receiver(site.node)):
        source = site.source
        alone = isinstance(site.statement, ast.Expr) and isinstance(model, ast.Name)
        patch = Patch(
            source,
            source.start(model) if alone else source.end(model),
            source.end(site.node),
            "pass  # already placed" * alone,
        )
        fix = cure(
            "Leave the model where it is",
            evidence.code,
            evidence.sites,
            [patch],
            steps=["Send its inputs to its `.device`."],
        )
        yield Finding(
            f"{code(source.segment(model))} cannot be moved or cast", EXPLANATION, said(symptom), (fix,), "certain"
        )
    else:
        step = 'Remove the `.to()`, `.cuda()` or `.half()`. Choose the device when loading, as in `device_map={"": 0}`.'
        yield ungrounded(
            evidence,
            symptom,
            "A quantised or dispatched model cannot be moved",
            EXPLANATION,
            "Leave the model where it is",
            step,
        )
