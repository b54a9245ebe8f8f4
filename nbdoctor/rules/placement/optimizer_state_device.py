"""An optimizer's state is on another device than its parameters.

The state was loaded or created before the model was moved: moving a model does not move its optimizer.

**Fix:** load the optimizer's own state again, which puts it beside the parameters and keeps it.
"""

from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.live.values import Optimizer
from nbdoctor.report import Finding
from nbdoctor.rules.culprits import ungrounded
from nbdoctor.source import rewrite
from nbdoctor.source.cure import cure
from nbdoctor.words import code, place

OUTRANKS = ("mixed-devices", "input-on-cpu", "model-on-cpu", "cross-gpu")
EXPLANATION = "Moving a model does not move the state of its optimizer."
FIX = "Put the state beside the parameters"


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    if not (symptom := evidence.symptom("optimizer-state", "mixed")):
        return
    if evidence.sites and (found := list(_from_objects(evidence))):
        yield found[0]
    elif symptom.kind == "optimizer-state":
        step = (
            "Move the model first, then create the optimizer and load its state. "
            'Load checkpoints with `map_location="cpu"`.'
        )
        yield ungrounded(evidence, symptom, "The optimizer's state is on the wrong device", EXPLANATION, FIX, step)


def _from_objects(evidence: Evidence) -> Iterator[Finding]:

    for optimizer in (frame.names.get("self") for frame in evidence.objects.frames):
        if isinstance(optimizer, Optimizer) and optimizer.stray_state:
            if not (location := evidence.interpreter("device").plan.locate(optimizer.ident)):
                continue
            scope, name, (entry, device, home) = location.scope, location.path, optimizer.stray_state
            assert scope.failed
            line = f"{name}.load_state_dict({name}.state_dict())"
            patch = rewrite.insert_before(
                scope.source, scope.source.outermost(scope.failed, scope.node), line, line * scope.is_top
            )
            yield Finding(
                f"The state of {code(name)} is on {place(device)}, but its parameters are on {place(home)}",
                EXPLANATION,
                (f"{optimizer.kind}'s {code(entry)} was loaded or created before the model was moved",),
                (cure(FIX, evidence.code, evidence.sites, [patch]),),
                "certain",
            )
