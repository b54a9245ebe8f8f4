"""A random generator is on another device than the tensor that it should fill.

**Fix:** draw on the generator's device and move the result, which keeps the seeded numbers; or else make the generator
on the other device, which gives different ones.
"""

import ast
from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.live.values import Generator
from nbdoctor.report import Finding, Fix
from nbdoctor.rules.culprits import ungrounded
from nbdoctor.rules.loaders import loaders
from nbdoctor.source import rewrite
from nbdoctor.source.cure import cure
from nbdoctor.source.reach import patch_everywhere
from nbdoctor.source.syntax import called, keyword
from nbdoctor.source.text import Patch, Source
from nbdoctor.symptoms import Symptom
from nbdoctor.words import code, place

EXPLANATION = "A generator can fill only tensors on its own device."
FACTORIES = ("rand", "randn", "randint", "randperm", "normal")


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    if not (symptom := evidence.symptom("generator")):
        return
    if evidence.sites and (finding := _from_objects(evidence, symptom) or _in_loader(evidence, symptom)):
        yield finding
    else:
        steps = (
            f'Pass `generator=torch.Generator(device="{symptom["wanted"].lower()}")`.',
            "If the code sets a default device or tensor type, remove that: it breaks DataLoader's shuffling.",
        )
        yield ungrounded(
            evidence,
            symptom,
            "The random generator is on another device than its tensor",
            EXPLANATION,
            "Match the generator",
            *steps,
        )


def _in_loader(evidence: Evidence, symptom: Symptom) -> Finding | None:
    wanted = symptom["wanted"].lower()
    for loader in loaders(evidence):
        generator = loader.value.members.get(".generator")
        if (
            isinstance(generator, Generator)
            and loader.call
            and loader.source
            and (given := keyword(loader.call, "generator"))
        ):
            fresh = f'torch.Generator("{wanted}").manual_seed({loader.source.segment(given.value)}.initial_seed())'
            patches = loader.change(
                {"generator": fresh}, f"{loader.name}.generator = {loader.name}.sampler.generator = {fresh}"
            )
            return Finding(
                f"{code(loader.name)} shuffles on {place(wanted)}, but its generator is on {place(generator.device)}",
                EXPLANATION,
                (f"it was given {code(loader.source.segment(given))}",),
                (cure("Give it a generator of its own, with the same seed", evidence.code, evidence.sites, patches),),
                "certain",
            )
    return None


def _from_objects(evidence: Evidence, symptom: Symptom) -> Finding | None:

    site, wanted = evidence.sites[-1], symptom["wanted"].lower()
    if not isinstance(call := site.node, ast.Call) or not (given := keyword(call, "generator")):
        return None
    name, interpreter = site.source.segment(given.value), evidence.interpreter("device")
    generator = interpreter.evaluate(interpreter.plan.stack[-1], given.value)
    own = generator.device if isinstance(generator, Generator) else symptom["found"].lower()

    def draw_then_move(source: Source) -> Iterator[Patch]:
        for draw in source.nodes(ast.Call):
            user = keyword(draw, "generator")
            if called(draw) in FACTORIES and user and source.segment(user.value) == name:
                if device := keyword(draw, "device"):
                    yield (
                        rewrite.remove_keyword(source, draw, device)
                        if own == "cpu"
                        else rewrite.replace(source, device.value, f'"{own}"')
                    )
                    yield from rewrite.append(source, draw, f".to({source.segment(device.value)})")
                elif own != "cpu":
                    yield rewrite.set_keyword(source, draw, "device", f'"{own}"')

    fix: Fix
    if called(call) in FACTORIES and (keyword(call, "device") or own != "cpu"):
        patches = patch_everywhere(evidence.code, evidence.sites, draw_then_move)
        fix = cure("Draw on the generator's device, then move the result", evidence.code, evidence.sites, patches)
    else:
        fresh = f'torch.Generator("{wanted}").manual_seed({name}.initial_seed())'
        if isinstance(given.value, ast.Name) and isinstance(site.scope, ast.Module):
            patch = rewrite.insert_before(
                site.source, site.source.outermost(call), f"{name} = {fresh}", f"{name} = {fresh}"
            )
        else:
            patch = rewrite.replace(site.source, given.value, fresh)
        steps = ["The same seed gives other numbers on another device."]
        fix = cure(
            f"Seed a generator on {place(wanted)}",
            evidence.code,
            evidence.sites,
            [patch],
            steps=steps,
            risk="changes-results",
        )
    facts = (f"it was seeded with {generator.seed}",) if isinstance(generator, Generator) else ()
    return Finding(
        f"{code(name)} is on {place(own)}, but has to fill a tensor on {place(wanted)}",
        EXPLANATION,
        facts,
        (fix,),
        "certain",
    )
