"""A cell trained on the CPU for half a minute or more while a usable GPU sat idle.

Only cells that ran that long are looked at (`NBDoctor.idle_seconds`).

**Fix:** the cell with its model and batches moved to the GPU.
"""

import ast
import re
from collections.abc import Iterator

from nbdoctor.evidence import Evidence
from nbdoctor.report import Finding
from nbdoctor.rules.advice import advise
from nbdoctor.words import code


def diagnose(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.past.cpu_seconds or not evidence.code.cells or not (body := evidence.code.cells[-1].tree.body):
        return
    from nbdoctor.flow.interpreter import Interpreter
    from nbdoctor.live.values import Frame, Function, Module
    from nbdoctor.source.code import Site
    from nbdoctor.source.cure import cure
    from nbdoctor.source.reach import in_play
    from nbdoctor.source.syntax import names

    cell, (scope, variables) = evidence.code.cells[-1], next(iter(evidence.objects.globals.items()))
    site = Site(
        cell, body[0], cell.tree, Frame(Function(name="", file="", first_line=1, scope=scope), (1, 1, 0, 0), True, {})
    )
    places = in_play(evidence.code, [site])
    used = names(*(statement for _, statement in places))
    models = {
        name: value for name, value in variables.items() if name in used and isinstance(value, Module) and value.dtypes
    }
    trains = any(re.search(r"\.backward\(", ast.unparse(statement)) for _, statement in places)
    if not (trains and models) or any(model.devices != ("cpu",) for model in models.values()):
        return
    machine = evidence.machine
    if (
        not (machine.visible and machine.torch and machine.torch.cuda)
        or machine.driver_is_too_old
        or machine.driver.start_error
    ):
        return
    interpreter = Interpreter(evidence.code, evidence.objects, [site], "device")
    interpreter.forced_device = "cuda:0"
    plan = interpreter.from_start(interpreter.plan.stack[0], body)
    title, again = "Train on the GPU", ["It runs the cell's training again, on the GPU."]
    yield Finding(
        f"{code(next(iter(models)))} trained on the CPU while the {machine.visible[0].name} sat idle",
        "torch uses a GPU only for what has been moved there.",
        (f"the cell computed for {evidence.past.cpu_seconds:.0f} s", "all of the model's weights are on the CPU"),
        (cure(title, evidence.code, [site], plan.patches, steps=again, risk="costly"),)
        if plan.patches
        else advise(title, 'Move the model and each batch with `.to("cuda")`.'),
        "likely",
        "warning",
    )
