"""A model's weights are on the meta device: they have shapes, and no data.

`load_state_dict` copies nothing into them unless it is given `assign=True`. With `device_map`, offloaded weights are
meta too. `to_empty()`, which the error suggests, gives garbage unless the weights are loaded after it.

**Fix:** load the weights with `assign=True`.
"""

import ast
from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.flow import origins
from nbdoctor.live.values import Module
from nbdoctor.report import Finding
from nbdoctor.rules.advice import advise
from nbdoctor.rules.culprits import ungrounded
from nbdoctor.source import rewrite
from nbdoctor.source.cure import cure
from nbdoctor.source.syntax import called, dotted, in_scope, keyword, receiver
from nbdoctor.words import code

EXPLANATION = "A meta tensor has a shape but no data, so it cannot be moved or computed with."
GENERAL = (
    "Load the weights with `load_state_dict(weights, assign=True)`.",
    "With `from_pretrained`, leave out `device_map` or choose a model that fits, so that nothing is offloaded.",
)


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    if symptom := evidence.symptom("meta"):
        found = _from_objects(evidence) if evidence.sites else None
        yield found or ungrounded(
            evidence, symptom, "Some weights are on the meta device", EXPLANATION, "Load real weights", *GENERAL
        )


def _from_objects(evidence: Evidence) -> Finding | None:

    plan = evidence.interpreter("device").plan
    selves = (frame.names.get("self") for frame in evidence.objects.frames)
    empty = next((value for value in selves if isinstance(value, Module) and "meta" in value.devices), None)
    if not empty or not (location := plan.locate(empty.ident)) or not location.scope.failed:
        return None
    name, scope = location.root_path, location.scope
    title = f"The weights of {code(name)} are on the meta device"
    for source, statement in origins.history(evidence.code, scope, name, location.scope.failed):
        for call in in_scope(statement) if isinstance(statement, ast.Expr | ast.Assign) else ():
            if (
                isinstance(call, ast.Call)
                and called(call) == "load_state_dict"
                and dotted(receiver(call) or call) == name
            ):
                if keyword(call, "assign") or any(
                    plan.optimizers(empty)
                ):  # an optimizer would keep the meta parameters
                    break
                patch = rewrite.set_keyword(source, call, "assign", "True")
                again = source.patched([patch], source.start(call), source.end(call)) * scope.is_top
                fix = cure(
                    "Load the weights with assign=True",
                    evidence.code,
                    evidence.sites,
                    [rewrite.set_keyword(source, call, "assign", "True", again)],
                )
                fact = f"{source.where(call.lineno)} loads into them without `assign=True`, which copies nothing"
                return Finding(title, EXPLANATION, (fact,), (fix,), "certain")
    return Finding(title, EXPLANATION, (), advise("Load real weights", *GENERAL), "certain")
