"""Memory that is held by something which the failed code does not use."""

import ast

from nbdoctor.evidence import Evidence
from nbdoctor.live.memory import Holder
from nbdoctor.report import Finding
from nbdoctor.rules.execution.out_of_memory.shortage import RELEASE_TRACEBACK, Shortage
from nbdoctor.rules.summary import free_argument, holder_detail
from nbdoctor.source import rewrite
from nbdoctor.source.cure import cure
from nbdoctor.source.reach import in_play
from nbdoctor.source.syntax import names
from nbdoctor.words import code, listing, size


def earlier_traceback(evidence: Evidence, shortage: Shortage) -> Finding | None:
    """The previous error's frames held memory until this one replaced them."""
    previous = evidence.past.previous_failure
    returned = shortage.allocated - evidence.census.allocated.get(shortage.device, 0)
    if previous in (None, "out-of-memory") or returned < max(shortage.missing, shortage.allocated / 3):
        return None
    return Finding(
        f"The previous error's traceback was holding {size(returned)}",
        "IPython keeps the last traceback for `%debug`, and with it every variable of its frames.",
        (*shortage.facts, "that memory came back when this error replaced it"),
        (cure("Carry on, now that it is free", evidence.code, evidence.sites, [], prelude=[RELEASE_TRACEBACK]),),
    )


def unused(evidence: Evidence, shortage: Shortage) -> Finding | None:
    needed, rebound = _needed_names(evidence)
    idle = [
        holder
        for holder in evidence.census.holders
        if holder.device == shortage.device and holder.kind != "traceback" and not holder.is_local
        if not needed & {holder.name, *holder.shared_with} and "the last traceback" not in holder.shared_with
        if holder.bytes > shortage.allocated / 20
    ]
    freed = sum(holder.bytes for holder in idle)
    if (
        not idle
        or freed < max(shortage.missing, shortage.allocated / 5)
        or not isinstance(evidence.sites[0].scope, ast.Module)
    ):
        return None
    first, site = idle[0], evidence.sites[0]
    lines = "\n".join(
        dict.fromkeys(line for holder in idle for line in _release(evidence, holder, holder.name in rebound))
    )
    patch = rewrite.insert_before(site.source, site.source.outermost(site.node), lines, lines)
    deletes = any(holder.kind == "history" for holder in idle)
    if first.kind == "history":
        title, explanation = (
            "IPython's output history",
            "A cell's last value is kept in `Out` and `_`, even after `del`. "
            "A `;` at the end of the cell prevents that.",
        )
    elif first.name in rebound:
        title, explanation = (
            f"The old {code(first.name)}",
            "It stays until the new one is complete, so for a moment both must fit.",
        )
    elif first.kind == "exception":
        title, explanation = (
            f"The exception in {code(first.name)}",
            "An exception keeps its traceback, and with it every variable of those frames.",
        )
    else:
        title, explanation = (
            code(first.name),
            "The failed code does not use it. On the CPU it stays whole, and can be moved back.",
        )
    steps = ["It drops the cached outputs that hold GPU memory."] * deletes
    fix = cure(
        f"Free {listing((holder.name for holder in idle), 3)}",
        evidence.code,
        evidence.sites,
        [patch],
        prelude=[RELEASE_TRACEBACK],
        steps=steps,
        risk="costly" if deletes else "safe",
        late=True,
    )
    facts = (f"{code(holder.name)}: {holder_detail(holder)}" for holder in idle[:3])
    return Finding(
        f"{title} still holds {size(first.bytes)} of the GPU", explanation, (*shortage.facts, *facts), (fix,)
    )


def _needed_names(evidence: Evidence) -> tuple[set[str], set[str]]:
    """The variables that the remaining code reads, and those that it only assigns anew."""
    needed: set[str] = set()
    rebound: set[str] = set()
    for _, statement in in_play(evidence.code, evidence.sites):
        needed |= names(statement, context=ast.Load) - rebound
        if isinstance(statement, ast.Assign):
            rebound |= names(statement, context=ast.Store) - needed
    return needed, rebound


def _release(evidence: Evidence, holder: Holder, rebound: bool) -> list[str]:
    name = holder.name
    history = ["%nbdoctor free out"] * any(other.startswith(("Out[", "_")) for other in (name, *holder.shared_with))
    if holder.kind == "history":
        return ["%nbdoctor free out"]
    if holder.kind == "exception":
        return [f"%nbdoctor free {free_argument(name)}"]
    if holder.kind == "optimizer":
        return [f"{name}.load_state_dict({name}.state_dict())"] * (not rebound)
    if holder.kind == "module":  # on Run All, a name that is about to be bound again may not be bound yet
        return [f'if "{name}" in globals():\n    {name}.cpu()' if rebound else f"{name}.cpu()"]
    aliases = [other for other in holder.shared_with if other.isidentifier() and other[0] != "_"]
    return [f"%nbdoctor free {' '.join(map(free_argument, [name, *aliases]))}", *history]
