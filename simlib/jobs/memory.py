"""Refuse, before it starts, work that cannot fit in this machine's memory.

The figures are the least that was measured, so that nothing which would fit is refused.
Those of `resources` are the most, since a cluster kills a job that asks for too little.
"""

import os
import resource
from contextlib import suppress
from pathlib import Path
from typing import Any

from simlib.errors import InputError

_BASE = 200e6  # bytes of Python with its libraries
_GROUPS = Path("/sys/fs/cgroup")


def limit() -> float:
    """The bytes of the machine, or fewer if a container, a scheduler or `ulimit` says so."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text(encoding="utf-8").splitlines():
            _, controller, group = line.split(":", 2)
            name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)
            for folder in (Path(group), *Path(group).parents) if name else ():
                with suppress(OSError, ValueError):  # no such file, or "max"
                    file = Path(_GROUPS, controller, folder.relative_to("/"), str(name))
                    limits.append(int(file.read_bytes()))
    return min(each for each in limits if each > 0)


def _check(needed: float, work: str, remedy: str) -> None:
    if (needed := needed + _BASE) > (most := limit()):
        raise InputError(
            f"{work} needs at least {needed / 1e9:,.1f} GB of memory, and there are "
            f"{most / 1e9:,.1f} GB here. {remedy}, or use a larger machine."
        )


def check_fit(simulator: str, samples: int, taxa: int) -> None:
    pairs = taxa**2 if simulator.startswith("midasim") else 0
    _check(
        35 * samples * taxa + 19 * pairs,
        f"Fitting {simulator} to {samples:,} samples by {taxa:,} taxa",
        "Lower the number of taxa with min_samples or rank",
    )


def check_dataset(samples: int, taxa: int) -> None:
    _check(
        40 * samples * taxa,
        f"A data set of {samples:,} samples by {taxa:,} taxa",
        "Lower n_samples, or the number of taxa with min_samples or rank",
    )


def check_question(question: dict[str, Any], samples: int, taxa: int) -> None:
    """On a pilot of this shape. A search may end at any size, so only a given one counts."""
    check_fit(question["simulator"]["name"], samples, taxa)
    check_dataset(question["n_samples"] or 0, taxa)


def check_glv_question(question: dict[str, Any], settings: dict[str, Any]) -> None:
    asked = {"participants": question["n_samples"] or 0}
    if question["visits"]:
        asked |= {"visits": question["visits"], "thin": 1, "times": None}
    check_glv(settings | asked, 16)  # the abundances and the reads, and no tables of them


def check_glv(settings: dict[str, Any], per_value: int = 50) -> None:
    elements = sum(node.get("size") or 0 for node in settings["nodes"].values())
    people, visits = settings["participants"], settings["visits"] // settings["thin"]
    visits = len(settings["times"] or ()) or visits
    _check(
        per_value * people * visits * elements + 60 * elements**2,
        f"A study of {people:,} participants, {visits:,} visits and {elements:,} elements",
        "Lower the participants, the visits or the nodes' sizes",
    )
