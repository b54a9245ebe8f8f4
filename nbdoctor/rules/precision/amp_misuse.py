"""Mixed precision is used in a way that torch refuses: `BCELoss` under autocast, a `GradScaler` over float16 or
bfloat16 weights, a constant beyond float16's range, or the scaler's calls out of order.

**Fix:** compute that loss outside autocast; keep trainable weights in float32.
"""

import ast
from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.flow.mend_modules import describe_parameter
from nbdoctor.live.values import Module, Optimizer
from nbdoctor.report import Finding
from nbdoctor.rules.culprits import ungrounded
from nbdoctor.source import rewrite
from nbdoctor.source.cure import cure
from nbdoctor.source.syntax import argument, called, dotted, receiver
from nbdoctor.words import code

REASONS = {
    "loss": (
        "Binary cross-entropy is unsafe under autocast",
        "Its gradients can overflow float16, so torch refuses it there.",
        "Compute the loss outside autocast, or drop the sigmoid and use `BCEWithLogitsLoss`.",
    ),
    "half": (
        "The weights are float16, but the scaler needs float32",
        "Autocast computes in float16 by itself. The weights, and so their gradients, must stay in float32.",
        "Keep the trainable weights in float32: leave out `.half()` and `dtype=torch.float16`.",
    ),
    "bfloat16": (
        "The weights are bfloat16, but the scaler needs float32",
        "bfloat16 needs no loss scaling.",
        "Train without the GradScaler (`bf16=True`, not `fp16=True`), or keep the trainable weights in float32.",
    ),
    "overflow": (
        "A constant is too large for float16",
        "float16, which autocast computes in, ends at 65,504.",
        "Fill masks with `torch.finfo(scores.dtype).min`.",
    ),
    "order": (
        "The GradScaler's calls are out of order",
        "Each step must be scaled, stepped and updated once.",
        "In each step call `scaler.scale(loss).backward()`, `scaler.step(optimizer)` and `scaler.update()`, "
        "and check that the optimizer's parameters get gradients.",
    ),
}


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    if not (symptom := evidence.symptom("amp")):
        return
    title, explanation, step = REASONS[symptom["why"]]
    look = {"loss": _unsafe_loss, "overflow": _large_constant, "half": _half_weights, "bfloat16": _half_weights}.get(
        symptom["why"]
    )
    found = look(evidence, explanation) if look and evidence.sites else None
    yield found or ungrounded(evidence, symptom, title, explanation, "Use mixed precision as intended", step)


def _unsafe_loss(evidence: Evidence, explanation: str) -> Finding | None:

    site = evidence.sites[-1]
    source, call, statement = site.source, site.node, site.statement
    if (
        not isinstance(call, ast.Call)
        or len(call.args) < 2
        or source.indent(statement) is None
        or hasattr(statement, "body")
    ):
        return None
    patches = []
    for operand, name in zip(call.args[:2], ("bce_input", "bce_target"), strict=True):
        if any(isinstance(node, ast.Call) for node in ast.walk(operand)):  # the model must still run under autocast
            patches += [
                rewrite.insert_before(source, statement, f"{name} = {source.segment(operand)}"),
                rewrite.replace(source, operand, f"{name}.float()"),
            ]
        else:
            patches += rewrite.append(source, operand, ".float()")
    patches += rewrite.nest(source, [statement], 'with torch.autocast("cuda", enabled=False):')
    fix = cure("Compute the loss in float32", evidence.code, evidence.sites, patches)
    return Finding(
        f"{code(source.segment(call.func))} runs under autocast, where it is unsafe",
        explanation,
        ("it computes binary cross-entropy on probabilities",),
        (fix,),
        "certain",
    )


def _large_constant(evidence: Evidence, explanation: str) -> Finding | None:
    site = evidence.sites[-1]
    source, call = site.source, site.node
    if not (isinstance(call, ast.Call) and called(call).startswith("masked_fill") and (filled := receiver(call))):
        return None
    value = argument(call, 1, "value")
    if not value or not dotted(filled)[:1].isidentifier() or not source.segment(value).startswith("-"):
        return None
    patch = rewrite.replace(source, value, f"torch.finfo({source.segment(filled)}.dtype).min")
    fix = cure("Mask with the format's own lowest number", evidence.code, evidence.sites, [patch])
    return Finding(f"{code(source.segment(value))} does not fit in float16", explanation, (), (fix,), "certain")


def _half_weights(evidence: Evidence, explanation: str) -> Finding | None:

    plan = evidence.interpreter("dtype").plan
    stepped = [
        value
        for frame in evidence.objects.frames
        if not frame.is_user
        for value in frame.names.values()
        if isinstance(value, Optimizer)
    ]
    for _, module in evidence.objects.named():
        if not isinstance(module, Module) or not (location := plan.locate(module.ident)) or not location.scope.failed:
            continue
        weights = [tensor for _, tensor in module.tensors() if tensor.is_a("Parameter")]
        halves = [
            t
            for t in weights
            if t.dtype in ("float16", "bfloat16") and any(t.ident in o.parameters for o in stepped) and t.requires_grad
        ]
        if not halves:
            continue
        name, scope = location.root_path, location.scope
        line = f"{name}.float()"
        if not all(weight.requires_grad for weight in weights):  # the frozen ones may be many, and can stay small
            line = (
                f"for weight in {name}.parameters():\n    if weight.requires_grad:\n"
                "        weight.data = weight.data.float()"
            )
            line += "\n        weight.grad = None if weight.grad is None else weight.grad.float()"
        patch = rewrite.insert_before(
            scope.source, scope.source.outermost(location.scope.failed, scope.node), line, line * scope.is_top
        )
        fix = cure("Keep the trainable weights in float32", evidence.code, evidence.sites, [patch])
        return Finding(
            f"The weights of {code(name)} are {halves[0].dtype}, but the scaler needs float32",
            explanation,
            (describe_parameter(plan, module),),
            (fix,),
            "certain",
        )
    return None
