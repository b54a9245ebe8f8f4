"""Follows statements and expressions over descriptions of values. None stands for a value that it cannot know."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Literal

from nbdoctor.flow import origins
from nbdoctor.flow.calls import HOST_LIBRARIES, Calls, tensors_in
from nbdoctor.flow.mend_modules import ModuleMender
from nbdoctor.flow.mend_tensors import converted
from nbdoctor.flow.plan import Plan
from nbdoctor.flow.scope import Operand, Scope, Want
from nbdoctor.live.values import Array, Constant, Function, Library, Module, Objects, Tensor, Value
from nbdoctor.source.code import Code, Site
from nbdoctor.source.syntax import assigned, called, dotted, is_move, names
from nbdoctor.source.text import FUNCTIONS

Goal = Literal["device", "dtype", "host", "indices"]
DEEPEST_CALL = 12
MOST_STEPS = 30_000
MOST_ROUNDS = 3  # of a loop over layers
COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Is: operator.is_, ast.IsNot: operator.is_not,
}  # fmt: skip
DTYPES = {"float": "float32", "half": "float16", "double": "float64", "long": "int64"}
DTYPES |= {name: name for name in ("float16", "bfloat16", "float32", "float64", "int32", "int64", "uint8", "bool")}


def sequence(items: Sequence[Value | None], kind: str = "tuple") -> Value:
    return Value(kinds=(kind,), members={f"[{index}]": item or Value() for index, item in enumerate(items)})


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
        self.calls = Calls(self)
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

    def _arrive(self, scope: Scope, node: ast.AST) -> None:
        if node is scope.failed and not self.is_watching and not scope.inner:
            self.is_watching = self.plan.now = True

    def _descend(self, scope: Scope, callee: Operand, arguments: list[Operand]) -> Value | None:
        """Go on in the live frame that this call led to."""
        inner = scope.inner
        assert inner and isinstance(inner.node, FUNCTIONS)
        owner = inner.names.get("self")
        direct = isinstance(callee.value, Function) or (callee.value and owner and callee.value.ident == owner.ident)
        if direct or called(scope.failed) == inner.node.name:
            inner.arguments = self._match(inner, arguments, skip_first=inner.parameters[:1] == ["self"])
        else:  # a library lies between; only the objects themselves tell which argument is which
            passed = {t.value.ident: t for a in arguments for t in (a, *tensors_in(a)) if t.value and t.value.ident > 0}
            inner.arguments = {
                name: passed[v.ident] for name in inner.parameters if (v := inner.names.get(name)) and v.ident in passed
            }
        self._resume(inner)
        if not self.plan.culprits and isinstance(callee.value, Module):
            self.plan.now = True
            self.calls.layer(callee, callee.value, arguments)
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
            self.calls.module_method(callee, module, "cuda", [])
            scattered = [
                Operand(a.scope, None, converted(a.value or Value(), Want("cuda:1")), a.key) for a in arguments
            ]
            self.calls.module(callee, module, scattered)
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
                    self._assign(scope, target, value, node)
            case ast.AnnAssign(target=target, value=ast.expr() as node):
                self._assign(scope, target, self.evaluate(scope, node), node)
            case ast.AugAssign(target=target, value=node):
                operands = [self._operand(scope, target), self._operand(scope, node)]
                self._arrive(scope, statement)
                result = self.calls.combine(operands)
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
                for element in self._elements(self.evaluate(scope, node)):
                    self._assign(scope, target, element, None)
                    self._block(scope, statement.body)
            case ast.While() | ast.Try():
                self._block(scope, statement.body)
            case ast.With(items=items):
                scope.names |= dict.fromkeys(names(*items, context=ast.Store))
                self._block(scope, statement.body)
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name) if self.goal != "indices":
                scope.names[name] = None

    def _assign(self, scope: Scope, target: ast.expr, value: Value | None, node: ast.expr | None) -> None:
        if isinstance(target, ast.Name):
            scope.names[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            if value and len(value.items) == len(target.elts):
                parts: Sequence[Value | None] = value.items
            else:  # several results of one operation, or the parts of a batch, lie on one device
                parts = [Tensor(device=value.device) if isinstance(value, Tensor) else None] * len(target.elts)
            for part, item in zip(target.elts, parts, strict=True):
                self._assign(scope, part, item, None)
        elif isinstance(target, ast.Subscript | ast.Attribute):
            owner = self._operand(scope, target.value)
            if isinstance(owner.value, Tensor) and isinstance(target, ast.Subscript):
                index = self._operand(scope, target.slice)
                self._arrive(scope, target)
                advanced = any(getattr(t.value, "device", "cpu") != "cpu" for t in tensors_in(index))
                if advanced or self.plan.now:
                    self.calls.combine([owner, Operand(scope, node, value), *([index] if advanced else [])])
            elif owner.value and (key := self._key(scope, target)):
                self._assign(
                    scope,
                    target.value,
                    replace(owner.value, members={**owner.value.members, key: value or Value()}),
                    None,
                )
            elif owner.value and owner.value.is_container:
                self._assign(scope, target.value, None, None)

    def _elements(self, value: Value | None) -> Sequence[Value | None]:
        """What a loop over a value yields: a few layers that differ, or one element that stands for all."""
        if isinstance(value, Module):
            return list(value.children.values())[:MOST_ROUNDS] or [None]
        if isinstance(value, Tensor):
            return [replace(value, shape=() if value.shape and len(value.shape) == 1 else None)]
        if value and value.is_a("DataLoader"):
            dataset = value.members.get(".dataset")
            while dataset and dataset.is_a("Subset"):
                dataset = dataset.members.get(".dataset")
            if dataset and dataset.is_a("TensorDataset"):
                return [
                    sequence(
                        [
                            replace(item, shape=None)
                            for item in dataset.members[".tensors"].items
                            if isinstance(item, Tensor)
                        ]
                    )
                ]
            labels = [
                m for key, m in (dataset.members if dataset else {}).items() if key in (".targets", ".labels", ".y")
            ]
            if self.goal == "indices" and labels and isinstance(labels[0], Tensor | Array):
                return [sequence([None, Tensor(device="cpu", extremes=labels[0].extremes, ident=labels[0].ident)])]
            return [Tensor(device="cpu", kinds=("batch",))]
        if value and value.items and not value.is_a("dict", "UserDict"):
            if isinstance(value.items[0], Constant):  # one number does not stand for the others
                return [None]
            return value.items[: MOST_ROUNDS if isinstance(value.items[0], Module) else 1]
        return [None]

    # ---- Expressions

    def _operand(self, scope: Scope, node: ast.expr, key: str = "") -> Operand:
        return Operand(scope, node, self.evaluate(scope, node), key)

    def evaluate(self, scope: Scope, node: ast.expr) -> Value | None:
        self.steps += 1
        if self.steps > MOST_STEPS:
            return None
        value = self._evaluate(scope, node)
        if node is scope.failed and self.is_watching:
            self.plan.now = False
        if isinstance(value, Tensor) and value.ident in self.plan.placed and isinstance(node, ast.Attribute):
            return replace(value, device=self.plan.placed[value.ident])
        return value

    def _evaluate(self, scope: Scope, node: ast.expr) -> Value | None:
        match node:
            case ast.Name(id=name):
                return scope[name]
            case ast.Constant(value=value):
                return Constant(value=value)
            case ast.Attribute(value=owner, attr=name):
                return self._attribute(self.evaluate(scope, owner), name)
            case ast.Subscript():
                return self._subscript(scope, node)
            case ast.Call():
                return self._call(scope, node)
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                return sequence([self.evaluate(scope, part) for part in parts], type(node).__name__.lower())
            case ast.Dict(keys=keys, values=values):
                pairs = ((key, self.evaluate(scope, item)) for key, item in zip(keys, values, strict=True))
                return Value(
                    kinds=("dict",),
                    members={f"[{k.value!r}]": v for k, v in pairs if isinstance(k, ast.Constant) and v},
                )
            case ast.BinOp(left=left, right=right) | ast.Compare(left=left, comparators=[right]):
                return self._binary(scope, node, self._operand(scope, left), self._operand(scope, right))
            case ast.UnaryOp(operand=inner, op=sign):
                result = self.evaluate(scope, inner)
                if isinstance(result, Constant):
                    if isinstance(sign, ast.USub) and isinstance(result.value, int):
                        return Constant(value=-result.value)
                    return Constant(value=not result.value) if isinstance(sign, ast.Not) else None
                return result
            case ast.IfExp(test=test, body=body, orelse=other):
                truth = self.evaluate(scope, test)
                return self.evaluate(scope, other if getattr(truth, "value", None) is False else body)
            case ast.ListComp(elt=item) | ast.GeneratorExp(elt=item) | ast.DictComp(value=item):
                return self._comprehension(scope, node, item)
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr) and (
                not isinstance(node, ast.Lambda) or scope.source.holds(node, scope.failed or scope.node)
            ):
                self.evaluate(scope, child)
        return None

    def _attribute(self, owner: Value | None, name: str) -> Value | None:
        if isinstance(owner, Library):
            return (
                Constant(value=DTYPES[name])
                if owner.name == "torch" and name in DTYPES
                else Library(name=f"{owner.name}.{name}")
            )
        if isinstance(owner, Tensor):
            if name in ("device", "dtype"):
                return Constant(value=getattr(owner, name))
            if name == "shape":
                return self.dimension(owner, None)
            is_fact = name in ("ndim", "requires_grad") or name.startswith("is_")
            return None if is_fact else replace(owner, shape=None)  # `.T`, `.data`, or a model output's `.logits`
        if isinstance(owner, Module) and name == "device" and ".device" not in owner.members and owner.devices:
            return Constant(value=self.plan.placed.get(owner.ident, owner.devices[0]))
        if owner and owner.is_a("UserDict"):  # a tokenizer's output has its entries as attributes too
            return owner.members.get(f"['{name}']")
        return owner.members.get(f".{name}") if owner else None

    def dimension(self, tensor: Tensor, axis: Value | None) -> Value | None:
        """One of a tensor's sizes, or with no axis, all of them."""
        sizes = [Constant(value=size) for size in tensor.shape or ()]
        if isinstance(axis, Constant) and isinstance(axis.value, int):
            return sizes[axis.value] if -len(sizes) <= axis.value < len(sizes) else None
        return sequence(sizes) if sizes else None

    def _key(self, scope: Scope, node: ast.Subscript | ast.Attribute) -> str:
        if isinstance(node, ast.Attribute):
            return f".{node.attr}"
        index = self.evaluate(scope, node.slice) if isinstance(node.slice, ast.Name | ast.Constant) else None
        return f"[{index.value!r}]" if isinstance(index, Constant) else ""

    def _subscript(self, scope: Scope, node: ast.Subscript) -> Value | None:
        owner, index = self._operand(scope, node.value), self._operand(scope, node.slice)
        self._arrive(scope, node)
        if isinstance(owner.value, Tensor):  # CPU indices are allowed; GPU indices need the tensor there too
            on_gpu = [t for t in tensors_in(index) if getattr(t.value, "device", "cpu") != "cpu"]
            result = self.calls.combine([owner, *on_gpu]) if on_gpu else owner.value
            scalar = isinstance(index.value, Constant) and len(owner.value.shape or ()) == 1
            return replace(owner.value, device=result.device if result else "cpu", shape=() if scalar else None)
        if isinstance(owner.value, Array):
            self.calls.for_host([index], owner.text, as_array=True)
            return owner.value
        if not owner.value:
            return None
        if isinstance(index.value, Constant) and index.value.value == -1 and owner.value.is_a("list", "tuple"):
            return next(reversed(owner.value.items), None)
        if key := self._key(scope, node):
            return owner.value.members.get(key) or owner.value.members.get(f".{key[2:-2]}")
        if isinstance(node.slice, ast.Slice):
            return owner.value if self._elements(owner.value)[0] else None
        return self._elements(owner.value)[-1]

    def _binary(self, scope: Scope, node: ast.expr, left: Operand, right: Operand) -> Value | None:
        self._arrive(scope, node)
        sign = node.ops[0] if isinstance(node, ast.Compare) else getattr(node, "op", None)
        if isinstance(sign, ast.Is | ast.IsNot) and isinstance(left.value, Tensor | Module):
            return Constant(value=isinstance(sign, ast.IsNot)) if isinstance(right.value, Constant) else None
        if isinstance(left.value, Constant) and isinstance(right.value, Constant):
            compare = COMPARISONS.get(type(sign)) if left.value.kind == right.value.kind else None
            return Constant(value=compare(left.value.value, right.value.value)) if compare else None
        if array := next((side for side in (left, right) if isinstance(side.value, Array)), None):
            self.calls.for_host([left, right], array.text, as_array=True)
            return array.value
        if isinstance(sign, ast.In | ast.NotIn):
            return None
        sides = [side for side in (left, right) if isinstance(side.value, Tensor)]
        result = self.calls.combine(sides, "matmul" if isinstance(sign, ast.MatMult) else "")
        return replace(result, dtype="bool") if result and isinstance(node, ast.Compare) else result

    def _comprehension(
        self, scope: Scope, node: ast.ListComp | ast.GeneratorExp | ast.DictComp, item: ast.expr
    ) -> Value | None:
        own = names(*(clause.target for clause in node.generators))
        outside = {name: scope.names[name] for name in own & scope.names.keys()}
        for clause in node.generators:
            element = self._elements(self.evaluate(scope, clause.iter))[0]
            if element or not scope.source.holds(node, scope.failed or scope.node):
                self._assign(scope, clause.target, element, None)
        result = self.evaluate(scope, item)
        scope.names |= dict.fromkeys(own) | outside
        if isinstance(node, ast.DictComp):
            return Tensor(device=result.device, kinds=("batch",)) if isinstance(result, Tensor) else None
        return sequence([result], "list")

    def _arguments(self, scope: Scope, call: ast.Call) -> list[Operand]:
        found = []
        for node, key in [*((node, "") for node in call.args), *((named.value, named.arg) for named in call.keywords)]:
            if key is not None and not isinstance(node, ast.Starred):
                found.append(self._operand(scope, node, key))
                continue
            whole = self._operand(scope, node.value if isinstance(node, ast.Starred) else node)
            if isinstance(whole.value, Tensor):  # a batch whose parts are not known
                parts = Value(
                    kinds=("list" if key == "" else "dict",), members={"['?']": whole.value, "['??']": Value()}
                )
                whole = replace(whole, value=parts)
            for index, item in whole.value.members.items() if whole.value else ():
                if index[0] == "[":
                    found.append(Operand(scope, None, item, "" if key == "" else index[2:-2], whole))
        return found

    def _call(self, scope: Scope, node: ast.Call) -> Value | None:
        name = called(node)
        owner = self._operand(scope, node.func.value) if isinstance(node.func, ast.Attribute) else None
        callee = Operand(
            scope, node.func, self._attribute(owner.value, name) if owner else self.evaluate(scope, node.func)
        )
        arguments = self._arguments(scope, node)
        if node is scope.failed and scope.inner and not scope.inner.is_top and not self.is_watching:
            is_module_method = owner and isinstance(owner.value, Module) and not isinstance(callee.value, Module)
            return self._descend(scope, owner if owner and is_module_method else callee, arguments)
        self._arrive(scope, node)
        target = owner.value if owner else None
        if owner and isinstance(target, Tensor):
            return self.calls.tensor_method(owner, target, name, arguments)
        if isinstance(callee.value, Module):
            return self.calls.module(callee, callee.value, arguments)
        if owner and isinstance(target, Module):
            return self.calls.module_method(owner, target, name, arguments)
        if isinstance(callee.value, Function):
            return self.enter(callee.value, arguments, target)
        if isinstance(callee.value, Library):
            return self.calls.library(callee, callee.value, arguments)
        if target and target.package in HOST_LIBRARIES:
            self.calls.for_host(arguments, callee.text)
            return Value(package=target.package)
        if owner and target and target.is_container:
            return self._container_method(owner, target, name, arguments)
        if callee.value and isinstance(method := callee.value.members.get(".__call__"), Function):
            return self.enter(method, arguments, callee.value)
        if not owner and arguments and name in ("enumerate", "zip", "next", "iter", "list", "tuple", "reversed", "sum"):
            elements = [self._elements(argument.value)[0] for argument in arguments]
            if name in ("enumerate", "zip"):
                return sequence([sequence([None, elements[0]] if name == "enumerate" else elements)], "list")
            return elements[0] if name in ("next", "sum") else arguments[0].value
        if (
            callee.value
            and callee.value.is_a("PreTrainedTokenizerBase")
            and any(a.key == "return_tensors" for a in arguments)
        ):
            return Value(kinds=("BatchEncoding", "UserDict"), members={"['input_ids']": Tensor(device="cpu")})
        return self.calls.unknown(callee, arguments)

    def _container_method(self, owner: Operand, container: Value, name: str, arguments: list[Operand]) -> Value | None:
        if name in ("append", "extend") and owner.node and arguments:
            added = arguments[0].value if name == "append" else self._elements(arguments[0].value)[0]
            self._assign(owner.scope, owner.node, sequence([added], "list"), None)
        elif name == "values":
            return sequence(container.items, "list")
        elif name == "items":
            return sequence([sequence([None, item]) for item in container.items], "list")
        elif name in ("to", "cuda") and owner.node:  # a tokenizer's output, which moves in place
            moved = converted(container, Want(self.current_device))
            self._assign(owner.scope, owner.node, moved, None)
            return moved
        return None
