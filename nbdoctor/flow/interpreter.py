"""Follows frames and statements over descriptions of values. None stands for a value that it cannot know."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

from nbdoctor.flow import clashes, expressions, layer_calls, origins
from nbdoctor.flow.clashes import tensors_in
from nbdoctor.flow.conversions import converted
from nbdoctor.flow.index_check import IndexCheck
from nbdoctor.flow.mend_modules import ModuleMender
from nbdoctor.flow.plan import Plan
from nbdoctor.flow.scope import Operand, Scope, Want
from nbdoctor.live.values import Constant, Function, Module, Objects, Tensor, Value
from nbdoctor.source.code import Code, Site
from nbdoctor.source.syntax import assigned, called, dotted, is_move, names
from nbdoctor.source.text import FUNCTIONS

Goal = Literal["device", "dtype", "host", "indices"]
DEEPEST_CALL = 12
MOST_STEPS = 30_000


class Interpreter:
    def __init__(self, code: Code, objects: Objects, sites: Sequence[Site], goal: Goal) -> None:
        self.goal, self.objects = goal, objects
        self.spaces: dict[int, dict[str, Value | None]] = {key: dict(space) for key, space in objects.globals.items()}
        stack: list[Scope] = []
        for site in sites:
            space = self.spaces.setdefault(site.frame.function.scope, {})
            if isinstance(site.scope, ast.Module):
                space |= site.frame.names
            own: dict[str, Value | None] = space if isinstance(site.scope, ast.Module) else {**site.frame.names}
            stack.append(Scope(site.source, site.scope, own, space, failed=site.node))
        for outer, inner in pairwise(stack):
            outer.inner = inner
        self.plan = Plan(code, objects, stack)
        self.index_check = IndexCheck() if goal == "indices" else None
        self.is_watching = False  # what ran before the failure is known to be sound
        self.current_device = objects.current_device
        self.forced_device = "cpu"  # where a CPU model with CPU inputs belongs
        self.replicas = False  # the failure was in a copy that DataParallel made
        self.clashing_layer: Module | None = None
        self.depth = self.steps = 0
        layers = (frame.names.get("self") for frame in reversed(objects.frames))
        self.failed_layer = next((layer for layer in layers if isinstance(layer, Module) and layer.devices), None)

    def from_failure(self) -> Plan:
        self._resume(self.plan.stack[0])
        return self.plan

    def from_start(self, scope: Scope, block: Sequence[ast.stmt]) -> Plan:
        """Go over code that has run: for a fault that shows later than it is made."""
        self.is_watching, self.plan.now = self.goal != "indices", False
        self._block(replace(scope, failed=None, inner=None) if self.goal == "indices" else scope, block)
        return self.plan

    # ---- Frames

    def _resume(self, scope: Scope) -> None:
        """Follow a live frame from its failed statement to its end."""
        assert scope.failed
        source, statement = scope.source, scope.source.statement(scope.failed)
        self._statement(scope, statement)
        if scope.inner and not self.is_watching:  # it was reached by something other than a call
            self._resume(scope.inner)
        self.is_watching, self.plan.now = True, False
        for outer in source.ancestors(statement):
            if outer is scope.node:
                break
            if isinstance(outer, ast.stmt):
                block = source.block(outer)
                self._block(scope, block[block.index(outer) + 1 :])

    def arrive(self, scope: Scope, node: ast.AST) -> None:
        if node is scope.failed and not self.is_watching and not scope.inner:
            self.is_watching = self.plan.now = True

    def descend(self, scope: Scope, callee: Operand, arguments: list[Operand]) -> Value | None:
        """Go on in the live frame that this call led to."""
        inner = scope.inner
        assert inner and isinstance(inner.node, FUNCTIONS)
        owner = inner.names.get("self")
        direct = isinstance(callee.value, Function) or (callee.value and owner and callee.value.ident == owner.ident)
        if direct or called(scope.failed) == inner.node.name:
            inner.arguments = self._match(inner, arguments, skip_first=inner.parameters[:1] == ["self"])
        else:  # a library lies between; only the objects themselves tell which argument is which
            passed = {
                o.value.ident: o
                for o in (*arguments, *(o for o, _ in tensors_in(*arguments)))
                if o.value and o.value.ident > 0
            }
            inner.arguments = {
                name: passed[v.ident] for name in inner.parameters if (v := inner.names.get(name)) and v.ident in passed
            }
        self._resume(inner)
        if not self.plan.culprits and isinstance(callee.value, Module):
            self.plan.now = True
            layer_calls.call_opaque(self, callee, callee.value, arguments)
            self.plan.now = False
        elsewhere = isinstance(callee.value, Module) and not direct
        return Tensor(device=self.current_device) if elsewhere and self.goal == "device" else inner.returned

    def _match(self, scope: Scope, arguments: list[Operand], skip_first: bool) -> dict[str, Operand]:
        positional = [argument for argument in arguments if not argument.key]
        return dict(zip(scope.parameters[skip_first:], positional, strict=False)) | {
            a.key: a for a in arguments if a.key
        }

    def enter(self, function: Function, arguments: list[Operand], owner: Value | None = None) -> Value | None:
        """Follow a call of one of the user's functions from its start."""
        found = self.plan.code.definition(function)
        if not found or self.depth >= DEEPEST_CALL:
            return None
        scope = Scope(*found, {}, self.spaces.get(function.scope, {}))
        scope.arguments = self._match(scope, arguments, function.is_method)
        signature = found[1].args
        defaults = zip(reversed(scope.parameters), reversed(signature.defaults), strict=False)
        scope.names = dict.fromkeys(scope.parameters) | {
            name: self.evaluate(scope, default) for name, default in defaults
        }
        scope.names |= {name: operand.value for name, operand in scope.arguments.items()}
        if function.is_method and scope.parameters:
            scope.names[scope.parameters[0]] = owner
        self.depth += 1
        self._block(scope, found[1].body)
        self.depth -= 1
        return scope.returned

    def replicate(self, callee: Operand, module: Module, arguments: list[Operand]) -> Value | None:
        """DataParallel scatters its inputs, and runs a copy of the module on each GPU."""
        home, placed = self.current_device, dict(self.plan.placed)
        if "cpu" in module.devices and module.ident not in placed and self.is_watching:
            ModuleMender(self.plan, Want(home), "DataParallel").mend(callee, module)
        elif self.replicas and self.plan.now:
            self.current_device = "cuda:1"
            layer_calls.call_method(self, callee, module, "cuda", [])
            scattered = [
                Operand(a.scope, None, converted(a.value or Value(), Want("cuda:1")), a.key) for a in arguments
            ]
            layer_calls.call(self, callee, module, scattered)
            self.current_device, self.plan.placed = home, placed
        return Tensor(device=home)

    def outermost_name(self, operand: Operand) -> str:
        """The caller's name for what a function was given."""
        operand = operand.whole or operand
        passed = operand.scope.arguments.get(operand.text)
        is_unmoved = passed and getattr(passed.value, "device", "") == getattr(operand.value, "device", "")
        if passed and is_unmoved and (passed.node or passed.whole):
            return self.outermost_name(passed)
        return operand.text or "its input"

    def move_its_maker(self, operand: Operand, want: Want, other: str) -> bool:
        """A CPU model's output is no culprit: the model is. Moving only the output would leave the work on the CPU."""
        scope, node = operand.scope, operand.node
        if isinstance(node, ast.Name):
            history = origins.history(self.plan.code, scope, node.id, node)
            place, statement = next(((p, s) for p, s in history if origins.binds(s, node.id)), (None, None))
            node = assigned(statement, node.id) if statement and place is scope.source else None
        while (
            isinstance(node, ast.Call)
            and isinstance(node.func, ast.Attribute)
            and isinstance(node.func.value, ast.Call)
            and not is_move(node)
        ):
            node = node.func.value
        if not isinstance(node, ast.Call) or want.device in ("", "cpu") or self.forced_device != "cpu":
            return False
        watching, self.is_watching = self.is_watching, False
        maker = self.evaluate(scope, node.func) if dotted(node.func)[:1].isidentifier() else None
        self.is_watching = watching
        if not (isinstance(maker, Module) and maker.ident and maker.dtypes and maker.devices == ("cpu",)):
            return False
        self.forced_device, blamed = want.device, len(self.plan.culprits)
        ModuleMender(self.plan, Want(want.device), other).mend(Operand(scope, node.func, maker), maker)
        self.plan.now, now = False, self.plan.now
        result = self.evaluate(scope, node)
        self.forced_device, self.plan.now = "cpu", now
        if isinstance(operand.node, ast.Name):
            scope.names[operand.node.id] = result
            self.plan.run_again.append((scope.source, scope.source.statement(node)))
        return len(self.plan.culprits) > blamed or maker.ident in self.plan.placed

    # ---- Statements

    def _block(self, scope: Scope, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self._statement(scope, statement)
            if isinstance(statement, ast.Return | ast.Raise):
                break

    def _statement(self, scope: Scope, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign(targets=targets, value=node):
                value = self.evaluate(scope, node)
                for target in targets:
                    self.assign(scope, target, value, node)
            case ast.AnnAssign(target=target, value=ast.expr() as node):
                self.assign(scope, target, self.evaluate(scope, node), node)
            case ast.AugAssign(target=target, value=node):
                operands = [self.operand(scope, target), self.operand(scope, node)]
                self.arrive(scope, statement)
                result = clashes.combine(self, operands)
                if isinstance(target, ast.Name):
                    scope.names[target.id] = result
            case ast.Return(value=ast.expr() as node):
                scope.returned = self.evaluate(scope, node) or scope.returned
            case ast.Expr(value=node) | ast.Assert(test=node):
                self.evaluate(scope, node)
            case ast.If(test=test):
                truth = self.evaluate(scope, test)
                known = isinstance(truth, Constant) and type(truth.value) is bool
                # Where the test is unknown, the body comes last: it is the branch that usually holds the move.
                for taken, block in ((False, statement.orelse), (True, statement.body)):
                    if not known or getattr(truth, "value", None) is taken:
                        self._block(scope, block)
            case ast.For(target=target, iter=node):
                for element in expressions.elements(self, self.evaluate(scope, node)):
                    self.assign(scope, target, element, None)
                    self._block(scope, statement.body)
            case ast.While() | ast.Try():
                self._block(scope, statement.body)
            case ast.With(items=items):
                scope.names |= dict.fromkeys(names(*items, context=ast.Store))
                self._block(scope, statement.body)
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name) if self.goal != "indices":
                scope.names[name] = None

    def assign(self, scope: Scope, target: ast.expr, value: Value | None, node: ast.expr | None) -> None:
        if isinstance(target, ast.Name):
            scope.names[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            if value and len(value.items) == len(target.elts):
                parts: Sequence[Value | None] = value.items
            else:  # several results of one operation, or the parts of a batch, lie on one device
                parts = [Tensor(device=value.device) if isinstance(value, Tensor) else None] * len(target.elts)
            for part, item in zip(target.elts, parts, strict=True):
                self.assign(scope, part, item, None)
        elif isinstance(target, ast.Subscript | ast.Attribute):
            owner = self.operand(scope, target.value)
            if isinstance(owner.value, Tensor) and isinstance(target, ast.Subscript):
                index = self.operand(scope, target.slice)
                self.arrive(scope, target)
                advanced = clashes.on_gpu(index)
                if advanced or self.plan.now:
                    clashes.combine(self, [owner, Operand(scope, node, value), *([index] if advanced else [])])
            elif owner.value and (key := expressions.key_of(self, scope, target)):
                self.assign(
                    scope,
                    target.value,
                    replace(owner.value, members={**owner.value.members, key: value or Value()}),
                    None,
                )
            elif owner.value and owner.value.is_container:
                self.assign(scope, target.value, None, None)

    # ---- Expressions

    def operand(self, scope: Scope, node: ast.expr, key: str = "") -> Operand:
        return Operand(scope, node, self.evaluate(scope, node), key)

    def evaluate(self, scope: Scope, node: ast.expr) -> Value | None:
        self.steps += 1
        if self.steps > MOST_STEPS:
            return None
        value = expressions.value_of(self, scope, node)
        if node is scope.failed and self.is_watching:
            self.plan.now = False
        if isinstance(value, Tensor) and value.ident in self.plan.placed and isinstance(node, ast.Attribute):
            return replace(value, device=self.plan.placed[value.ident])
        return value
