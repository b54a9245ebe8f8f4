"""The overviews beside the findings: the verdict, the chain from host to libraries, and the memory bars."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from nbdoctor.evidence import Evidence
from nbdoctor.probes.machine import MASK, Gpu, Machine
from nbdoctor.report import Finding, Link, MemoryBar, Report, Share
from nbdoctor.words import clip, listing, plural, size

if TYPE_CHECKING:
    from nbdoctor.live.memory import Census, Holder

BREAKS = {
    "Host": ("tpu-runtime", "container-without-gpu", "shared-memory-exhausted"),
    "GPU": ("no-gpu-attached", "devices-hidden", "gpu-unavailable"),
    "Driver": ("driver-missing", "driver-too-old", "driver-library-mismatch"),
    "Build": ("cpu-only-build", "arch-unsupported", "restart-needed", "allocator-config-invalid", "wrong-interpreter"),
    "Libraries": ("companion-mismatch", "cuda-library-conflict", "toolchain-missing"),
}
MOST_SHARES = 8


def gpu_names(gpus: tuple[Gpu, ...]) -> str:
    return listing(
        name if count == 1 else f"{count} x {name}" for name, count in Counter(gpu.name for gpu in gpus).items()
    )


def build_name(machine: Machine) -> str:
    if not (torch := machine.torch):
        return f"no torch: {machine.software.torch_problem}" if machine.software.torch_problem else ""
    target = (
        f"CUDA {torch.cuda}"
        if torch.cuda
        else torch.other or ("MPS" if "Apple" in machine.hardware.accelerators else "the CPU only")
    )
    return f"torch {torch.version}, built for {target}"


def other_accelerator(machine: Machine) -> str:
    """An accelerator that needs no NVIDIA driver, if this machine is set up for one."""
    found, build = machine.hardware.accelerators, machine.torch.other if machine.torch else ""
    if build == "XPU" or (build == "ROCm" and "AMD" in found):
        return {"XPU": "Intel GPU (XPU)", "ROCm": "AMD GPU (ROCm)"}[build]
    return "TPU" if "TPU" in found else "Apple GPU (MPS)" if "Apple" in found else ""


def unexplained(machine: Machine) -> str:
    if machine.driver.state != "ok":
        return f"the driver's state is unknown: {machine.driver.reason}"
    return (
        f"looked at from the kernel just now, the machine is sound ({gpu_names(machine.gpus)}, "
        f"driver {machine.driver.version})"
    )


def check_up(evidence: Evidence, report: Report) -> Report:
    machine, faults = evidence.machine, [finding for finding in report.findings if finding.severity != "info"]
    if machine.trial and machine.trial.output and not faults:
        last_line = clip(machine.trial.output.splitlines()[-1])
        faults = [
            Finding(
                "A real operation failed",
                "torch could not run a small model in a child process.",
                (last_line,),
                id="gpu-unavailable",
                confidence="possible",
            )
        ]
        report = replace(report, findings=(*faults, *report.findings))
    broken = {finding.id for finding in faults}
    chain = tuple(
        Link(
            name,
            detail or "unknown",
            "broken"
            if broken & {*BREAKS[name]}
            else "ok"
            if detail and not detail.startswith(("unknown", "no"))
            else "unknown",
        )
        for name, detail in _details(evidence).items()
    )
    bars = tuple(
        MemoryBar(f"GPU {index}: {gpu.name}", gpu.total, (Share("in use", gpu.used, "other"),) if gpu.used else ())
        for index, gpu in enumerate(machine.gpus)
        if gpu.total and gpu.used is not None
    )
    return replace(report, verdict=faults[0].title if faults else _healthy_verdict(machine), chain=chain, memory=bars)


def _healthy_verdict(machine: Machine) -> str:
    accelerator = gpu_names(machine.visible) or other_accelerator(machine)
    tried = f" A real operation ran on {machine.trial.device}." if machine.trial else ""
    if not machine.torch:
        return (
            f"{f'{accelerator} found, but there' if accelerator else 'There'} is {build_name(machine) or 'no torch'}."
        )
    if accelerator:
        return f"Healthy: torch {machine.torch.version} with {accelerator}.{tried}"
    if machine.lacks_gpu:
        return f"There is no NVIDIA GPU here: torch {machine.torch.version} runs on the CPU.{tried}"
    return f"Cannot tell whether there is a GPU: {machine.driver.reason}.{tried}"


def _details(evidence: Evidence) -> dict[str, str]:
    machine = evidence.machine
    driver, other = machine.driver, other_accelerator(machine)
    kind = "TPU" if other == "TPU" else "GPU" if machine.gpus or other else "CPU" if machine.lacks_gpu else "unknown"
    wish = {"": "", "none": "; the notebook asks for no accelerator"}.get(
        evidence.requested, f"; the notebook asks for a {evidence.requested}"
    )
    gpu = other or ("none" if machine.lacks_gpu else "")
    if machine.gpus:
        first = machine.gpus[0]
        traits = [
            first.total and size(first.total),
            first.capability and f"compute capability {first.capability / 10}",
            first.mig and "MIG",
        ]
        gpu = ", ".join([gpu_names(machine.gpus), *(trait for trait in traits if isinstance(trait, str))])
        gpu += f"; the mask shows {len(machine.visible) or 'none'}" if MASK in machine.env else ""
    version = ", ".join(filter(None, [driver.version, driver.cuda and f"runs CUDA up to {driver.cuda}"]))
    trouble = f"unknown: {driver.reason}" if driver.state == "unknown" else driver.reason
    libraries = [
        f"{name} {p.version}"
        for name, p in sorted(machine.software.packages.items())
        if not name.startswith(("nvidia", "pip", "nbdoctor")) and name != "torch"
    ]
    return {
        "Host": f"{machine.host.name}, {kind} runtime, Python {machine.software.python_version}{wish}",
        "GPU": gpu,
        "Driver": "not needed" if other and not machine.gpus else "; ".join(filter(None, [version, trouble])),
        "Build": build_name(machine),
        "Libraries": ", ".join([*libraries, *([f"nvcc {machine.software.nvcc}"] if machine.software.nvcc else [])])
        or "none that depend on the GPU",
    }


def holder_detail(holder: Holder) -> str:
    return ", ".join(
        f"{size(count)} {part}" for part, count in sorted(holder.parts.items(), key=lambda item: -item[1]) if count
    )


def free_argument(variable: str) -> str:
    """How `%nbdoctor free` is told a variable: with a dot, if its name is one of that command's own words."""
    return f".{variable}" if variable in ("out", "cache", "traceback") else variable


