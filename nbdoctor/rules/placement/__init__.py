"""Placement: the GPU works, but something is on the wrong device."""

from nbdoctor.evidence import Evidence
from nbdoctor.rules.culprits import find_clash
from nbdoctor.symptoms.devices import devices_in

SYMPTOMS = (
    "mixed",
    "amp-on-cpu",
    "optimizer-state",
    "checkpoint",
    "to-numpy",
    "needs-cpu",
    "generator",
    "meta",
    "not-movable",
)


def mismatch(evidence: Evidence) -> str:
    """Which cause a mismatch of devices has: by the live objects if they show it, else by the wording."""
    if not (symptom := evidence.symptom("mixed")):
        return ""
    if sum(device.startswith("cuda:") for device in devices_in(symptom)) > 1:
        return "cross-gpu"
    if clash := find_clash(evidence, "device"):
        first = clash.first
        if first.want.host:
            return "mixed-devices"
        if first.device.startswith("cuda") and first.want.device.startswith("cuda"):
            return "cross-gpu"
        return {"input": "input-on-cpu", "model": "model-on-cpu"}.get(first.role, "mixed-devices")
    return (
        "input-on-cpu"
        if symptom["input"] == "cpu"
        else "model-on-cpu"
        if symptom["weight"] == "cpu"
        else "mixed-devices"
    )
