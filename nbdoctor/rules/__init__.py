"""Decides. Each cause is a module in its family's folder, named for its id, whose docstring is its reference entry.

A rule has no side effects. It defines `diagnose(evidence)`, which yields findings, and may define:

    OUTRANKS   ids of findings that are only symptoms of this one, and are dropped beside it
    RANK       its place among equally sure findings of its family; lower comes first, and the default is 0

Each family's `SYMPTOMS` says when its rules are worth importing, besides the machine families in a survey.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib import import_module
from types import ModuleType

from nbdoctor import faults
from nbdoctor.evidence import NO_CUDA, Evidence, Gatherers, Past
from nbdoctor.probes.machine import Machine
from nbdoctor.report import Finding, Report
from nbdoctor.rules import follow_ups, summary

MACHINE_FAMILIES = ("runtime", "install", "process")  # a fault here comes before any in the code
FAMILIES = (*MACHINE_FAMILIES, "placement", "precision", "execution")
SEVERITIES = ("error", "warning", "info")
CONFIDENCES = ("certain", "likely", "possible")


@cache
def registry() -> dict[str, str]:
    """Each cause's id, and its family."""
    listings = ((family, sorted(os.listdir(f"{__path__[0]}/{family}"))) for family in FAMILIES)  # noqa: PTH208
    return {
        name.removesuffix(".py").replace("_", "-"): family
        for family, names in listings
        for name in names
        if name[0].isalpha()
    }


def rule(cause: str) -> ModuleType:
    return import_module(f"{__name__}.{registry()[cause]}.{cause.replace('-', '_')}")


def decide(evidence: Evidence, only: tuple[str, ...] = ()) -> Report:
    findings = list(_findings(evidence, only))
    if not findings and not evidence.surveying and (evidence.symptom(*NO_CUDA) or faults.has_failed(evidence.notes)):
        findings = _from_wording_alone(evidence)
    outranked = {id for f in findings if f.confidence != "possible" for id in getattr(rule(f.id), "OUTRANKS", ())}
    findings = sorted((finding for finding in findings if finding.id not in outranked), key=_precedence)
    with faults.contained("follow-up advice", evidence.notes):
        findings = [
            follow_ups.complete(finding, evidence, registry()[finding.id] not in MACHINE_FAMILIES)
            for finding in findings
        ]
    bars = summary.failure_bars(evidence) if "census" in vars(evidence) else ()
    verdict = "" if findings else "No device problem found."
    return Report(tuple(findings), verdict, memory=bars, notes=tuple(evidence.notes))


def _from_wording_alone(evidence: Evidence) -> list[Finding]:
    """Something failed, yet the facts show no cause or could not be used: say what the message suggests."""
    machine = evidence.machine
    blind = replace(evidence, gather=Gatherers(machine=lambda: Machine(host=machine.host)), past=Past(), remembered={})
    looked = [summary.unexplained(machine)] if evidence.doubts_machine else []
    return [replace(f, confidence="possible", evidence=(*f.evidence, *looked)) for f in _findings(blind, ())]


def _findings(evidence: Evidence, only: tuple[str, ...]) -> Iterator[Finding]:
    for cause, family in registry().items():
        about = import_module(f"{__name__}.{family}")
        relevant = evidence.symptom(*about.SYMPTOMS) or (evidence.surveying and family in MACHINE_FAMILIES)
        if cause in only or (relevant and not only):
            with faults.contained(f"rule {cause}", evidence.notes):
                yield from [replace(finding, id=cause) for finding in rule(cause).diagnose(evidence)]


def _precedence(finding: Finding) -> tuple[int, ...]:
    family = registry()[finding.id]
    return (
        SEVERITIES.index(finding.severity),
        family not in MACHINE_FAMILIES,
        CONFIDENCES.index(finding.confidence),
        FAMILIES.index(family),
        getattr(rule(finding.id), "RANK", 0),
    )
