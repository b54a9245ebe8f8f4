"""Finds where code sets an environment variable or names a device. Lint and the live rules share these."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from nbdoctor.source import rewrite
from nbdoctor.source.shell import shell_lines
from nbdoctor.source.syntax import argument, called, dotted, in_scope, keyword, receiver, string
from nbdoctor.source.text import Patch, Source

PORTABLE = '"cuda" if torch.cuda.is_available() else "cpu"'
GUARD = re.compile(r"is_available|device_count|(?i:cuda|gpu)")
STARTS_CUDA = re.compile(
    r"\.cuda\(|torch\.cuda\.(?:is_available|init|current_device|get_device_\w+|mem_get_info|set_device)\(|\.to\(.cuda"
)


@dataclass(frozen=True)
class Setting:
    """One assignment to a variable.

    A `shell` or `child` one holds for its command alone, and a lone `export` for nothing.
    """

    source: Source
    line: int
    start: int  # the value's span, quotes included
    end: int
    value: str | None  # None if it is computed
    how: Literal["python", "child", "magic", "shell", "export"]

    def change(self, value: str) -> Patch:
        return Patch(self.source, self.start, self.end, f'"{value}"' if self.how in ("python", "child") else value)


def settings(source: Source, variable: str) -> list[Setting]:
    found = [*_in_python(source, variable), *_in_magics(source, variable)] if variable in source.text else []
    return sorted(found, key=lambda setting: setting.start)


def _in_python(source: Source, variable: str) -> Iterator[Setting]:
    for node in source.nodes(ast.AST):
        value: ast.expr | None = None
        match node:
            case ast.Assign(targets=[ast.Subscript(slice=key)]) if string(key) == variable:
                value = node.value
            case ast.Call(args=[key, value_given]) if string(key) == variable and called(node) in (
                "setdefault",
                "putenv",
            ):
                value = value_given
            case ast.keyword() if node.arg == variable:
                value = node.value
            case ast.Dict():
                value = next(
                    (v for key, v in zip(node.keys, node.values, strict=True) if string(key) == variable), None
                )
        if value:
            is_own = re.match(r"(os\.)?(environ[\[.]|putenv)", source.segment(source.statement(node)))
            how: Literal["python", "child"] = "python" if is_own else "child"
            yield Setting(source, value.lineno, source.start(value), source.end(value), string(value), how)


def _in_magics(source: Source, variable: str) -> Iterator[Setting]:
    for match in re.finditer(rf"(?m)^[ \t]*%(?:set_)?env +{variable}(?: *= *| +)(.*?)[ \t\r]*$", source.text):
        value = None if re.search("[${]", match[1]) else match[1]
        yield Setting(source, source.line_at(match.start()), *match.span(1), value, "magic")
    for number, command in shell_lines(source):
        if found := re.search(rf"""\b{variable}=("[^"]*"|'[^']*'|[^\s;&]*)""", source.lines[number - 1]):
            lone = not source.header and re.fullmatch(r"\s*(?:export|set) [^;&]*", command)
            start, end = (source.offset(number) + column for column in found.span(1))
            value = None if re.search("[${]", found[1]) else found[1].strip("\"'")
            yield Setting(source, number, start, end, value, "export" if lone else "shell")


def gpu_indices(source: Source) -> Iterator[tuple[ast.Constant, int]]:
    """Each literal that names a GPU by its number."""
    for node in source.nodes(ast.Constant):
        parent = source.parents[node]
        if match := re.fullmatch(r"cuda:(\d{1,3})", string(node) or ""):
            yield node, int(match[1])
        elif type(node.value) is int:
            direct = called(parent) in ("cuda", "set_device") or (
                called(parent) == "device" and "cuda" in source.segment(parent)
            )
            if direct or (isinstance(parent, ast.keyword) and parent.arg == "device"):
                yield node, node.value


def renumber(source: Source, node: ast.Constant, catch_up: str = "") -> Patch:
    """Name the first GPU instead."""
    return rewrite.replace(source, node, re.sub(r"\d+", "0", source.segment(node)), catch_up)


def unguarded_cuda(source: Source) -> Iterator[ast.expr]:
    """Each `.cuda()` call and "cuda" device that is used whether or not there is a GPU."""
    for node in source.nodes(ast.expr):
        if (called(node) == "cuda" and receiver(node)) or _is_cuda_device(source, node):
            tests = (outer.test for outer in source.ancestors(node) if isinstance(outer, ast.If | ast.IfExp))
            guarded = any(GUARD.search(source.segment(test)) for test in tests)
            if not guarded and not source.around(node, (ast.Try, ast.arguments)):
                yield node


def _is_cuda_device(source: Source, node: ast.expr) -> bool:
    if not re.fullmatch(r"cuda(:\d+)?", string(node) or ""):
        return False
    match source.parents[node]:
        case ast.keyword(arg="device" | "map_location" | "device_map"):
            return True
        case ast.Assign(targets=[target]):
            return "dev" in dotted(target).lower()
        case parent:
            return called(parent) in ("to", "device", "Generator")


def make_portable(source: Source, node: ast.expr, device: str = PORTABLE, catch_up: str = "") -> Patch:
    """Use `device` in the place of something that `unguarded_cuda` found."""
    if isinstance(node, ast.Call):
        return Patch(source, source.end(node.func) - len("cuda"), source.end(node), f"to({device})", catch_up)
    return rewrite.replace(source, node, device.replace('"cuda"', source.segment(node)), catch_up)


def loads_without_map_location(source: Source) -> Iterator[ast.Call]:
    for call in source.nodes(ast.Call):
        is_load = dotted(call.func) in ("torch.load", "torch.jit.load")
        if is_load and not argument(call, 1, "map_location") and not keyword(call, None):
            yield call


def late_masks(cells: Sequence[Source]) -> Iterator[Setting]:
    """The settings that change the mask after CUDA has started, which the kernel's own CUDA therefore never sees."""
    started, value = False, None
    for cell in cells:
        first_use = _cuda_start(cell) if not started and STARTS_CUDA.search(cell.text) else None
        for setting in settings(cell, "CUDA_VISIBLE_DEVICES"):
            if setting.how in ("python", "magic") and setting.value not in (None, value):
                value = setting.value
                if started or (first_use is not None and first_use < setting.start):
                    yield setting
        started = started or first_use is not None


def _cuda_start(cell: Source) -> int | None:
    calls = (node for node in in_scope(*cell.tree.body) if isinstance(node, ast.Call))
    return next((cell.start(call) for call in calls if STARTS_CUDA.search(cell.segment(call))), None)
