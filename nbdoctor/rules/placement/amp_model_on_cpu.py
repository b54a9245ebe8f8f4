"""apex's `amp.initialize` was given a model that is on the CPU.

The same message appears when a script has fallen back to the CPU because no GPU is visible. nbdoctor looks at the
machine first, and reports that instead.

**Fix:** move the model before `amp.initialize`.
"""

from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.flow.mend_modules import ModuleMender
from nbdoctor.flow.scope import Operand, Want
from nbdoctor.live.values import Module
from nbdoctor.report import Finding
from nbdoctor.rules.culprits import Clash, ungrounded
from nbdoctor.words import code

EXPLANATION = "Mixed precision needs the model on the GPU before it is initialised."
FIX = "Move the model first"


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    if not (symptom := evidence.symptom("amp-on-cpu")):
        return
    if evidence.sites and (clash := _cpu_model(evidence)):
        yield clash.finding(
            evidence, f"{code(clash.first.name)} is still on the CPU when AMP takes it", EXPLANATION, FIX
        )
    else:
        steps = (
            'Call `model.to("cuda")` before `amp.initialize`.',
            "If the code does so only when CUDA is available, then it was not: run `nbdoctor check`.",
        )
        yield ungrounded(evidence, symptom, "AMP was given a model that is on the CPU", EXPLANATION, FIX, *steps)


def _cpu_model(evidence: Evidence) -> Clash | None:

    plan = evidence.interpreter("device").plan
    plan.now = True
    inner_first = (value for frame in reversed(evidence.objects.frames) for value in frame.names.values())
    for value in inner_first:
        if isinstance(value, Module) and "cpu" in value.devices and plan.locate(value.ident):
            ModuleMender(plan, Want(evidence.objects.current_device), "AMP").mend(
                Operand(plan.stack[0], None, value), value
            )
            break
    return Clash(plan, plan.culprits[0], None) if plan.culprits else None
