"""A batch whose activations do not fit."""

import ast

from nbdoctor.evidence import Evidence
from nbdoctor.live.values import Module, Tensor
from nbdoctor.report import Finding, Fix, Risk
from nbdoctor.rules.advice import advise
from nbdoctor.rules.execution.out_of_memory.graphs import graph_bytes, trains, without_gradients
from nbdoctor.rules.execution.out_of_memory.shortage import RELEASE_TRACEBACK, Shortage
from nbdoctor.rules.loaders import loaders
from nbdoctor.source import rewrite
from nbdoctor.source.code import Site
from nbdoctor.source.cure import cure
from nbdoctor.source.effects import updated
from nbdoctor.source.syntax import assigned, called, dotted, in_scope, is_move, names, receiver
from nbdoctor.source.text import Patch
from nbdoctor.words import size

BACKWARD_FACTOR = 2.5  # the peak of a training step, over its forward pass's activations


def too_large(evidence: Evidence, shortage: Shortage) -> Finding | None:
    frames = [
        frame
        for frame in evidence.objects.frames
        if isinstance(frame.names.get("self"), Module) and frame.function.name.endswith("forward")
    ]
    inputs = [
        v
        for frame in frames[:1]
        for v in frame.names.values()
        if isinstance(v, Tensor) and v.shape and not v.is_a("Parameter")
    ]
    loader = next(loaders(evidence), None)
    batch = loader.setting("batch_size") if loader else inputs[0].shape[0] if inputs and inputs[0].shape else None
    held = graph_bytes(evidence)
    if (
        not isinstance(batch, int)
        or batch < 2
        or held + shortage.request < shortage.total / 5
        or any("optim" in f.function.file for f in evidence.objects.frames if not f.is_user)
    ):
        return None
    # The share of the model's layers that had run says how much more the whole pass would need.
    root, layer = (frames[0].names["self"], frames[-1].names["self"]) if frames else (None, None)
    leaves = [part.ident for _, part in root.walk() if not part.children] if isinstance(root, Module) else []
    progress = (leaves.index(layer.ident) + 1) / len(leaves) if layer and layer.ident in leaves else 1.0
    need = (held + shortage.request) * max(BACKWARD_FACTOR, 1.5 / progress)
    room, fits = shortage.free + shortage.cached + held, 2 ** ((batch - 1).bit_length() - 1)
    while fits > 1 and need * fits / batch > room:
        fits //= 2
    if need * fits / batch > 2 * room:
        return None
    fixes = _accumulate(evidence, fits, root) or _in_parts(evidence, fits)
    if loader and loader.source and loader.call:
        patches = loader.change({"batch_size": fits}, f"{loader.name}.batch_sampler.batch_size = {fits}")
        training = trains(
            evidence,
            evidence.sites[0],
            evidence.sites[0].source.outermost(evidence.sites[0].node, evidence.sites[0].scope),
        )
        steps = ["Smaller batches change the training: you may need a lower learning rate."] * training
        if patches:
            patches += without_gradients(evidence)
            fixes += _fix(evidence, f"Use batches of {fits}", patches, steps, changes_results=training)
    return Finding(
        f"A batch of {batch} is too large for this GPU",
        f"By an estimate from how far the step got, a batch of {fits} fits.",
        (*shortage.facts, f"the failed step's activations already held {size(held)}"),
        fixes
        or advise(
            f"Use batches of {fits}",
            "To train as before, accumulate the gradients of several such batches before each step.",
        ),
    )


def _fix(
    evidence: Evidence, title: str, patches: list[Patch], steps: list[str], changes_results: bool
) -> tuple[Fix, ...]:
    risk: Risk = "changes-results" if changes_results else "safe"
    return (cure(title, evidence.code, evidence.sites, patches, prelude=[RELEASE_TRACEBACK], steps=steps, risk=risk),)


def _has_batch_norm(model: Module) -> bool:
    return any("BatchNorm" in part.kind for _, part in model.walk())


