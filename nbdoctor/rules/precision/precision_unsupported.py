"""The device lacks the number format or kernel: bfloat16, TF32 or FlashAttention 2 before Ampere (so on a T4), float8
before Ada, float64 on MPS, some float16 on the CPU.

**Fix:** the nearest format that the device has.
"""

import ast
import re
from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.report import Finding, Fix
from nbdoctor.rules.advice import advise, said
from nbdoctor.source import rewrite
from nbdoctor.source.cure import cure
from nbdoctor.source.reach import patch_everywhere
from nbdoctor.source.syntax import is_move, receiver, string
from nbdoctor.source.text import Patch, Source
from nbdoctor.symptoms.devices import number_format

# format: (title, advice, what to rewrite in names and strings)
FORMATS = {
    "bfloat16": (
        "bfloat16 is not supported here",
        "Use float16. bfloat16 needs a GPU of compute capability 8.0 or more.",
        {"bfloat16": "float16", "bf16-": "16-", "bf16": "fp16"},
    ),
    "flash-attention": (
        "FlashAttention does not run on this GPU",
        'Use `attn_implementation="sdpa"`. FlashAttention 2 needs compute capability 8.0 or more.',
        {"flash_attention_2": "sdpa"},
    ),
    "float64": (
        "MPS has no float64",
        "Cast to float32 with `.float()` before moving to MPS.",
        {"float64": "float32", "double": "float"},
    ),
    "float16": (
        "float16 is not supported for this operation here",
        "Run it on a GPU, or use float32. Half precision on the CPU often means that the GPU was not found.",
        {},
    ),
    "float8": (
        "float8 is not supported on this GPU",
        "Use a 16-bit or 8-bit integer model. float8 needs compute capability 8.9 or more.",
        {},
    ),
    "tf32": ("TF32 is not supported on this GPU", "Turn `tf32` off. It needs compute capability 8.0 or more.", {}),
    "quantised": ("This quantisation is not supported on this GPU", "Choose another quantisation, or a newer GPU.", {}),
}


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    if not (symptom := evidence.symptom("precision")):
        return
    title, step, swaps = FORMATS.get(symptom["format"]) or FORMATS[number_format(symptom["format"])]
    gpus = [
        f"the {gpu.name} has compute capability {gpu.capability / 10}"
        for gpu in evidence.machine.visible[:1]
        if gpu.capability
    ]
    unimplemented = "implemented" in symptom.quote  # an operator's gap, which the nearest format may share
    fixes = _swap(evidence, swaps, step) if evidence.sites and not unimplemented else ()
    yield Finding(
        title,
        "The code asks for something that this device cannot compute.",
        (*said(symptom), *gpus),
        fixes or advise("Use what the device has", step),
    )


def _swap(evidence: Evidence, swaps: dict[str, str], step: str) -> tuple[Fix, ...]:

    def patches_in(source: Source) -> Iterator[Patch]:
        for node in source.nodes(ast.AST):
            if isinstance(node, ast.Attribute) and node.attr in swaps:
                is_method = getattr(source.parents[node], "func", None) is node and node.attr == "bfloat16"
                yield Patch(
                    source,
                    source.end(node) - len(node.attr),
                    source.end(node),
                    "half" if is_method else swaps[node.attr],
                )
            elif isinstance(node, ast.keyword) and node.arg in swaps:
                yield Patch(source, source.start(node), source.start(node) + len(node.arg), swaps[node.arg])
            elif swaps and (match := re.fullmatch(f"({'|'.join(swaps)})(mixed|true)?", string(node) or "")):
                yield rewrite.replace(source, node, f'"{swaps[match[1]]}{match[2] or ""}"')

    patches, site = patch_everywhere(evidence.code, evidence.sites, patches_in), evidence.sites[-1]
    if "float64" in swaps and is_move(site.node) and (moved := receiver(site.node)):
        patches += rewrite.append(site.source, moved, ".float()")
    steps = [
        step,
        "Results differ a little, and float16 overflows sooner than bfloat16."
        if "bf16" in swaps
        else "Results differ a little.",
    ]
    return (
        (cure("Use what the device has", evidence.code, evidence.sites, patches, steps=steps, risk="changes-results"),)
        if patches
        else ()
    )
