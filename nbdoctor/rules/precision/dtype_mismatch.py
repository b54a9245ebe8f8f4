"""Two floating-point formats meet: usually float64 from NumPy, or a float32 input to a half-precision model.

Mix-ups of integers and floats are bugs in the data, not device faults, and get no card.

**Fix:** cast the input to the model's format.
"""

from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.report import Finding
from nbdoctor.rules.culprits import find_clash, ungrounded
from nbdoctor.symptoms.devices import number_format
from nbdoctor.words import code

EXPLANATION = "Layers and matrix products need all their operands in one number format."


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    if not (symptom := evidence.symptom("dtype")):
        return
    if (clash := find_clash(evidence, "dtype")) and clash.first.want.dtype:
        first = clash.first
        title = f"{code(first.name)} is {first.dtype or 'in another format'}, but {code(first.other or 'the other operand')} is {first.want.dtype}"
        yield clash.finding(evidence, title, EXPLANATION, f"Cast it to {first.want.dtype}")
        return
    formats = [number_format(symptom[side]) for side in ("first", "other")]
    step = (
        "NumPy makes float64: cast such tensors with `.float()`."
        if "float64" in formats
        else "Cast the input to the model's format, or run the model under `torch.autocast`."
    )
    title = "{} meets {}".format(*formats) if all(formats) else "Two number formats meet"
    yield ungrounded(evidence, symptom, title, EXPLANATION, "Use one format", step)
