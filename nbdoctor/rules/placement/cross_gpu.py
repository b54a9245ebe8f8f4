"""Tensors on two different GPUs meet.

A bare `.cuda()` means the current GPU, not the model's. Under DataParallel, a bound method or lambda that is stored on a
module still refers to the original on GPU 0, as do a hard-coded `cuda:0` and a tensor attribute that is not a buffer.

**Fix:** follow the model's or the input's device; make the stored function a real method.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.live.values import Function, Module
from nbdoctor.report import Finding, Fix
from nbdoctor.rules.advice import advise
from nbdoctor.rules.culprits import find_clash, ungrounded, where_they_are
from nbdoctor.rules.placement import mismatch
from nbdoctor.source import rewrite
from nbdoctor.source.cure import cure
from nbdoctor.source.syntax import assigned, dotted, names
from nbdoctor.words import code

EXPLANATION = "All tensors of one operation must be on the same GPU."
GENERAL = (
    "Use the input's device (`x.device`) in the place of `.cuda()` or a fixed `cuda:0`.",
    "Under DataParallel, define `forward` on the class: a bound method or lambda stored on the module stays on GPU 0.",
)


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    if mismatch(evidence) != "cross-gpu" or not (symptom := evidence.symptom("mixed")):
        return
    if evidence.symptom("in-replica") and evidence.sites and (stored := list(_stored_functions(evidence))):
        yield _bound(evidence, stored)
    elif clash := find_clash(evidence, "device"):
        yield clash.finding(evidence, where_they_are(clash.first), EXPLANATION, "Put them on one GPU")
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
        "DataParallel copies a module's attributes as they are, so each replica calls the original module with an input from its own GPU.",
        (f"{code(module.kind)} stores {what} as {code(f'self.{name}')}",),
        _as_method(evidence, stored) or advise("Make it a method", GENERAL[1]),
        "certain" if name == "forward" else "likely",
    )


def _as_method(evidence: Evidence, stored: list[tuple[str, Module, str, Function]]) -> tuple[Fix, ...]:

    patches = []
    for kind, name in dict.fromkeys((module.kind, name) for _, module, name, _ in stored):
        holders = [
            (path, module, function) for path, module, key, function in stored if (module.kind, key) == (kind, name)
        ]
        maker = holders[0][1].members.get(".__init__")
        if (
            not isinstance(maker, Function)
            or not (found := evidence.code.definition(maker))
            or not holders[0][0][:1].isidentifier()
        ):
            return ()
        source, init = found
        settings = [
            (node, value)
            for node in ast.walk(init)
            if isinstance(node, ast.stmt) and (value := assigned(node, f"self.{name}"))
        ]
        first = settings[0][1] if settings else None
        live = [f"del {path}.{name}" for path, _, _ in holders]
        if (
            isinstance(first, ast.Lambda)
            and len(settings) == 1
            and not names(first.body) & {a.arg for a in init.args.args[1:]}
        ):
            method = f"def {name}(self, {ast.unparse(first.args)}):\n    return {source.segment(first.body)}"
            changes: list[tuple[ast.AST, str]] = [(settings[0][0], f"pass  # {name} is a method now")]
        elif settings and all(
            dotted(value).count(".") == 1 and dotted(value).startswith("self.") for _, value in settings
        ):
            method = f"def {name}(self, *args, **kwargs):\n    return getattr(self, self.{name}_name)(*args, **kwargs)"
            changes = [(node, f'self.{name}_name = "{dotted(value)[5:]}"') for node, value in settings]
            live += [f'{path}.{name}_name = "{function.name.rpartition(".")[2]}"' for path, _, function in holders]
        else:
            return ()
        catch_up = "\n".join([method, f"type({holders[0][0]}).{name} = {name}", *live])
        patches += [rewrite.replace(source, node, text, catch_up) for node, text in changes]
        patches.append(rewrite.insert_after(source, init, f"\n{method}", catch_up))
    return (cure("Make it a method of the class", evidence.code, evidence.sites, patches),)
