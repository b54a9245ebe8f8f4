"""Tensors on two different GPUs meet.

A bare `.cuda()` means the current GPU, not the model's. Under DataParallel, a bound method or lambda that is stored on
a module still refers to the original on GPU 0, as do a hard-coded `cuda:0` and a tensor attribute that is not a buffer.

**Fix:** follow the model's or the input's device; make the stored function a real method.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from nbdoctor.evidence import Evidence
from nbdoctor.live.values import Function, Module
from nbdoctor.report import Finding, Fix
from nbdoctor.rules.advice import advise
from nbdoctor.rules.culprits import find_clash, ungrounded, where_they_are
from nbdoctor.rules.placement import mismatch
from nbdoctor.source import rewrite
from nbdoctor.source.cure import cure
from nbdoctor.source.syntax import assigned, dotted, names
from nbdoctor.source.text import Patch
from nbdoctor.words import code

EXPLANATION = "All tensors of one operation must be on the same GPU."
GENERAL = (
    "Use the input's device (`x.device`) in the place of `.cuda()` or a fixed `cuda:0`.",
    "Under DataParallel, use methods of the class: a bound method or lambda stored on the module stays on GPU 0.",
)


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    if mismatch(evidence) != "cross-gpu" or not (symptom := evidence.symptom("mixed")):
        return
    if evidence.symptom("in-replica") and evidence.sites and (stored := list(_stored_functions(evidence))):
        yield _bound(evidence, stored)
    elif clash := find_clash(evidence, "device"):
        title, explanation = where_they_are(clash.first), EXPLANATION
        if evidence.symptom("in-replica"):
            title = f"{code(clash.first.name)} stays on {clash.first.device} in every replica"
            explanation = (
                "DataParallel runs a copy of the model on each GPU, and each copy needs its tensors on its own."
            )
        yield clash.finding(evidence, title, explanation, "Put them on one GPU")
    else:
        yield ungrounded(
            evidence, symptom, "Tensors on two different GPUs meet", EXPLANATION, "Put them on one GPU", *GENERAL
        )


def _stored_functions(evidence: Evidence) -> Iterator[tuple[str, Module, str, Function]]:
    """Functions in the attributes of a DataParallel's modules that hold on to the original module."""

    plan = evidence.interpreter("device").plan
    wrappers = (frame.names.get("self") for frame in evidence.objects.frames)
    wrapper = next((value for value in wrappers if isinstance(value, Module) and value.is_a("DataParallel")), None)
    for path, module in wrapper.walk(plan.name_of(wrapper)) if wrapper else ():
        for key, member in module.members.items():
            if isinstance(member, Function) and module.ident in member.holds:
                yield path, module, key[1:], member


def _bound(evidence: Evidence, stored: list[tuple[str, Module, str, Function]]) -> Finding:
    _, module, name, function = stored[0]
    target = function.name.rpartition(".")[2]
    what = "a lambda that uses `self`" if target == "<lambda>" else f"the bound method {code(target)}"
    return Finding(
        f"{code(f'{module.kind}.{name}')} stays on GPU 0 in every replica",
        "DataParallel copies a module's attributes as they are, "
        "so each replica calls the original module with an input from its own GPU.",
        (f"{code(module.kind)} stores {what} as {code(f'self.{name}')}",),
        _as_method(evidence, stored) or advise("Make it a method", GENERAL[1]),
        "certain" if name == "forward" else "likely",
    )


def _as_method(evidence: Evidence, stored: list[tuple[str, Module, str, Function]]) -> tuple[Fix, ...]:
    """Store the function unbound, and call it through a method, which gets the replica as its `self`."""
    patches = []
    for kind, name in dict.fromkeys((module.kind, name) for _, module, name, _ in stored):
        holders = {path: module for path, module, key, _ in stored if (module.kind, key) == (kind, name)}
        path, module = next(iter(holders.items()))
        maker = module.members.get(".__init__")
        if not (isinstance(maker, Function) and path[:1].isidentifier() and (found := evidence.code.definition(maker))):
            return ()
        source, init = found
        settings = [node for node in ast.walk(init) if isinstance(node, ast.Assign) and assigned(node, f"self.{name}")]
        options = [option for node in settings for option in _branches(node.value)]
        lambdas = [option for option in options if isinstance(option, ast.Lambda)]
        methods = [option for option in options if re.fullmatch(r"self\.\w+", dotted(option))]
        bound = [option for option in lambdas if "self" in names(option)]
        captured = names(*bound) & (names(init, context=ast.Store) | {a.arg for a in init.args.args[1:]})
        if len(lambdas) + len(methods) < len(options) or bool(methods) + len(bound) != 1 or captured:
            return ()
        changes = [rewrite.replace(source, node.targets[0], f"self._{name}") for node in settings]
        changes += [rewrite.replace(source, option, f"type(self){dotted(option)[4:]}") for option in methods]
        for option in lambdas:
            at = source.start(option) + len("lambda")
            changes.append(Patch(source, at, at, " self," if ast.unparse(option.args) else " self"))
        unbound = source.patched(changes, source.start(bound[0]), source.end(bound[0])) if bound else ""
        method = f"def {name}(self, *args, **kwargs):\n    return self._{name}(self, *args, **kwargs)"
        live = (f"{each}._{name} = {unbound or f'{each}.{name}.__func__'}\ndel {each}.{name}" for each in holders)
        catch_up = "\n".join([method, f"type({path}).{name} = {name}", *live])
        patches += [
            replace(patch, catch_up=catch_up) for patch in (*changes, rewrite.insert_after(source, init, f"\n{method}"))
        ]
    return (cure("Call it through a method of the class", evidence.code, evidence.sites, patches),)


def _branches(value: ast.expr) -> list[ast.expr]:
    return [*_branches(value.body), *_branches(value.orelse)] if isinstance(value, ast.IfExp) else [value]
