"""What every finding gets, whichever rule made it: its place in the code, and the advice that goes with its fixes."""

import re
from dataclasses import replace

from nbdoctor import redact
from nbdoctor.evidence import Evidence
from nbdoctor.report import Finding, Fix
from nbdoctor.words import clip, code, listing


def complete(finding: Finding, evidence: Evidence, is_in_code: bool) -> Finding:
    if evidence.occasion == "watch" and finding.severity == "error":
        finding = replace(finding, severity="warning")
    if evidence.occasion == "failure" and evidence.sites and not finding.where:
        site = evidence.sites[-1]
        line = redact.secrets(clip(site.source.lines[site.line - 1]))
        finding = replace(finding, where=site.source.where(site.line), line=line)
    fixes = finding.fixes
    if is_in_code and not any(fix.code for fix in fixes):
        fixes = (*_inspect_script(evidence), *fixes)
    return replace(
        finding,
        title=redact.secrets(finding.title),
        evidence=tuple(map(redact.secrets, finding.evidence)),
        fixes=tuple(map(_without_secrets, _with_losses(fixes, evidence))),
    )


def _without_secrets(fix: Fix) -> Fix:
    """A cell's own text is in the notebook already, but a file's must not be copied into it."""
    if all(redact.secrets(edit.old) == edit.old for edit in fix.edits if edit.file):
        return fix
    hidden = tuple(replace(edit, old=redact.secrets(edit.old), new=redact.secrets(edit.new)) for edit in fix.edits)
    return Fix(fix.title, ("Those lines hold a secret, so make this edit by hand.",), edits=hidden)


def _inspect_script(evidence: Evidence) -> list[Fix]:
    """A script's output cannot name the culprit, but its frames can."""
    command = evidence.command
    if not command or not command.is_python or "nbdoctor" in command.words:
        return []
    typed, count = re.subn(
        r"(\bpython[\d.]*(?:\.exe)?(?: +-[uBO])*) +(?=-m |[^-])", r"\1 -m nbdoctor run ", command.as_typed
    )
    software = evidence.machine.software
    if count != 1 or not (software.is_own or "nbdoctor" in software.packages):
        return []
    steps = (
        "The script runs again from its start. When it fails, nbdoctor looks at its variables and names the culprit.",
    )
    return [
        Fix("Run the script under nbdoctor", steps, typed if typed.startswith("%%") else f"!{typed}", "done", "costly")
    ]


def _with_losses(fixes: tuple[Fix, ...], evidence: Evidence) -> tuple[Fix, ...]:
    """Before a restart, name what would be lost and offer a cell that saves it."""
    if not any(fix.then == "restart" for fix in fixes) or not evidence.holdings:
        return fixes
    held = [
        h
        for h in evidence.holdings[:200]
        if any(re.search(rf"\b{h.name}\b", c.text) for c in evidence.code.mentioning(h.name))
    ]
    if not held:
        return fixes
    dead = evidence.past.context_is_dead or evidence.symptom("assert", "illegal-access")
    savable = [holding for holding in held if not (dead and holding.on_gpu)][:12]
    warning = f"That clears every variable, including {listing(code(holding.name) for holding in held)}."
    if dead and len(savable) < len(held):
        warning += " What is on the GPU can no longer be read."
    fixes = tuple(replace(fix, steps=(*fix.steps, warning)) if fix.then == "restart" else fix for fix in fixes)
    if not savable:
        return fixes
    entries = "".join(f'    "{h.name}": {h.name}{".state_dict()" * h.has_state_dict},\n' for h in savable)
    cell = (
        f'import time, torch\n\npath = time.strftime("saved-%Y%m%d-%H%M%S.pt")\ntorch.save({{\n{entries}}}, path)\n'
        'print("Saved", path)'
    )
    steps = ("Run this before the restart. A new runtime starts with an empty disk, so download the file first.",)
    return (*fixes, Fix("Save your models and tensors first", steps, cell, "restart"))
