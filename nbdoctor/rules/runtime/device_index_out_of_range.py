"""The code names a GPU by a number that this process does not have.

Visible GPUs are numbered from 0, whatever numbers the mask lists.

**Fix:** name `cuda:0`.
"""

import ast
import re
from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.probes.machine import MASK
from nbdoctor.report import Finding, Fix
from nbdoctor.rules.advice import advise, said
from nbdoctor.rules.summary import gpu_names
from nbdoctor.words import code, plural

INDEX_NAME = re.compile(r"(?i)(?:.*\.)?(?:(?:gpu|cuda|device)_?(?:ids?|idx|index|no|number)|gpu|cuda|cuda_device)")
GENERAL = (
    "Use `cuda:0`, and start no more processes than `torch.cuda.device_count()`. Visible GPUs are numbered from 0."
)


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    if not (symptom := evidence.symptom("bad-index")):
        return
    machine = evidence.machine
    count = len(machine.visible) if machine.live else 0
    facts = [f"{plural(count, 'GPU')} visible: {gpu_names(machine.visible)}"] if count else []
    if count and MASK in machine.env:
        facts.append(f"{MASK} renumbers the GPUs that it shows from 0")
    places, fixes = _renumber(evidence, count) if count and evidence.sites else ([], ())
    last = "cuda:0 is the only GPU" if count == 1 else f"the last GPU is cuda:{count - 1}"
    yield Finding(
        f"The code asks for {places[0][0]}, but {last}"
        if places
        else "The code asks for a GPU number that does not exist",
        "A GPU number from another machine does not carry over.",
        (*(place for _, place in places[:3]), *facts, *(() if places else said(symptom))),
        fixes or advise("Name a GPU that exists", GENERAL),
        "certain" if places else "likely",
    )


def _renumber(evidence: Evidence, count: int) -> tuple[list[tuple[str, str]], tuple[Fix, ...]]:
    from nbdoctor.source import rewrite
    from nbdoctor.source.cure import cure
    from nbdoctor.source.reach import patch_everywhere
    from nbdoctor.source.settings import gpu_indices, renumber
    from nbdoctor.source.syntax import dotted
    from nbdoctor.source.text import Patch, Source

    def patches_in(source: Source) -> Iterator[Patch]:
        yield from (renumber(source, node) for node, index in gpu_indices(source) if index >= count)
        for node in source.nodes(ast.expr):
            parent = source.parents[node]
            name = dotted(parent.targets[0]) if isinstance(parent, ast.Assign) else getattr(parent, "arg", "") or ""
            items = getattr(node, "elts", [node])
            numbers = [item.value for item in items if isinstance(item, ast.Constant) and type(item.value) is int]
            if INDEX_NAME.fullmatch(name) and len(numbers) == len(items) and max(numbers, default=0) >= count:
                valid = "0" if isinstance(node, ast.Constant) else str([*range(min(count, len(numbers)))])
                yield rewrite.replace(source, node, valid)

    patches = patch_everywhere(evidence.code, evidence.sites, patches_in)
    places = []
    for patch in patches:
        line = patch.source.text.count("\n", 0, patch.start) + 1
        wanted = max(map(int, re.findall(r"\d+", patch.source.text[patch.start : patch.end])))
        places.append((f"cuda:{wanted}", f"{patch.source.where(line)}: {code(patch.source.lines[line - 1])}"))
    return places, (cure("Use a GPU that exists", evidence.code, evidence.sites, patches),) if patches else ()
