"""Memory that autograd's graphs, or a loop's results, pile up."""

import ast
import re
from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.live.values import Module, Tensor
from nbdoctor.report import Finding
from nbdoctor.rules.execution.out_of_memory.shortage import RELEASE_TRACEBACK, Shortage
from nbdoctor.rules.summary import free_argument, holder_detail
from nbdoctor.source import rewrite
from nbdoctor.source.code import Site
from nbdoctor.source.cure import cure
from nbdoctor.source.effects import updated
from nbdoctor.source.reach import in_play
from nbdoctor.source.syntax import called, in_scope, names
from nbdoctor.source.text import LOOPS, Patch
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


def _accumulations(site: Site, name: str) -> Iterator[tuple[ast.stmt, ast.expr]]:
    """The loop around the failure that adds to a variable, and what it adds."""
    for loop in site.source.ancestors(site.node):
        for node in in_scope(loop) if isinstance(loop, LOOPS) else ():
            assert isinstance(loop, ast.stmt)
            if updated(node) == name:
                added = node.args[-1] if isinstance(node, ast.Call) and node.args else getattr(node, "value", None)
                yield loop, added.right if isinstance(node, ast.Assign) and isinstance(added, ast.BinOp) else added  # type: ignore[misc]


def leak(evidence: Evidence, shortage: Shortage) -> Finding | None:
    for holder in evidence.census.holders:
        if holder.kind not in ("container", "tensor") or holder.bytes < shortage.allocated / 3:
            continue
        for site in reversed(evidence.sites):
            if not (found := next(_accumulations(site, holder.variable), None)) or not found[1]:
                continue
            (loop, added), name, source = found, holder.variable, site.source
            graphs = holder.parts.get("graphs", 0) > holder.bytes / 2
            prelude, patches = [RELEASE_TRACEBACK], []
            if not trains(evidence, site, loop):
                patches += rewrite.nest(source, [loop], NO_GRAD) if graphs else []
            elif any(called(node) == "backward" and name in names(node) for node in in_scope(*site.scope.body)):
                continue  # the graphs are kept on purpose
            conversion = ".detach()" if graphs else ".detach().cpu()"
            if not patches:
                patches += rewrite.append(
                    source, added, conversion.removeprefix(".detach()" * (called(added) == "detach"))
                )
            if not holder.is_local:
                prelude.append(
                    f"{name} = {name}.detach()"
                    if holder.kind == "tensor"
                    else f"%nbdoctor free {free_argument(name)}"
                    if not graphs
                    else f"{name}[:] = [item.detach() for item in {name}]"
                )
            return Finding(
                f"{code(name)} keeps {'the graph' if graphs else 'the output'} of every step: {size(holder.bytes)} so far",
                "A tensor that requires grad keeps all the activations that led to it."
                if graphs
                else "Results that stay on the GPU add up.",
                (
                    *shortage.facts,
                    f"{code(name)}: {holder_detail(holder)}",
                    f"{source.where(added.lineno)} adds {code(source.segment(added))} to it",
                ),
                (
                    cure(
                        "Keep the results without their graphs" if graphs else "Keep the results on the CPU",
                        evidence.code,
                        evidence.sites,
                        patches,
                        prelude=prelude,
                        late=True,
                    ),
                ),
            )
    return None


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
