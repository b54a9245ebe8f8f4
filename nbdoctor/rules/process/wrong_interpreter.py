"""`!pip` or `!python` belongs to another Python than the kernel's, so packages end up where the other cannot see them.

**Fix:** `%pip`, and `!{sys.executable}`, which always mean the kernel's own.
"""

import re
from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.report import Edit, Finding, Fix
from nbdoctor.words import code

OUTRANKS = ("cpu-only-build",)


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    missing, command = evidence.symptom("missing-module"), evidence.command
    if command and command.is_python and evidence.past.loaded_torch and (missing or evidence.symptom("no-cuda-build")):
        software = evidence.machine.software
        if not software.is_own and (missing or (evidence.machine.gpus and "+cpu" not in evidence.past.loaded_torch)):
            yield _other_python(evidence, software.python, command.as_typed)
    elif (installer := evidence.past.foreign_installer) and (evidence.surveying or missing):
        yield _other_pip(evidence, installer, "error" if missing else "warning")


def _other_python(evidence: Evidence, python: str, typed: str) -> Finding:
    mended = re.sub(r"\S*\bpython[\d.]*(?= )", '"{sys.executable}"', typed, count=1)
    edits = (Edit(None, f"!{typed}", f"import sys\n!{mended}"),)
    fix = Fix(
        "Run it with the kernel's Python",
        ("The script starts again.",),
        f"import sys\n!{mended}",
        "done",
        "costly",
        edits,
    )
    return Finding(
        "The command ran in another Python than the kernel's",
        "That interpreter has its own packages.",
        (f"the command's is {code(python)}", f"the kernel has torch {evidence.past.loaded_torch}"),
        () if typed.startswith("%%") else (fix,),
        "certain",
    )


def _other_pip(evidence: Evidence, installer: str, severity: str) -> Finding:
    cells = evidence.code.mentioning("pip")
    pattern = r"(?m)^[ \t]*! *(?:python[\d.]* -m )?pip[\d.]* +(install (?:.*\\\n)*.*)"
    lines = next((found for cell in cells if (found := list(re.finditer(pattern, cell.text)))), [])
    cell = "\n".join(f"%pip {line[1]}" for line in lines) or None
    edits = tuple(Edit(None, line[0].strip(), f"%pip {line[1]}") for line in lines)
    return Finding(
        "`!pip` installed into another Python",
        "The shell's `pip` is not this kernel's, so the kernel cannot import what it installed.",
        (f"the shell runs {code(installer)}",),
        (
            Fix(
                "Install with %pip",
                ("It installs the packages again, for this kernel.",),
                cell,
                "done",
                "costly",
                edits,
            ),
        ),
        "certain",
        "error" if severity == "error" else "warning",
    )
