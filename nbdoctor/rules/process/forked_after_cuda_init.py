"""A forked process used CUDA after its parent had started it.

Usually a Dataset moves its samples to the GPU inside DataLoader workers. Even `torch.cuda.is_available()` in the parent
spoils later forks.

**Fix:** load in the main process, keep the Dataset on the CPU, use threads, or start processes with `spawn`.
"""

from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.report import Finding, Fix
from nbdoctor.rules.advice import advise, restart_step, said
from nbdoctor.words import code

THREADED = {
    "Pool": ("multiprocessing.pool", "ThreadPool"),
    "ProcessPoolExecutor": ("concurrent.futures", "ThreadPoolExecutor"),
}
ON_CPU = (
    "Or keep the Dataset on the CPU",
    "Return CPU tensors from `__getitem__` and `collate_fn`, and move each batch in the loop. "
    "Then the workers can stay.",
)


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    if not (symptom := evidence.symptom("fork", "not-initialised")):
        return
    if not evidence.symptom("in-worker"):
        steps = (
            'Start the processes with `spawn` (`multiprocessing.get_context("spawn")`), '
            "with their function in a file of its own.",
            "With `notebook_launcher` or `ddp_notebook`, use CUDA only inside the launched function. "
            f"{restart_step(evidence)}",
        )
        explanation = "CUDA does not survive a fork, and even `torch.cuda.is_available()` starts it."
        yield Finding(
            "A forked process tried to use CUDA",
            explanation,
            said(symptom),
            _threads(evidence) + advise("Do not fork after CUDA has started", *steps),
        )
        return
    from nbdoctor.rules.loaders import without_workers

    loader, fixes = without_workers(evidence, pin_memory=False)
    dataset = loader.value.members.get(".dataset") if loader else None
    yield Finding(
        f"The workers of {code(loader.name) if loader else 'a DataLoader'} use the GPU",
        "Workers are forked from this process, and CUDA does not survive a fork.",
        (f"it has {loader.setting('num_workers')} workers, reading {code(dataset.kind)}", *said(symptom))
        if loader and dataset
        else said(symptom),
        fixes + advise(*ON_CPU),
        "certain" if loader else "likely",
    )


def _threads(evidence: Evidence) -> tuple[Fix, ...]:
    """A pool of threads has the same interface, and shares the kernel's CUDA."""
    import ast

    from nbdoctor.source import rewrite
    from nbdoctor.source.cure import cure
    from nbdoctor.source.reach import patch_everywhere
    from nbdoctor.source.syntax import called
    from nbdoctor.source.text import Patch, Source

    def patches_in(source: Source) -> Iterator[Patch]:
        for call in source.nodes(ast.Call):
            if called(call) in THREADED:
                module, name = THREADED[called(call)]
                yield rewrite.insert_before(source, source.statement(call), f"from {module} import {name}")
                yield rewrite.replace(source, call.func, name)

    patches = patch_everywhere(evidence.code, evidence.sites, patches_in)
    steps = ["torch's operations still overlap, but pure Python runs one thread at a time."]
    return (cure("Use threads instead", evidence.code, evidence.sites, patches, steps=steps),) if patches else ()
