"""Whole processes."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks import inputs
from tests.rig import machines

NBDOCTOR = str(Path(sys.executable).with_name("nbdoctor"))
PEERS = machines.ROOT / ".venv-peers" / "bin"
OFFLINE = ["unshare", "--net", "--map-root-user"]  # the peers get no network


def measure(command, runs=5, env=None):
    """The median seconds, and the peak memory in MB, after one run to warm the disk cache."""
    seconds = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        child = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        errors = child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
        seconds.append(time.perf_counter() - start)
        assert os.waitstatus_to_exitcode(status) in (0, 1) and b"unshare:" not in errors, errors
    return median(seconds[1:]), usage.ru_maxrss / 1024


def milliseconds(command, **options):
    return f"{measure(command, **options)[0] * 1000:.0f} ms"


def check_up(_):
    commands = {
        "nbdoctor check": [NBDOCTOR, "check"],
        "cuda-doctor": [PEERS / "cuda-doctor", "diagnose"],
        "ai-infradr": [PEERS / "ai-infradr"],
        "collect_env": [PEERS / "python", "-m", "torch.utils.collect_env"],
    }
    for place, machine in (("no driver", None), ("simulated T4", "")):
        env = machines.environment(machine)
        for name, command in commands.items():
            yield f"{name}, {place}", milliseconds([*OFFLINE, *command], env=env, runs=11 if "nbdoctor" in name else 3)


def explain(folder):
    (folder / "small.log").write_text(inputs.ERROR)
    yield "one traceback", milliseconds([NBDOCTOR, "explain", folder / "small.log"])
    for label, make in (("training log", inputs.training_log), ("log of source code", inputs.prose_log)):
        subprocess.run(
            [
                sys.executable,
                "-c",
                f"from benchmarks.inputs import *; {make.__name__}(Path('{folder}/big.log'), 10**8)",
            ],
            check=True,
        )
        seconds, memory = measure([NBDOCTOR, "explain", folder / "big.log"], runs=1)
        yield f"100 MB {label}", f"{seconds:.1f} s, {memory:.0f} MB"
    yield (
        "50 MB notebook",
        milliseconds([NBDOCTOR, "explain", inputs.notebook(folder / "big.ipynb", 0, 500, 100_000)], runs=3),
    )


def lint(folder):
    (folder / "many").mkdir()
    paths = [inputs.notebook(folder / "many" / f"{seed}.ipynb", seed) for seed in range(400)]
    one, many = measure([NBDOCTOR, "lint", paths[0]])[0], measure([NBDOCTOR, "lint", folder / "many"], runs=3)[0]
    yield "one notebook of 30 cells", f"{one * 1000:.0f} ms"
    yield "400 of them, after start-up", f"{399 / (many - one):.0f} a second"
    yield (
        "50 MB notebook of 500 cells",
        milliseconds([NBDOCTOR, "lint", inputs.notebook(folder / "big.ipynb", 0, 500, 100_000)], runs=3),
    )
    yield (
        "10,000 cells",
        milliseconds([NBDOCTOR, "lint", inputs.notebook(folder / "long.ipynb", 0, 10_000, 10)], runs=1),
    )


def other_commands(folder):
    (folder / "empty.py").write_text("")
    yield "nbdoctor report", milliseconds([NBDOCTOR, "report"])
    yield "nbdoctor run, empty script", milliseconds([NBDOCTOR, "run", folder / "empty.py"])
    yield "python, empty script", milliseconds([sys.executable, folder / "empty.py"])
    done = subprocess.run(
        [NBDOCTOR, "check", "--deep", "--json"], env=machines.environment(""), capture_output=True, check=True
    )
    assert "real operation" in json.loads(done.stdout)["verdict"]
    yield (
        "nbdoctor check --deep, simulated T4",
        milliseconds([NBDOCTOR, "check", "--deep"], env=machines.environment(""), runs=1),
    )