def _accumulate(evidence: Evidence, fits: int, model: object) -> tuple[Fix, ...]:
    """Run the forward and backward passes over parts of each batch: the optimizer sees the same gradients."""
    for site in reversed(evidence.sites):
        loop = site.source.around(site.node, ast.For)
        if loop and site.statement in loop.body and (patches := _split_batch(site, loop, fits)):
            normalises = not isinstance(model, Module) or _has_batch_norm(model)
            steps = [
                "The loss is taken to be a mean over the batch.",
                *["BatchNorm layers will see smaller batches."] * normalises,
            ]
            title = f"Accumulate gradients over parts of {fits}"
            return _fix(evidence, title, patches, steps, changes_results=normalises)
    return ()


def _split_batch(site: Site, loop: ast.For, fits: int) -> list[Patch]:
    source, body = site.source, loop.body
    batch = [
        name
        for name in sorted(names(loop.target))
        if isinstance(value := site.frame.names.get(name), Tensor) and value.shape
    ]
    backward = next((s for s in body if isinstance(s, ast.Expr) and called(s.value) == "backward"), None)
    loss = dotted(receiver(backward.value) or backward) if isinstance(backward, ast.Expr) else ""
    if not (backward and batch and loss.isidentifier()) or "sum" in source.text:
        return []
    preparing = (
        s
        for s in body
        if not (names(s, context=ast.Store) and names(s, context=ast.Store) <= {*batch}) and names(s) & {*batch}
    )
    first = next(preparing, backward)
    passes, after = body[body.index(first) : body.index(backward) + 1], body[body.index(backward) + 1 :]
    simple = all(isinstance(s, ast.Assign) and not updated(s) for s in passes[:-1]) and any(
        assigned(s, loss) for s in passes
    )
    if not simple or site.statement not in passes or (names(*passes, context=ast.Store) - {loss}) & names(*after):
        return []
    parts = [name for name in batch if name in names(*passes)]
    splits = ", ".join(f"{name}.split({fits})" for name in parts)
    header = (
        f"batch_loss = 0\nfor {', '.join(f'{name}_part' for name in parts)} in "
        f"{f'zip({splits})' if parts[1:] else splits}:"
    )
    renames = [
        rewrite.replace(source, node, f"{node.id}_part")
        for node in in_scope(*passes)
        if isinstance(node, ast.Name) and node.id in parts
    ]
    inner = f"{source.indent(backward)}    "
    weighted = (
        f"{loss} = {loss} * len({parts[0]}_part) / len({parts[0]})\n{inner}{loss}.backward()\n"
        f"{inner}batch_loss += {loss}.detach()"
    )
    return [
        *rewrite.nest(source, passes, header),
        *renames,
        rewrite.replace(source, backward, weighted),
        rewrite.insert_after(source, backward, f"{loss} = batch_loss"),
    ]


def _in_parts(evidence: Evidence, fits: int) -> tuple[Fix, ...]:
    """Feed one large tensor to a model in parts, where no gradient is needed."""
    interpreter = evidence.interpreter("device")
    for site, scope in zip(evidence.sites, interpreter.plan.stack, strict=True):
        call, source = site.node, site.source
        if not (isinstance(call, ast.Call) and len(call.args) == 1 and not call.keywords) or scope.module:
            continue
        whole = receiver(call.args[0]) or call.args[0] if is_move(call.args[0]) else call.args[0]
        model, data = interpreter.evaluate(scope, call.func), interpreter.evaluate(scope, whole)
        if (
            isinstance(model, Module)
            and model.package in ("", "torch")
            and isinstance(data, Tensor)
            and not trains(evidence, site, site.statement)
        ):
            patches = [
                *rewrite.surround(source, call, "torch.cat([", f" for part in {source.segment(whole)}.split({fits})])"),
                rewrite.replace(source, whole, "part"),
            ]
            no_grad = without_gradients(evidence)
            differs = model.constant(".training") and _has_batch_norm(model)
            steps = ["BatchNorm layers in training mode will see smaller batches."] * bool(differs)
            return _fix(
                evidence, f"Run it in parts of {fits}", [*no_grad, *patches], steps, changes_results=bool(differs)
            )
    return ()
