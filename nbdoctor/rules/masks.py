"""Finds the mask that a failed process had, the places that set it, and the fix that corrects them."""

import re
from dataclasses import dataclass, replace

from nbdoctor.evidence import Evidence
from nbdoctor.probes.machine import MASK, Machine
from nbdoctor.report import Fix
from nbdoctor.rules.advice import restart_step
from nbdoctor.source import rewrite
from nbdoctor.source.cure import cure
from nbdoctor.source.settings import STARTS_CUDA, Setting, settings
from nbdoctor.source.text import Source


@dataclass(frozen=True)
class Mask:
    value: str | None
    places: list[Setting]  # those that hide every GPU, oldest first


def mask_in_force(evidence: Evidence) -> Mask:
    machine, command, code = evidence.machine, evidence.command, evidence.code
    cells = list(reversed(code.mentioning(MASK)))
    in_cells = [setting for cell in cells for setting in settings(cell, MASK)]
    found = [setting for setting in in_cells if setting.how in ("python", "magic")]
    value = machine.env.get(MASK)
    if command:
        own = [s for s in in_cells if s.how == "shell" and s.source is code.cells[-1]]
        passed = [s for s in in_cells if s.how == "child" and "env" in code.cells[-1].text and not command.as_typed][
            -1:
        ]
        in_script = _in_files(evidence, [evidence.script] if evidence.script else [])
        found = in_script or passed or own or found
        value = next((s.value for s in reversed([*passed, *in_script]) if s.value is not None), value)
    elif value is not None and all(setting.value not in (None, value) for setting in found):
        scripts = [site.source for site in evidence.sites[:1] if site.source.file]
        found += _in_files(evidence, [*code.mentioning("import"), *scripts])
    hiding = [
        s
        for s in found
        if (not machine.shown_by(value) and s is found[-1] if s.value is None else not machine.shown_by(s.value))
    ]
    return Mask(value, hiding)


def _in_files(evidence: Evidence, importers: list[Source]) -> list[Setting]:
    """The settings in the user's modules that these sources import, and in those that are files."""
    modules = [module for source in importers for module in evidence.code.imported_by(source)]
    files = dict.fromkeys([*modules, *(source for source in importers if source.file)])
    return [setting for source in files for setting in settings(source, MASK) if setting.how == "python"]


def corrected(machine: Machine, value: str) -> str:
    """The mask that was meant, or else as many of this machine's GPUs as were asked for."""
    numbers = list(dict.fromkeys(re.findall(r"(?<![\w-])\d+", value)))
    if numbers and len(machine.shown_by(",".join(numbers))) == len(numbers):
        return ",".join(numbers)
    return ",".join(map(str, range(min(len(numbers) or len(machine.gpus), len(machine.gpus)))))


def correct(evidence: Evidence, value: str, places: list[Setting]) -> Fix:
    code, patches = evidence.code, [place.change(value) for place in places]
    fix = Fix(f"Set the mask to {value}", (), f"%env {MASK}={value}", "rerun", edits=rewrite.edits(patches, code.cells))
    if places and places[-1].source.file:
        fix = cure(fix.title, code, [], patches)
    elif not evidence.past.in_notebook:
        return Fix(fix.title, (f"Set `{MASK}` to `{value}`, or unset it, before Python starts.",))
    elif evidence.command and places and (places[-1].source is code.cells[-1] or places[-1].how == "child"):
        source, start = places[-1].source, places[-1].start
        if source is not code.cells[-1]:  # only the variables for the child need setting again
            statement = source.outermost(source.node_at(start, start) or source.tree.body[-1])
            return replace(fix, code=source.patched(patches, source.start(statement), source.end(statement)))
        before = [source.line_start(statement) for statement in source.tree.body if source.start(statement) <= start]
        return replace(fix, code=source.patched(patches, 0 if source.header else max(before, default=0)), then="done")
    has_started = not evidence.surveying or any(STARTS_CUDA.search(cell.text) for cell in code.mentioning("cuda"))
    if evidence.command or not (has_started and evidence.past.in_notebook):
        return fix
    keep = "Make the edit" if fix.edits else "Put this cell at the top of the notebook"
    steps = fix.steps or (f"CUDA has already read the mask in this kernel. {keep}.",)
    return replace(fix, steps=(*steps, restart_step(evidence)), then="restart")
