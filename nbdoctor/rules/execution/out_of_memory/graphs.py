"""Memory that autograd's graphs, or a loop's results, pile up."""

import ast
import re
from dataclasses import replace

from nbdoctor.evidence import Evidence
from nbdoctor.live.memory import Holder
from nbdoctor.live.values import Module, Tensor, Value
from nbdoctor.report import Finding, Fix
from nbdoctor.rules.advice import advise
from nbdoctor.rules.execution.out_of_memory.shortage import RELEASE_TRACEBACK, Shortage
from nbdoctor.rules.summary import free_argument, holder_detail
from nbdoctor.source import rewrite
from nbdoctor.source.code import Site
from nbdoctor.source.cure import cure
from nbdoctor.source.effects import root_name, updated
from nbdoctor.source.reach import in_play
from nbdoctor.source.syntax import called, in_scope, names, receiver
from nbdoctor.source.text import LOOPS, Patch, Source
from nbdoctor.words import code, size

NO_GRAD = "with torch.no_grad():"
NEEDS_GRADIENTS = re.compile(r"\.(backward|step|fit|fit_one_cycle)\(|\bgrad\(|(?i:trainer)\w*\.train\(")


def trains(evidence: Evidence, site: Site, statement: ast.stmt) -> bool:
    """Whether gradients are needed by a statement, by what follows it, or by the functions that it calls."""
    later = [
        s
        for s in in_scope(*site.scope.body)
        if isinstance(s, ast.stmt) and site.source.start(s) >= site.source.start(statement)
    ]
    wanted = names(*later)
    defined = [s for _, s in in_play(evidence.code, evidence.sites) if getattr(s, "name", None) in wanted]
    return any(NEEDS_GRADIENTS.search(ast.unparse(part)) for part in (*later, *defined))


def _accumulation(site: Site, name: str) -> tuple[ast.stmt, ast.expr] | None:
    """The loop around the failure that adds to a variable, and what it adds."""
    for loop in (outer for outer in site.source.ancestors(site.node) if isinstance(outer, LOOPS)):
        for node in in_scope(loop):
            match node:
                case ast.Assign(targets=[ast.Subscript() as entry], value=added) if root_name(entry) == name:
                    return loop, added
                case ast.Call(args=[*_, added]) | ast.AugAssign(value=added) if updated(node) == name:
                    return loop, added
                case ast.Assign(value=ast.BinOp(right=added)) if updated(node) == name:
                    return loop, added
    return None


def _lighten(source: Source, node: ast.expr, value: Value | None, to_cpu: bool) -> list[Patch]:
    """Keep a value without its graph, or on the CPU. `value` is one that an earlier round kept."""
    if isinstance(value, Module):
        return rewrite.append(source, node, ".cpu()")
    if isinstance(value, Tensor):
        suffix = ".detach()" * (called(node) != "detach") + ".cpu()" * to_cpu
        return rewrite.append(source, node, suffix) if value.device != "cpu" or value.requires_grad else []
    parts = node.values if isinstance(node, ast.Dict) else getattr(node, "elts", [])
    pairs = zip(parts, value.items if value else (), strict=False)
    return [patch for part, item in pairs for patch in _lighten(source, part, item, to_cpu)]


def leak(evidence: Evidence, shortage: Shortage) -> Finding | None:
    for holder in evidence.census.holders:
        if holder.kind in ("container", "tensor") and holder.bytes > shortage.allocated / 3:
            for site in reversed(evidence.sites):
                if found := _accumulation(site, holder.variable):
                    return _growing(evidence, shortage, holder, site, *found)
            if hooked := _filled_by_hook(evidence, shortage, holder):
                return hooked
    return None


def _growing(
    evidence: Evidence, shortage: Shortage, holder: Holder, site: Site, loop: ast.stmt, added: ast.expr
) -> Finding | None:
    name, source = holder.variable, site.source
    if any(called(node) == "backward" and name in names(node) for node in in_scope(*site.scope.body)):
        return None  # the graphs are kept on purpose
    graphs = holder.parts.get("graphs", 0) > holder.bytes / 2
    kept = site.frame.names.get(name) or evidence.objects.globals.get(site.frame.function.scope, {}).get(name)
    if graphs and not trains(evidence, site, loop):
        patches = rewrite.nest(source, [loop], NO_GRAD)
    else:
        patches = _lighten(source, added, kept.items[0] if kept and kept.items else kept, to_cpu=not graphs)
    prelude = [RELEASE_TRACEBACK]
    if isinstance(kept, Tensor) and not holder.is_local:
        prelude.append(f"{name} = {name}.detach()")
    elif (
        graphs
        and kept
        and kept.is_a("list")
        and all(isinstance(item, Tensor) for item in kept.items)
        and not holder.is_local
    ):
        prelude.append(f"{name}[:] = [item.detach() for item in {name}]")
    elif not holder.is_local:
        prelude.append(f"%nbdoctor free {free_argument(name)}")
    what = "the graph" if graphs else "a model" if "parameters" in holder.parts else "the output"
    title = "Keep the results without their graphs" if graphs else "Keep the results on the CPU"
    return Finding(
        f"{code(name)} keeps {what} of every round: {size(holder.bytes)} so far",
        "A tensor that requires grad keeps all the activations that led to it."
        if graphs
        else "Results that stay on the GPU add up.",
        (
            *shortage.facts,
            f"{code(name)}: {holder_detail(holder)}",
            f"{source.where(added.lineno)} adds {code(source.segment(added))} to it",
        ),
        (cure(title, evidence.code, evidence.sites, patches, prelude=prelude, late=True),)
        if patches
        else advise(title, "Add only what you need of each result, with `.detach().cpu()`."),
    )


