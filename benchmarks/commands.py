"""Seconds and peak memory of whole commands and scripts, on small, large and awkward inputs.

python -m benchmarks.commands [CASE ...]

Each case runs twice in a new process and into a new folder: first with empty caches, and then with
those that the first run filled.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tyro
from huggingface_hub.constants import HF_HOME

from benchmarks.timing import isolated, peak_bytes
from jaxera.errors import InputError, require_choice

SWEEP = "jaxera.sweep(jaxera.MLP(), jaxera.Rings(), steps=400, out='out', "
# A case writes to `out`. It reads the output of another as `@name`.
CASES = {
    "help": "jaxera --help",
    "flags": "jaxera nli train --help",
    "claims": "jaxera claims --seeds 256 --out out",
    "one-seed": "jaxera claims --seeds 1 --out out",
    "repeat": "jaxera claims --seeds 256 --out @claims",
    "report": "jaxera report @claims",
    "deep": "jaxera claims depth --seeds 16 --depth.layers 33 --depth.hidden 13 --out out",
    "small-table": "jaxera sweep small.csv --target y --out out",
    "more-seeds": "jaxera sweep small.csv --target y --first-seed 20 --seeds 1000 --out out",
    "merge": "jaxera merge @small-table @more-seeds --out out",
    "odd-widths": "jaxera sweep medium.csv --target y --hidden 3 17 33 100 --depth 1 3 --out out",
    "wide-table": "jaxera sweep wide.csv --target y --seeds 5 --out out",
    "tall-table": "jaxera sweep tall.csv --target y --out out",
    "many-seeds": SWEEP + "seeds=10_000, learning_rate=0.03)",
    "many-settings": SWEEP + "seeds=1, over={'learning_rate': [n / 1e5 for n in range(5000)]})",
    "gradcheck": "jaxera gradcheck",
    "nli-train": "jaxera nli train --data pairs --epochs 1 --out out",
    "nli-long": "jaxera nli train --data long.csv --epochs 1 --out out",
    "nli-eval": "jaxera nli eval @nli-train --data many.csv",
    "nli-pair": "jaxera nli predict @nli-train 'A dog runs.' 'An animal moves.'",
    "nli-long-pairs": "jaxera nli predict @nli-train long.csv",
    "nli-gradcheck": "jaxera gradcheck @nli-train --data pairs",
    "nli-audit": "jaxera nli audit --data pairs --seeds 5 --out out",
}


def main(cases: tuple[str, ...] = tuple(CASES), /) -> None:
    """Print a row for each case. A case that another one reads is timed too."""
    for name in cases:
        require_choice("case", name, CASES)
    wanted = {*cases, *(read for name in cases for read in re.findall(r"@([\w-]+)", CASES[name]))}
    print("| Case | Cold, s | Warm, s | Peak, GB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in filter(wanted.__contains__, CASES):
            isolated(write_inputs, CASES[name], folder := Path(scratch))
            (cold, most), (warm, _) = (run(name, folder) for _ in range(2))
            print(f"| {name} | {cold:.2f} | {warm:.2f} | {most / 1e9:.2f} |", flush=True)


def write_inputs(command: str, folder: Path) -> None:
    """Not in the benchmark's own process, whose peak memory each case would inherit."""
    from benchmarks.inputs import FILES

    for name, make in FILES.items():
        if Path(name).parts[0] in command.split() and not (folder / name).exists():
            (folder / name).parent.mkdir(exist_ok=True)
            make().to_csv(folder / name, index=False)


def run(name: str, folder: Path) -> tuple[float, int]:
    command, cache = CASES[name], folder / "caches" / name
    words = ["-c", f"import jaxera; {command}"]
    if command.startswith("jaxera "):
        words = ["-m", *shlex.split(command)]
    # The hub's downloads would follow XDG_CACHE_HOME, and are no part of what is timed.
    caches = {"XDG_CACHE_HOME": cache, "JAX_COMPILATION_CACHE_DIR": cache, "HF_HOME": HF_HOME}
    settings = {name: str(path) for name, path in caches.items()}
    settings["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *words], cwd=folder, env=os.environ | settings, stdout=log, stderr=log
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if process.returncode:
            log.seek(0)
            raise InputError(f"{name} failed: {log.read()}")
    if (folder / "out").exists():
        shutil.rmtree(folder / f"@{name}", ignore_errors=True)
        (folder / "out").rename(folder / f"@{name}")
    return seconds, peak_bytes(usage)


if __name__ == "__main__":
    try:
        tyro.cli(main)
    except InputError as error:
        sys.exit(f"error: {error}")
