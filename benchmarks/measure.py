"""What all benchmarks share: one thread, CPU time, and peers that may be absent."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable
from statistics import median

from threadpoolctl import threadpool_limits

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """Median CPU seconds on one thread, after a first call that loads the compiled code."""
    work()
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
    return median(times)


def rscript(*arguments: object) -> str:
    """Run the `Rscript` on PATH on one thread, and return what it printed."""
    command = ["Rscript", *map(str, arguments)]
    environment = os.environ | ONE_THREAD
    return subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def has_r_package(name: str) -> bool:
    if shutil.which("Rscript") is None:
        return False
    return rscript("-e", f"cat(requireNamespace('{name}', quietly = TRUE))") == "TRUE"
