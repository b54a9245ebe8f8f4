"""There is a GPU, but `CUDA_VISIBLE_DEVICES` hides it.

The mask may name a GPU that this machine lacks, be empty, repeat an entry, or keep the quotation marks of
`%env X="0"`. A process reads it once, when CUDA starts, so a kernel that has read it needs a restart.

**Fix:** a mask that names this machine's GPUs, at the place where it was set. Under Slurm, Kubernetes or JupyterHub the
mask is never widened: the hidden GPUs are someone else's.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from nbdoctor import redact
from nbdoctor.evidence import Evidence
from nbdoctor.probes.machine import MASK, Machine
from nbdoctor.report import Finding, Fix
from nbdoctor.rules.advice import UNDECIDED, advise, attach_gpu, restart_step, said
from nbdoctor.rules.summary import gpu_names
from nbdoctor.words import code, listing, plural

if TYPE_CHECKING:
    from nbdoctor.source.settings import Setting

OUTRANKS = ("amp-model-on-cpu", "device-index-out-of-range")


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    checkpoint = evidence.symptom("checkpoint")
    if (evidence.doubts_machine or (checkpoint and evidence.machine.live)) and evidence.machine.gpus:
        in_script = _set_by_script(evidence)
        value = in_script[-1].value if in_script else evidence.machine.env.get(MASK)
        if value is not None and not evidence.machine.shown_by(value):
            yield _from_machine(evidence, value, in_script or hiding_settings(evidence))
    elif (symptom := evidence.symptom("no-device", "no-gpu", "fell-back", "unavailable")) and not evidence.machine.live:
        machine = evidence.machine
        explained = machine.driver_is_too_old or (machine.torch and machine.torch.cpu_only)
        if machine.lacks_gpu or explained or (symptom.kind == "unavailable" and not machine.gpus):
            return
        facts = [f"the text shows {gpu_names(machine.gpus)}"] if machine.gpus else []
        facts += [f"the text sets {MASK} to {code(machine.env[MASK] or 'nothing')}"] if MASK in machine.env else []
        steps = (
            f"Look for `{MASK}` in the code, the command and the environment. With one GPU it must be `0`, or unset."
        )
        sure = MASK in machine.env or (machine.gpus and symptom.kind == "no-device")
        yield Finding(
            f"{MASK} may hide the GPU",
            UNDECIDED,
            (*said(symptom), *facts),
            advise("Correct the mask", steps),
            "likely" if sure else "possible",
        )


def hiding_settings(evidence: Evidence) -> list[Setting]:
    """The places in the notebook that set a mask which shows no GPU, oldest first."""
    from nbdoctor.source.settings import settings

    cells = evidence.code.mentioning(MASK)
    found = [
        setting
        for cell in reversed(cells)
        for setting in settings(cell, MASK)
        if not evidence.machine.shown_by(setting.value)
    ]
    last = evidence.code.cells[-1:]
    return [
        s for s in found if s.how in ("python", "magic") or (evidence.command and s.how == "shell" and s.source in last)
    ]


def _set_by_script(evidence: Evidence) -> list[Setting]:
    from nbdoctor.source.settings import settings

    scripts = (
        [evidence.code.source(word) for word in evidence.command.words if word.endswith(".py")]
        if evidence.command
        else []
    )
    sources = [*scripts[:1], *(site.source for site in evidence.sites[:1] if site.source.file)]
    return [setting for source in sources if source for setting in settings(source, MASK) if setting.how == "python"]


def corrected(machine: Machine, value: str) -> str:
    """The mask that was meant, or else as many of this machine's GPUs as were asked for."""
    numbers = list(dict.fromkeys(re.findall(r"(?<![\w-])\d+", value)))
    if numbers and len(machine.shown_by(",".join(numbers))) == len(numbers):
        return ",".join(numbers)
    return ",".join(map(str, range(min(len(numbers) or len(machine.gpus), len(machine.gpus)))))


def _reason(machine: Machine, value: str) -> str:
    entries = [entry.strip() for entry in value.split(",")]
    if value[:1] in ("'", '"'):
        return "its quotation marks are part of the value (`%env` keeps them), and the driver stops at them"
    if not value.strip() or value == "-1":
        return f"{'`-1`' if value.strip() else 'an empty mask'} hides every GPU"
    if len(set(entries)) < len(entries):
        return "it names a GPU twice, which the driver refuses"
    numbered = listing(map(str, range(len(machine.gpus))), most=8)
    return f"this machine has {plural(len(machine.gpus), 'GPU')}, numbered {numbered}, and the driver stops at the first entry that is not among them"


def _from_machine(evidence: Evidence, value: str, places: list[Setting]) -> Finding:
    machine, host = evidence.machine, evidence.machine.host
    where = places[-1].source.where(places[-1].line) if places else ""
    origin = (
        f"{where} sets it"
        if places
        else f"{host.name} set it"
        if host.shared
        else "it comes from the environment that this process started in"
    )
    shown = code(redact.secrets(value)) if value else "empty"
    fixes: tuple[Fix, ...]
    if not host.shared:
        fixes = (_correct(evidence, corrected(machine, value), places),)
    elif places:
        fixes = (
            Fix(
                f"Keep the mask that {host.name} gave you",
                (f"Remove the setting in {where}.", restart_step(evidence)),
                then="restart",
            ),
        )
    else:
        from nbdoctor.rules.without_gpu import run_without_gpu

        fixes = attach_gpu(evidence) + run_without_gpu(evidence)
    deliberate = evidence.surveying and (value in ("", "-1") or host.shared)
    return Finding(
        f"{host.name} gave this session no GPU"
        if host.shared and not places
        else f"{MASK} hides the {gpu_names(machine.gpus)}",
        "The GPUs on this machine belong to other jobs."
        if host.shared and not places
        else "The GPU is there, but the mask leaves CUDA none to see.",
        (f"{MASK} is {shown}: {_reason(machine, value)}", origin),
        fixes,
        "certain",
        "warning" if deliberate else "error",
    )


def _correct(evidence: Evidence, value: str, places: list[Setting]) -> Fix:
    from nbdoctor.source import rewrite
    from nbdoctor.source.cure import cure
    from nbdoctor.source.settings import STARTS_CUDA

    patches = [place.change(value) for place in places]
    title, cell = f"Set the mask to {value}", f"%env {MASK}={value}"
    edits = rewrite.edits(patches, evidence.code.cells)
    if places and places[-1].source.file and (evidence.command or not evidence.past.in_notebook):
        return replace(cure(title, evidence.code, [], patches), risk="costly" if evidence.command else "safe")
    if not evidence.past.in_notebook:
        return Fix(title, (f"Set `{MASK}` to `{value}`, or unset it, before Python starts.",))
    if evidence.command and places and places[-1].how == "shell":
        source, line = places[-1].source, places[-1].line
        rest = source.patched(patches, 0 if source.header else source.offset(line))
        command = rest if source.header else re.split(r"(?<!\\)\n", rest)[0].strip()
        return Fix(title, (), command, "done", edits=edits)
    started = not evidence.surveying or any(
        STARTS_CUDA.search(source.text) for source in evidence.code.mentioning("cuda")
    )
    if evidence.command or not started:
        return Fix(title, (), cell, "rerun", edits=edits)
    keep = "Make the edit" if edits else "Put this cell at the top of the notebook"
    return Fix(
        title,
        (f"CUDA has already read the mask in this kernel. {keep}.", restart_step(evidence)),
        cell,
        "restart",
        edits=edits,
    )
