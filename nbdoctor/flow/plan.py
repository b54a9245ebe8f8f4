"""What following the code found, and the changes that put it right."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from nbdoctor.flow.scope import Scope, Want
from nbdoctor.live.values import Constant, Module, Objects, Optimizer, Tensor, Value
from nbdoctor.source import rewrite, syntax
from nbdoctor.source.code import Code
from nbdoctor.source.syntax import assigned
from nbdoctor.source.text import Patch, Source

Role = Literal["input", "tensor", "model", "part"]
CASTS = {"float32": ".float()", "float16": ".half()", "float64": ".double()", "bfloat16": ".bfloat16()"}


@dataclass(frozen=True)
class Culprit:
    name: str  # as the user would type it
    value: Value
    role: Role
    want: Want
    other: str  # what it clashes with
    why: str
    now: bool  # it caused this failure, as opposed to the next
    aliases: tuple[str, ...] = ()  # its names further down the stack

    @property
    def device(self) -> str:
        if isinstance(self.value, Module):
            return next((device for device in self.value.devices if device != self.want.device), "cpu")
        return self.value.device if isinstance(self.value, Tensor) else "cpu"

    @property
    def dtype(self) -> str:
        return self.value.dtypes[0] if isinstance(self.value, Module) else getattr(self.value, "dtype", "")


@dataclass(frozen=True)
class Location:
    """An object's path from a variable, and the outermost module on that path."""

    scope: Scope
    path: str
    root_path: str
    root: Value


