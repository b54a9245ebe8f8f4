"""Words what `flow` found as a finding with its fix. The placement and precision rules share it."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass

from nbdoctor.evidence import Evidence
from nbdoctor.flow.interpreter import Goal
from nbdoctor.flow.mend_modules import describe_parameter
from nbdoctor.flow.plan import Culprit, Plan
from nbdoctor.live.values import Module, Tensor
from nbdoctor.report import Finding
from nbdoctor.rules.advice import advise, said
from nbdoctor.source.cure import cure
from nbdoctor.symptoms import Symptom
from nbdoctor.words import code, listing, place


@dataclass(frozen=True)
class Clash:
    """The operands that caused the failure, and those that would fail next."""

    plan: Plan
    first: Culprit
    layer: Module | None

    def finding(self, evidence: Evidence, title: str, explanation: str, fix: str) -> Finding:

        top = evidence.sites[0].source
        stale = [
            statement
            for source, statement in self.plan.run_again
            if source is top and not source.around(statement, ast.FunctionDef)
        ]
        cured = cure(
            fix,
            evidence.code,
            evidence.sites,
            self.plan.patches,
            prelude=self.plan.prelude,
            steps=list(dict.fromkeys(self.plan.caveats)),
            risk="changes-results" if self.plan.caveats else "safe",
            restart_at=min(stale, key=top.start, default=None),
        )
        seen = self.first.now and self.first.value.ident > 0
        return Finding(title, explanation, self._facts(), (cured,), "certain" if seen else "likely")

    def _facts(self) -> tuple[str, ...]:

        first, facts = self.first, []
        aliases = [alias for alias in first.aliases if alias != first.name]
        name = code(first.name) + (f" (passed as {listing(map(code, aliases))})" if aliases else "")
        if isinstance(first.value, Tensor):
            facts.append(f"{name}: {first.value}")
        elif isinstance(first.value, Module):
            facts.append(describe_parameter(self.plan, first.value))
        else:
            facts += [
                f"{code(first.name + key)}: {item}"
                for key, item in first.value.members.items()
                if isinstance(item, Tensor)
            ][:2]
        if self.layer:
            facts.append(describe_parameter(self.plan, self.layer))
        facts.append(first.why)
        others = [culprit for culprit in self.plan.culprits if culprit is not first]
        for label, now in (("at fault too", True), ("would fail next", False)):
            if group := [code(culprit.name) for culprit in others if culprit.now == now]:
                facts.append(f"{listing(group)}: {label}" if now else f"{listing(group)} {label}")
        return tuple(filter(None, facts))


def find_clash(evidence: Evidence, goal: Goal) -> Clash | None:
    return evidence.once(goal, lambda: _find(evidence, goal)) if evidence.sites else None


def _find(evidence: Evidence, goal: Goal) -> Clash | None:
    interpreter = evidence.interpreter(goal)
    interpreter.replicas = bool(evidence.symptom("in-replica"))
    plan = interpreter.from_failure()
    first = next((culprit for culprit in plan.culprits if culprit.now), None)
    if not first and goal == "dtype":  # a loss takes float64 targets, and only `backward` objects
        interpreter, site = evidence.interpreter(goal), evidence.sites[-1]
        block = site.source.block(site.statement)
        plan = interpreter.from_start(interpreter.plan.stack[-1], block[max(block.index(site.statement) - 3, 0) :])
        first = next((culprit for culprit in plan.culprits if culprit.want.dtype), None)
    return Clash(plan, first, interpreter.clashing_layer) if first and plan.patches else None


def where_they_are(culprit: Culprit) -> str:
    other = re.sub(r"\(.{12,}\)", "(…)", culprit.other)
    other = code(other) if other not in ("", "its input") else other or "the other operand"
    return f"{code(culprit.name)} is on {place(culprit.device)}, but {other} is on {place(culprit.want.device)}"


def ungrounded(evidence: Evidence, symptom: Symptom, title: str, explanation: str, fix: str, *steps: str) -> Finding:
    """The general advice, where the culprit was not found or the frames are not at hand."""
    facts = said(symptom)
    if evidence.gather.objects:
        facts += ("nbdoctor looked at the failed frames, but could not tell which variable is at fault",)
    return Finding(title, explanation, facts, advise(fix, *steps))
