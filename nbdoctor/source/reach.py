"""The code that finishing a failed cell depends on: its statements, its functions and the settings that it reads."""

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from nbdoctor.source.code import Code, Site
from nbdoctor.source.syntax import called, dotted, names
from nbdoctor.source.text import FUNCTIONS, Patch, Source

PURE_CALLS = frozenset(
    {"device", "is_available", "device_count", "str", "int", "dict", "format", "Namespace", "SimpleNamespace"}
)
MOST_NAMES = 300
Place = tuple[Source, ast.stmt]


def is_setting(statement: ast.stmt) -> bool:
    """An assignment that can be run again at no cost, such as `device = torch.device("cuda")`."""
    calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
    return isinstance(statement, ast.Assign | ast.AnnAssign) and all(called(call) in PURE_CALLS for call in calls)


def remaining(site: Site) -> list[ast.stmt]:
    """The failed statement's outermost statement, and those after it."""
    body = site.scope.body
    return body[body.index(site.source.outermost(site.node, site.scope)) :]


def in_play(code: Code, sites: Sequence[Site]) -> list[Place]:
    """What runs first comes last."""
    found: dict[Place, None] = {}
    for site in sites:
        found |= dict.fromkeys(
            (site.source, s) for s in (remaining(site) if isinstance(site.scope, ast.Module) else [site.scope])
        )
    wanted = [(name, source) for source, statement in found for name in sorted(names(statement))]
    for index, (name, user) in enumerate(wanted):
        if index < MOST_NAMES and (place := _definition(code, name, user, sites[0])) and place not in found:
            if is_setting(place[1]) or isinstance(place[1], (*FUNCTIONS, ast.ClassDef)):
                found[place] = None
            wanted += [(other, place[0]) for other in sorted(names(place[1])) if (other, place[0]) not in wanted]
    return list(found)


def _definition(code: Code, name: str, user: Source, top: Site) -> Place | None:
    source = user if user.file else top.source
    limit = top.node if source is top.source else source.tree.body[-1]
    for cell, statement in code.earlier(name, source, limit):
        simple = isinstance(statement, ast.Assign | ast.AnnAssign) and name in names(statement, context=ast.Store)
        if simple or getattr(statement, "name", None) == name:
            return cell, statement
    return None


def patch_everywhere(code: Code, sites: Sequence[Site], find: Callable[[Source], Iterable[Patch]]) -> list[Patch]:
    """The patches from `find` that fall in the code in play. Changed settings, and those made from them, catch up."""
    places = in_play(code, sites)
    candidates = [patch for source in dict.fromkeys(source for source, _ in places) for patch in find(source)]
    patches: dict[Patch, bool] = {}
    changed: set[str] = set()
    lines = []
    for source, statement in reversed(places):
        fields = [field for field in statement.body if is_setting(field)] if isinstance(statement, ast.ClassDef) else []
        for part in [*fields, statement]:
            start, end = source.start(part), source.end(part)
            inside = [p for p in candidates if p.source is source and start <= p.start <= end and p not in patches]
            is_earlier = is_setting(part) and not (
                source is sites[0].source and start >= source.start(sites[0].statement)
            )
            patches |= dict.fromkeys(inside, is_earlier)
            if is_earlier and (inside or names(part, context=ast.Load) & changed):
                owner = getattr(statement, "name", "")
                target = part.targets[0] if isinstance(part, ast.Assign) else getattr(part, "target", part)
                value = source.patched(inside, source.start(getattr(part, "value", None) or part), end)
                lines.append(f"{owner}.{dotted(target)} = {value}" if owner else source.patched(inside, start, end))
                changed |= {owner} if owner else names(part, context=ast.Store)
    return [replace(patch, catch_up="\n".join(lines)) if catches_up else patch for patch, catches_up in patches.items()]
