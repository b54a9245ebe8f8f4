"""Fixes and sentences that several rules share."""

from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.probes.machine import Machine, numbers
from nbdoctor.report import Fix
from nbdoctor.symptoms import Symptom
from nbdoctor.words import code

UNDECIDED = "The text alone cannot decide this: `nbdoctor check` on that machine would."


def said(symptom: Symptom | None) -> tuple[str, ...]:
    return (f"the error says {code(symptom.quote)}",) if symptom else ()


def advise(title: str, *steps: str) -> tuple[Fix, ...]:
    return (Fix(title, steps),)


def restart_step(evidence: Evidence) -> str:
    if evidence.command or not evidence.past.in_notebook:
        return "Restart the kernel or process."
    return f"Restart ({evidence.machine.host.restart}), then run the cells again."


def attach_gpu(evidence: Evidence) -> tuple[Fix, ...]:
    host = evidence.machine.host
    if host.attach:
        return (Fix(f"Get a GPU on {host.name}", (host.attach,), then="restart"),)
    return () if host.id else advise("Get a GPU", "On a hosted notebook, choose a GPU in the runtime's settings.")


def reset_machine(machine: Machine) -> Fix:
    return Fix("Start the machine afresh", (machine.host.reset,), then="restart")


def update_driver(machine: Machine, title: str) -> tuple[Fix, ...]:
    """Nothing where the host owns the driver."""
    host = machine.host
    steps = (host.driver or "Install the current NVIDIA driver for your system, then reboot.",)
    return () if host.managed else (Fix(title, steps, then="restart", risk="costly"),)


def other_frameworks(machine: Machine) -> Iterator[tuple[str, str, str, int]]:
    """Each installed framework's name, why it has no GPU support, the package that has, and else its CUDA major
    version.
    """
    packages = machine.software.packages

    def major(prefix: str) -> int:
        return max(
            (int(name.removeprefix(prefix)[:2]) for name in packages if name.startswith(f"{prefix}1")), default=0
        )

    best = 13 if machine.driver_runs(13) else 12
    if "jaxlib" in packages:
        plugin = major("jax-cuda") or (12 if "cuda" in packages["jaxlib"].version else 0)
        yield "JAX", "" if plugin else "its CUDA plug-in is missing", f"jax[cuda{best}]", plugin
    if major("cupy-cuda"):
        yield "CuPy", "", f"cupy-cuda{best}x", major("cupy-cuda")
    if "onnxruntime" in packages:
        both = "onnxruntime-gpu" in packages
        yield (
            "onnxruntime",
            "its CPU package overwrites the GPU one" if both else "this is its CPU package",
            "onnxruntime-gpu",
            0,
        )
    if "tensorflow" in packages and machine.system == "Windows" and numbers(packages["tensorflow"].version) >= (2, 11):
        yield "TensorFlow", "since 2.11 it uses GPUs on Windows only inside WSL", "", 0
    elif "tensorflow-cpu" in packages and "tensorflow" not in packages:
        yield "TensorFlow", "this is its CPU package", "tensorflow[and-cuda]", 0
    elif "tensorflow" in packages:
        yield "TensorFlow", "", "", 12 if numbers(packages["tensorflow"].version) >= (2, 15) else 11
