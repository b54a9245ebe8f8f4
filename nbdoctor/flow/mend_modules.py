"""Says why a model, or a part of one, is on the wrong device or in the wrong format, and plans its move."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from nbdoctor.flow import origins
from nbdoctor.flow.plan import CASTS, Location, Plan
from nbdoctor.flow.scope import Operand, Want
from nbdoctor.live.values import Function, Module, Tensor, Value
from nbdoctor.source import layers, rewrite
from nbdoctor.source.syntax import assigned, called, dotted, in_scope, names, receiver
from nbdoctor.source.text import Patch, Source
from nbdoctor.words import code as quoted


@dataclass
class ModuleMender:
    plan: Plan
    want: Want
    other: str

    def mend(self, operand: Operand, module: Module) -> None:
        """Mend the layer that clashed, and with it everything else that is astray in the same model."""
        location = self.plan.locate(module.ident)
        if not location or not isinstance(location.root, Module):
            self._new_layer(operand, module)
        elif not location.root.members.get(".hf_device_map"):  # accelerate has placed it, and would refuse the move
            before = len(self.plan.culprits)
            for path, part in self._stray_parts(location.root_path, location.root):
                self._move(location, path, part)
            for path, owner in location.root.walk(location.root_path) if self.want.device else ():
                for key, container in owner.members.items():
                    if container.is_container and self._unregistered(location.root, container):
                        self._register(location, path, owner, key)
            if len(self.plan.culprits) == before and self._is_astray(module):
                self._move(location, location.path, module)

    def _is_astray(self, module: Module) -> bool:
        if self.want.dtype:
            return bool(module.dtypes) and self.want.dtype not in module.dtypes
        return bool(module.devices) and set(module.devices) == {"cpu"} and module.ident not in self.plan.placed

    def _stray_parts(self, path: str, module: Module) -> Iterator[tuple[str, Module]]:
        own = [member for key in module.registered if isinstance(member := module.members[key], Tensor)]
        loose = self.want.device and module.ident not in self.plan.placed and any(t.device == "cpu" for t in own)
        if self._is_astray(module) or loose:
            yield path, module
        else:
            for key, child in module.children.items():
                yield from self._stray_parts(path + key, child)

    def _conversion(self, location: Location, at: tuple[Source, ast.AST] | None = None) -> str:
        return CASTS.get(self.want.dtype) or f".to({self.plan.device_text(location.scope, self.want.device, at)})"

    def _settle(self, module: Value) -> None:
        parts = (
            [module, *(part for _, part in module.walk()), *(t for _, t in module.tensors())]
            if isinstance(module, Module)
            else [module]
        )
        self.plan.placed |= {part.ident: self.want.device for part in parts if self.want.device}

    def _move(self, location: Location, path: str, module: Module) -> None:
        scope, line = location.scope, f"{path}{self._conversion(location)}"
        # An optimizer's state does not follow its parameters, but loading it again puts it beside them.
        reloads = [
            f"{name}.load_state_dict({name}.state_dict())" for name, o in self.plan.optimizers(module) if o.has_state
        ]
        catch_up = "\n".join([line, *reloads]) if scope is self.plan.stack[0] else ""
        failed = scope.source.outermost(scope.failed or scope.node.body[-1], scope.node)
        patches, why = self._at_creation(location, path, module, catch_up)
        if reloads or not patches:
            inside = scope.failed and path.partition(".")[0].partition("[")[0] in names(failed, context=ast.Store)
            before = scope.source.statement(scope.failed) if inside and scope.failed else failed
            patches = [rewrite.insert_before(scope.source, before, "\n".join([line, *reloads]), catch_up)]
        self.plan.add(*patches)
        self.plan.blame(
            path,
            module,
            "model" if path == location.root_path and module.dtypes else "part",
            self.want,
            self.other,
            why,
        )
        self._settle(module)

    def _at_creation(self, location: Location, path: str, module: Module, catch_up: str) -> tuple[list[Patch], str]:
        """The move at the place where the module is made, unless it is used there on the CPU; and why it is astray."""
        scope, used, why = location.scope, False, ""
        for source, statement in origins.history(
            self.plan.code, scope, location.root_path, scope.failed or scope.node.body[-1]
        ):
            where = source.where(statement.lineno)
            if branch := origins.skipped_condition(source, statement, path, scope.failed or statement):
                why = origins.explain_condition(scope, source, branch)
            elif value := assigned(statement, path):
                late = path != location.root_path
                why = why or (f"{where} attaches it after the model was converted" if late and self.want.dtype else
                              f"{where} attaches it after the model was moved" if late else
                              f"{where} creates it, and nothing moves it")  # fmt: skip
                if used or not isinstance(value, ast.Call):
                    return [], why
                return rewrite.append(source, value, self._conversion(location, (source, statement)), catch_up), why
            elif not hasattr(statement, "body"):
                calls = [
                    node
                    for node in in_scope(statement)
                    if isinstance(node, ast.Call) and _uses(node, location.root_path)
                ]
                if any(called(call) == "cpu" and dotted(receiver(call) or call) == path for call in calls):
                    return [], f"{where} moves it to the CPU"
                used = used or bool(calls)
        return [], why

    def _unregistered(self, root: Module, container: Value) -> bool:
        registered = {part.ident for _, part in root.walk()}
        return any(
            isinstance(item, Module) and item.ident not in registered and self._is_astray(item)
            for item in container.items
        )

    def _register(self, location: Location, path: str, owner: Module, key: str) -> None:
        """Wrap a plain list or dict of layers, so that `.to()`, the optimizer and `state_dict()` all see them."""
        container, name = owner.members[key], path + key
        wrapper = "ModuleDict" if container.is_a("dict") else "ModuleList"
        why = f"it is a plain {container.kind}, not an `nn.{wrapper}`, so neither `.to()` nor the optimizer sees its layers"
        self.plan.blame(name, container, "model", self.want, self.other, why)
        for item in container.items:
            self._settle(item)
        wrappable = all(isinstance(item, Module) for item in container.items) and not any(
            index[1] != "'" for index in container.members if wrapper == "ModuleDict"
        )
        lines = [
            f"{name}{index}{self._conversion(location)}"
            for index, item in container.members.items()
            if isinstance(item, Module)
        ]
        if wrappable:
            prefix = "nn" if location.scope["nn"] else "torch.nn"
            lines = [f"{name} = {prefix}.{wrapper}({name}){self._conversion(location)}"]
            assert isinstance(location.root, Module)
            own = {tensor.ident for item in container.items if isinstance(item, Module) for _, tensor in item.tensors()}
            trainers = [n for n, optimizer in self.plan.optimizers(location.root) if not optimizer.parameters & own]
            lines += [f'{trainer}.param_groups[0]["params"] += {name}.parameters()' for trainer in trainers[:1]]
        catch_up = "\n".join(lines) if location.scope is self.plan.stack[0] else ""
        method = owner.members.get(".__init__")
        found = self.plan.code.definition(method) if isinstance(method, Function) and wrappable else None
        values = [value for node in ast.walk(found[1]) if (value := assigned(node, f"self{key}"))] if found else []
        if found and len(values) == 1:
            self.plan.add(*layers.register(found[0], values[0], wrapper, catch_up))
        else:
            scope = location.scope
            before = scope.source.outermost(scope.failed or scope.node.body[-1], scope.node)
            self.plan.add(rewrite.insert_before(scope.source, before, "\n".join(lines), catch_up))

    def _new_layer(self, operand: Operand, module: Module) -> None:
        """A layer with no path from a variable: one that is made where it is used."""
        scope, node = operand.scope, operand.node
        if node is None or not self.want.device:
            return
        why = ""
        if scope.module and module.dtypes:
            why = "it is created anew in each call, so it starts on the CPU and never learns: create it in `__init__`"
        self.plan.blame(operand.text, module, "model" if module.dtypes else "part", self.want, self.other, why)
        self.plan.add(*rewrite.append(scope.source, node, f".to({self.plan.device_text(scope, self.want.device)})"))


def _uses(call: ast.Call, name: str) -> bool:
    """Whether a call runs a model or hands it on, as opposed to configuring it."""
    configures = (
        "parameters",
        "named_parameters",
        "train",
        "eval",
        "load_state_dict",
        "requires_grad_",
        "apply",
        "print",
        "children",
    )
    direct = [call.func, *call.args, *(argument.value for argument in call.keywords)]
    return called(call) not in configures and any(dotted(part).partition(".")[0] == name for part in direct)


def describe_parameter(plan: Plan, module: Module) -> str:
    """`net[0].weight on cuda:0`, for a layer that took part in a clash."""
    path, tensor = next(module.tensors(), ("", None))
    return f"{quoted(plan.name_of(module, module.kind) + path)}: {tensor}" if tensor else ""