def _share(holder: Holder) -> Share:
    if holder.kind == "history":
        return Share(holder.name, holder.bytes, "history", "IPython's output history", "out")
    if holder.kind == "traceback" or holder.is_local:
        return Share(holder.name, holder.bytes, "history", "kept by the failed cell's frames", "traceback")
    is_graph = holder.parts.get("graphs", 0) > holder.bytes / 2
    return Share(
        holder.name,
        holder.bytes,
        "graph" if is_graph else "variable",
        holder_detail(holder),
        "" if holder.kind == "optimizer" else free_argument(holder.name),
    )


def _bar(census: Census, device: str, total: int, outside: int, detail: str = "") -> MemoryBar:
    allocated, reserved = census.allocated.get(device, 0), census.reserved.get(device, 0)
    large = [holder for holder in census.holders if holder.device == device and holder.bytes > allocated / 200]
    shares = [_share(holder) for holder in large[:MOST_SHARES]]
    shares += [
        Share(
            "other tensors",
            allocated - sum(share.bytes for share in shares),
            "variable",
            "smaller variables, and libraries' workspaces",
        ),
        Share("torch's cache", reserved - allocated, "cache", "free for this kernel's next tensors", "cache"),
        Share("outside torch", outside, "other", detail or "other processes, and CUDA's own context"),
    ]
    return MemoryBar(device, total, tuple(share for share in shares if share.bytes > 0))


def failure_bars(evidence: Evidence) -> tuple[MemoryBar, ...]:
    from nbdoctor.rules.execution.out_of_memory.shortage import Shortage

    shortage = Shortage.of(evidence)
    outside = shortage.total - shortage.free - shortage.allocated - shortage.cached
    return (_bar(evidence.census, shortage.device, shortage.total, outside),) if shortage.total else ()


def memory(evidence: Evidence) -> Report:
    census, bars = evidence.census, []
    for index, gpu in enumerate(evidence.machine.visible):
        device = f"cuda:{index}"
        others = len(gpu.processes) - bool(census.reserved.get(device))
        detail = f"{plural(others, 'other program')}, and CUDA's own context" if others > 0 else ""
        if gpu.total:
            bar = _bar(census, device, gpu.total, (gpu.used or 0) - census.reserved.get(device, 0), detail)
            bars.append(replace(bar, device=f"{device}: {gpu.name}"))
    held = sum(census.allocated.values())
    verdict = f"This kernel's tensors hold {size(held)} of GPU memory." if held else "This kernel holds no GPU memory."
    return Report(verdict=verdict if bars else "No NVIDIA GPU reports its memory here.", memory=tuple(bars))
