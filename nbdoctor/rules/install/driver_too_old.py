"""The driver is from before the major CUDA version that torch was built for.

Only the major version counts: a cu128 build runs on a driver that reports CUDA 12.2. The exception is PTX that a newer
toolkit compiled, which an older driver of the same family cannot load.

**Fix:** a torch build for the driver's CUDA, or a newer driver where the user owns it.
"""

from collections.abc import Iterator

from nbdoctor.evidence import NO_CUDA, Evidence
from nbdoctor.report import Finding
from nbdoctor.rules import wheels
from nbdoctor.rules.advice import advise, other_frameworks, said, update_driver
from nbdoctor.rules.summary import build_name

OUTRANKS = ("amp-model-on-cpu",)


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    symptom = evidence.symptom("old-driver", "insufficient-driver", "forward-compatibility")
    if not (symptom or evidence.surveying or evidence.symptom(*NO_CUDA)):
        return
    machine, driver = evidence.machine, evidence.machine.driver
    supports = ", ".join(
        filter(
            None,
            [driver.version and f"driver {driver.version}", driver.cuda and f"which runs CUDA up to {driver.cuda}"],
        )
    )
    update = update_driver(machine, "Or update the driver")
    if machine.gpus and machine.driver_is_too_old:
        explanation = "A CUDA build needs a driver of the same major CUDA version, or a newer one."
        yield Finding(
            "The driver is too old for this torch",
            explanation,
            (supports, build_name(machine)),
            wheels.suitable_torch(evidence) + update,
            "certain",
        )
    elif symptom and (not machine.live or (symptom.kind != "forward-compatibility" and machine.gpus)):
        found = int(symptom["found"] or 0)
        limit = f"{found // 1000}.{found % 1000 // 10}" if found else driver.cuda
        unsure = symptom.kind == "forward-compatibility" or (
            symptom.kind == "insufficient-driver" and machine.host.gpu_menu and not machine.gpus
        )
        yield Finding(
            "The driver is older than the CUDA that the code was built with",
            "The library that failed needs a newer driver, or a build of itself for an older CUDA.",
            (*said(symptom), *filter(None, [supports])),
            advise(
                "Install a build for this driver",
                f"Choose the library's build for CUDA {limit or 'of the version that `nvidia-smi` shows'} or older.",
            )
            + update,
            "possible" if unsure else "likely",
        )
    for name, _, package, major in (
        other_frameworks(machine) if evidence.occasion == "check-up" and machine.gpus else ()
    ):
        if major and not machine.driver_runs(major):
            fixes = (
                (wheels.install(evidence, f"Install {package}", [package], steps=["Uninstall the other build first."]),)
                if package
                else update
            )
            yield Finding(
                f"{name} is installed, but cannot use this GPU",
                f"It was built for CUDA {major}.",
                (supports,),
                fixes,
                "likely",
                "warning",
            )