@dataclass
class Plan:
    code: Code
    objects: Objects
    stack: list[Scope]
    culprits: list[Culprit] = field(default_factory=list)
    placed: dict[int, str] = field(default_factory=dict)  # the devices that objects will be on, by id
    run_again: list[tuple[Source, ast.stmt]] = field(default_factory=list)  # their results are stale after the fix
    prelude: list[str] = field(default_factory=list)  # for the live kernel alone
    caveats: list[str] = field(default_factory=list)  # how the fix changes results
    now: bool = False
    _patches: list[Patch] = field(default_factory=list)
    _rebindings: dict[tuple[Source, ast.stmt], dict[str, tuple[str, bool]]] = field(default_factory=dict)

    @property
    def patches(self) -> list[Patch]:
        lines = []
        for (source, statement), moves in self._rebindings.items():
            line = f"{', '.join(moves)} = {', '.join(value for value, _ in moves.values())}"
            at_top = all(top for _, top in moves.values())
            lines.append(rewrite.insert_before(source, statement, line, catch_up=line if at_top else ""))
        return [*lines, *self._patches]

    def add(self, *patches: Patch) -> None:
        self._patches += patches

    def place(self, module: Module, device: str) -> None:
        parts = [*(part for _, part in module.walk()), *(tensor for _, tensor in module.tensors())]
        self.placed |= {part.ident: device for part in parts if part.ident}

    def rebind(self, scope: Scope, statement: ast.stmt, name: str, value: str) -> None:
        """Put `name = value` before a statement, on one line with any others there."""
        self._rebindings.setdefault((scope.source, statement), {})[name] = value, scope.is_top

    def rebound_before(self, source: Source) -> Iterator[ast.stmt]:
        return (statement for owner, statement in self._rebindings if owner is source)

    def blame(
        self, name: str, value: Value, role: Role, want: Want, other: str, why: str, aliases: tuple[str, ...] = ()
    ) -> None:
        if all(culprit.name != name for culprit in self.culprits):
            self.culprits.append(Culprit(name, value, role, want, other, why, self.now, aliases))

    @cached_property
    def _index(self) -> tuple[dict[int, tuple[Scope, str, Value]], dict[int, tuple[Value, str]]]:
        """Each object's shortest path, from the outermost scope that reaches it; and what holds it inside a module."""
        paths: dict[int, tuple[Scope, str, Value]] = {}
        owners: dict[int, tuple[Value, str]] = {}
        text = self.stack[0].source.text if self.stack else ""
        for scope in self.stack:
            names = sorted({**scope.globals, **scope.names}.items(), key=lambda item: text.find(item[0]) % 10**9)
            clauses = (
                clause
                for outer in scope.source.ancestors(scope.failed or scope.node)
                for clause in getattr(outer, "generators", ())
            )
            fleeting = syntax.names(*(clause.target for clause in clauses))  # a comprehension's variables are gone
            waiting = [(name, value, False) for name, value in names if value and name not in fleeting]
            for path, value, in_module in waiting:
                if value.ident and value.ident not in paths:
                    paths[value.ident] = scope, path, value
                    in_module = isinstance(value, Module) or (in_module and value.is_container)
                    for key, member in value.members.items():
                        if member.ident:
                            waiting.append((path + key, member, in_module))
                            if in_module and (type(member) is not Value or member.members):
                                owners.setdefault(member.ident, (value, key))
        return paths, owners

    def locate(self, ident: int) -> Location | None:
        paths, owners = self._index
        if ident not in paths:
            return None
        scope, path, root = paths[ident]
        found, keys, visited = Location(scope, path, path, root), "", {ident}
        while ident in owners and owners[ident][0].ident not in visited:
            root, key = owners[ident]
            ident, keys = root.ident, key + keys
            visited.add(ident)
            if isinstance(root, Module) and paths[ident][0] is scope:
                found = Location(scope, paths[ident][1] + keys, paths[ident][1], root)
        return found

    def siblings(self, location: Location) -> list[Location]:
        """A model, and the others in the list or dict that holds it."""
        holder = location.root_path.rpartition("[")[0] if location.root_path.endswith("]") else ""
        held = (
            value.items for scope, path, value in self._index[0].values() if path == holder and scope is location.scope
        )
        others = (self.locate(item.ident) for items in held for item in items if isinstance(item, Module))
        return [location, *(other for other in others if other and other.root is not location.root)]

    def name_of(self, value: Value | None, fallback: str = "", whole: bool = False) -> str:
        """Its path; or with `whole`, that of the model which it is part of."""
        location = self.locate(value.ident) if value else None
        return fallback if not location else location.root_path if whole else location.path

    def optimizers(self, module: Module) -> Iterator[tuple[str, Optimizer]]:
        """The optimizers in variables that train some of a module."""
        own = {tensor.ident for _, tensor in module.tensors()}
        for name, value in self.stack[0].globals.items():
            if isinstance(value, Optimizer) and value.parameters & own:
                yield name, value

    def device_text(self, scope: Scope, device: str, at: tuple[Source, ast.AST] | None = None) -> str:
        """How code in a scope should name a device: as the user already does, if possible. `at` is an earlier place."""
        if module := scope.module:
            given = {name: value for name in scope.parameters[1:] if (value := scope.names.get(name))}
            parts = {name + key: part for name, value in given.items() for key, part in value.members.items()}
            for name, value in (given | parts).items():
                if isinstance(value, Tensor) and value.device == device:
                    return f"{name}.device"
            if module.is_a("LightningModule"):
                return "self.device"
            if weight := module.first_weight:  # in a DataParallel replica, `parameters()` is empty
                return f"self{weight[0]}.device"
        visible = {**scope.globals, **scope.names}
        visible |= {
            name + key: member
            for name, value in visible.items()
            if value
            for key, member in value.members.items()
            if "dev" in key
        }
        for name in sorted(visible, key=lambda name: (name != "device", len(name))):
            value = visible[name]
            fits = (
                isinstance(value, Constant)
                and self.resolve(value.value) == device
                and re.search("(?i)dev|cuda|gpu", name)
            )
            if fits and (not at or any(assigned(statement, name) for _, statement in self.code.earlier(name, *at))):
                return name
        return '"cuda"' if device == self.objects.current_device == "cuda:0" else f'"{device.replace("mps:0", "mps")}"'

    def resolve(self, device: object, current: str = "") -> str:
        """`cuda:0` for "cuda" or 0; nothing for what is not a device."""
        if type(device) is int:
            return f"cuda:{device}"
        if device == "cuda":
            return current or self.objects.current_device
        if isinstance(device, str) and re.fullmatch(r"cpu|meta|(cuda|mps|xpu|xla)(:\d+)?", device):
            return device if ":" in device or device in ("cpu", "meta") else f"{device}:0"
        return ""
