"""A GPU kernel refused its data: most often a label beyond the classes, or a token id beyond the embedding.

It kills the CUDA context until a restart, and may show on a later line, or as a cuBLAS error. nbdoctor finds the cause
from shapes and the CPU's copy of the data, without touching the GPU.

**Fix:** correct the data or the layer's size (nbdoctor never alters labels), then restart. Where the cause is not
found, `CUDA_LAUNCH_BLOCKING=1` pins the line down.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.report import Finding, Fix
from nbdoctor.rules.advice import restart_step, said
from nbdoctor.words import code

OUTRANKS = ("cublas-cudnn-failure", "illegal-memory-access")
DEAD = "The CUDA context is dead until a restart: every later CUDA error in this process is an echo of the first."
ASSERTIONS = {
    "label": ("A label is outside the model's classes", "Labels must run from 0 to the number of classes minus 1."),
    "token": (
        "An index is beyond the end of an embedding",
        "Check token ids against the vocabulary, and the sequence length against the model's maximum.",
    ),
    "index": ("An index is out of bounds", "Check each index tensor against the size that it picks from."),
    "probability": (
        "A probability is outside 0 to 1",
        "`BCELoss` needs inputs and targets from 0 to 1: apply a sigmoid, and look for NaN.",
    ),
    "nan": ("The probabilities hold NaN or infinity", "Look for an overflow in half precision, or a temperature of 0."),
    "": (
        "A GPU kernel refused its data",
        "Check labels against the number of classes, and token ids against the embedding.",
    ),
}


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    symptom = evidence.symptom("assert")
    if evidence.past.context_is_dead and symptom and not evidence.command:
        fix = Fix(
            "Restart the kernel", ("Mend what the first error's card names.", restart_step(evidence)), then="restart"
        )
        yield Finding(
            "This error is an echo of an earlier device-side assert",
            DEAD,
            ("this cell may have nothing wrong with it",),
            (fix,),
            "certain",
        )
    elif symptom:
        title, step = ASSERTIONS[symptom["what"]]
        found = _bad_indices(evidence) if evidence.sites and symptom["what"] in ("", "label", "token") else None
        yield found or Finding(title, DEAD, said(symptom), (pin_down(evidence, step),), "likely")


def pin_down(evidence: Evidence, step: str) -> Fix:
    steps = (
        step,
        "The GPU reports errors late, so the traceback may blame the wrong line. "
        "With `CUDA_LAUNCH_BLOCKING=1` set before CUDA starts, it blames the right one.",
    )
    cell = "%env CUDA_LAUNCH_BLOCKING=1" if evidence.past.in_notebook else None
    if evidence.command:
        return Fix("Pin down the line", steps, cell)
    return Fix("Pin down the line", (*steps, restart_step(evidence)), cell, "restart")


def _bad_indices(evidence: Evidence) -> Finding | None:
    interpreter = evidence.interpreter("indices")
    plan, top = interpreter.plan, interpreter.plan.stack[0]
    found = interpreter.index_check.found if interpreter.index_check else []
    interpreter.from_start(top, top.node.body)
    if not found:
        interpreter.from_start(plan.stack[-1], plan.stack[-1].node.body)
    for cell in evidence.code.cells[-2:-1] if not found and isinstance(top.node, ast.Module) else ():
        top.source, top.node = cell, cell.tree  # the kernel that failed may have been launched by the cell before
        interpreter.from_start(top, cell.tree.body)
    if not found:
        return None
    use = found[0]
    assert use.indices.extremes
    (low, high), is_label = use.indices.extremes, use.is_label
    name = code(plan.name_of(use.indices)) if plan.name_of(use.indices) else "a label" if is_label else "an index"
    layer = (
        code(location.path) if (location := plan.locate(use.layer)) else "the model" if is_label else "the embedding"
    )
    if not is_label and use.indices.ident <= 0 and low == 0:
        step = f"If these are positions, cut the input to {use.size} tokens. Otherwise enlarge the embedding."
    elif not is_label:
        step = (
            "Number the ids from 0 (for text, with the model's own tokenizer), "
            f"or enlarge the embedding to {high + 1} rows."
        )
    elif high == 255:
        step = "255 usually marks pixels to be ignored. If so, give the loss `ignore_index=255`."
    elif low == 1 and high == use.size:
        step = "The labels seem to be counted from 1. If so, subtract 1 where they are loaded."
    else:
        step = f"Number the classes from 0, or give the last layer {high + 1} outputs."
    return Finding(
        f"{name} reaches {high if high >= use.size else low}, but {layer} has {use.size} "
        f"{'outputs' if is_label else 'rows'}",
        DEAD,
        (f"its values run from {low} to {high}; only 0 to {use.size - 1} are valid",),
        (Fix("Correct the data or the layer, then restart", (step, restart_step(evidence)), then="restart"),),
        "likely",
    )
