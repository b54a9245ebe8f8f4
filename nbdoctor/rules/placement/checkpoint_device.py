"""A checkpoint was saved from a GPU that this process does not have.

`torch.load` puts each tensor back on the device that it was saved from.

**Fix:** `map_location`.
"""

import ast
from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.report import Finding, Fix
from nbdoctor.rules.advice import advise, attach_gpu, said
from nbdoctor.source import rewrite
from nbdoctor.source.cure import cure
from nbdoctor.source.reach import patch_everywhere
from nbdoctor.source.settings import loads_without_map_location
from nbdoctor.source.syntax import called

FIX = "Load it with map_location"


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    if not (symptom := evidence.symptom("checkpoint")):
        return
    machine = evidence.machine
    device = '"cuda:0"' if symptom["index"] else '"cpu"'
    fixes = _map_location(evidence, device) if evidence.sites else ()
    yield Finding(
        f"The checkpoint was saved from {f'cuda:{index}' if (index := symptom['index']) else 'a GPU'}, "
        "which this process does not have",
        "Without `map_location`, `torch.load` puts each tensor back on the device that it was saved from.",
        said(symptom),
        (fixes or advise(FIX, f"Write `torch.load(path, map_location={device})`."))
        + (attach_gpu(evidence) if machine.host.gpu_menu and not symptom["index"] else ()),
        "certain" if fixes else "likely",
    )


def _map_location(evidence: Evidence, device: str) -> tuple[Fix, ...]:

    site = evidence.sites[-1]
    if not isinstance(site.node, ast.Call) or called(site.node) not in (
        "load",
        "load_from_checkpoint",
        "load_state_dict_from_url",
    ):
        return ()
    if site.source.segment(site.node.func).startswith(("pickle", "joblib")):
        return ()
    given = site.node.args[1:2] if called(site.node) == "load" else []
    failed = (
        rewrite.replace(site.source, given[0], device)
        if given
        else rewrite.set_keyword(site.source, site.node, "map_location", device)
    )
    others = patch_everywhere(
        evidence.code,
        evidence.sites,
        lambda source: (
            rewrite.set_keyword(source, call, "map_location", device) for call in loads_without_map_location(source)
        ),
    )
    return (cure(FIX, evidence.code, evidence.sites, [failed, *others]),)