def _filled_by_hook(evidence: Evidence, shortage: Shortage, holder: Holder) -> Finding | None:
    for cell in evidence.code.mentioning(holder.variable) if evidence.code.mentioning("_hook(") else ():
        for node in cell.nodes(ast.Call):
            function = cell.around(node, (ast.Lambda, ast.FunctionDef))
            if function and updated(node) == holder.variable and "hook" in cell.segment(cell.outermost(function)):
                steps = (
                    "Keep the handle that registering it returns and call its `.remove()`, "
                    "or have it keep `.cpu()` copies.",
                    f"Then move what it has kept with `%nbdoctor free {free_argument(holder.variable)}`.",
                )
                return Finding(
                    f"A hook adds to {code(holder.variable)} in every forward pass: {size(holder.bytes)} so far",
                    "A hook keeps running until it is removed.",
                    (*shortage.facts, f"{cell.where(node.lineno)}: {code(cell.segment(node))}"),
                    _hook_keeps_cpu_copies(evidence, cell, node, holder) + advise("Remove the hook", *steps),
                )
    return None


def _hook_keeps_cpu_copies(evidence: Evidence, cell: Source, keep: ast.Call, holder: Holder) -> tuple[Fix, ...]:
    """Only for a lambda that is the notebook's one hook: then it is known which registered function to replace."""
    hook = cell.around(keep, ast.Lambda)
    registration = cell.parents[hook] if hook else None
    layer, count = receiver(registration), sum(c.text.count("_hook(") for c in evidence.code.cells)
    if not (hook and layer and keep.args and called(registration) == "register_forward_hook" and count == 1):
        return ()
    if cell.parents[cell.statement(hook)] is not cell.tree:
        return ()
    patches = _lighten(cell, keep.args[-1], Tensor(device="cuda"), to_cpu=True)
    hooks = f"{cell.segment(layer)}._forward_hooks"
    catch_up = f"{hooks}[max({hooks})] = {cell.patched(patches, cell.start(hook), cell.end(hook))}"
    patches = [replace(patch, catch_up=catch_up) for patch in patches]
    prelude = [f"{RELEASE_TRACEBACK} {free_argument(holder.variable)}"]
    steps = [f"What the hook has kept so far stays in {code(holder.variable)}, ahead of what it adds now."]
    return (
        cure("Have the hook keep CPU copies", evidence.code, evidence.sites, patches, prelude=prelude, steps=steps),
    )


def graph_bytes(evidence: Evidence) -> int:
    """What the failed step's forward pass has put by for a backward pass."""
    in_step = (holder for holder in evidence.census.holders if holder.kind == "traceback" or holder.is_local)
    return sum(holder.parts.get("tensors", 0) for holder in in_step) + sum(
        h.parts.get("graphs", 0) for h in evidence.census.holders
    )


def without_gradients(evidence: Evidence) -> list[Patch]:
    """`no_grad` around the innermost of the failed statements that is outside any model, if it needs no gradients."""

    tracked = any(
        isinstance(v, Tensor) and v.requires_grad and not v.is_a("Parameter")
        for f in evidence.objects.frames
        for v in f.names.values()
    )
    for site in reversed(evidence.sites) if tracked else ():
        if not isinstance(site.frame.names.get("self"), Module) and not isinstance(site.statement, ast.Return):
            around = [outer for outer in site.source.ancestors(site.node) if isinstance(outer, LOOPS)]
            for statement in [*reversed(around), site.statement]:
                is_whole_lines = site.source.indent(statement) is not None
                if is_whole_lines and not trains(evidence, site, statement):
                    return rewrite.nest(site.source, [statement], NO_GRAD)
            return []
    return []


def inference(evidence: Evidence, shortage: Shortage) -> Finding | None:
    held = graph_bytes(evidence)
    room = shortage.free + shortage.cached + held
    if held < shortage.allocated / 3 or 3 * shortage.request > room or not (patches := without_gradients(evidence)):
        return None
    return Finding(
        f"Inference keeps {size(held)} of activations for a backward pass that never comes",
        "`model.eval()` does not turn gradients off; `torch.no_grad()` does.",
        (*shortage.facts, "nothing in this code calls `backward`"),
        (cure("Turn gradients off", evidence.code, evidence.sites, patches, prelude=[RELEASE_TRACEBACK], late=True),),
    )
