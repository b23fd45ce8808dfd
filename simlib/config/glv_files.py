"""Read parameters from files, and whole systems from MiSDEED's folders."""

import re
from pathlib import Path

import numpy as np

from simlib import glv_defaults as default
from simlib.arrays import Floats
from simlib.dynamics.checks import check_positive, check_shape, numbers
from simlib.dynamics.distributions import default_start
from simlib.dynamics.parts import Interaction, Intervention, Node, Part
from simlib.dynamics.system import System
from simlib.errors import InputError, unknown

_INPUT_NAME = re.compile(r"(?!\.)(.+->.+|.+_(g|x0|u|b))\.(?i:tsv|csv|txt)")


def read_array(path: Path, shape: tuple[int, ...] | None = None, signed: bool = True) -> Floats:
    """Numbers with no header. A vector may be a row or a column; without `shape`, one is read."""
    try:
        text = path.read_text(encoding="utf-8-sig").replace("\N{MINUS SIGN}", "-")
        # Not NumPy's comments, which would swallow a spreadsheet's #N/A.
        lines = [line.rstrip("\t, ") for line in text.splitlines() if not line.startswith("# ")]
        delimiter = "\t" if "\t" in text else "," if path.suffix.lower() == ".csv" else None
        values = np.empty(0)
        if any(lines):
            values = np.loadtxt(lines, delimiter=delimiter, comments=None, quotechar='"', ndmin=2)
    except (ValueError, OSError) as error:
        raise InputError(
            f"{path} must hold only numbers, with no header or row names, decimal points, and "
            f"tabs between them (commas in a .csv): {error}"
        ) from None
    values = numbers(values, str(path), signed=signed)
    if 1 in values.shape and (shape is None or len(shape) == 1):
        values = values.ravel()
    elif shape is None:
        raise InputError(f"{path} must hold one row or one column of numbers.")
    if shape is not None:
        check_shape(values, shape, str(path), by_individual=False)
    return values


def read_misdeed(folder: str | Path, dose_step: float = default.DOSE_STEP) -> System:
    """The system in a MiSDEED input folder. Each dose of a `_u` file lasts `dose_step`."""
    check_positive(dose_step, "`dose_step`")
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if _INPUT_NAME.fullmatch(path.name) and files.setdefault(path.stem, path) != path:
            raise InputError(f"{path} and {files[path.stem]} give the same part. Remove one.")

    def stems(*endings: str) -> list[str]:
        return sorted(
            {s.rpartition("_")[0] for s in files if s.endswith(endings) and "->" not in s}
        )

    def file(stem: str) -> Path:
        if stem not in files:
            raise InputError(f"{folder / stem}.tsv is missing, and the files beside it need it.")
        return files[stem]

    nodes = {}
    for name in stems("_g", "_x0"):
        growth = read_array(file(f"{name}_g"))
        start = read_array(file(f"{name}_x0"), growth.shape, signed=False)
        nodes[name] = Node(name, growth, start, cohort_start=default_start)
    if not nodes:
        raise InputError(f"{folder} holds no node. Each needs NODE_g.tsv and NODE_x0.tsv.")

    def size(name: str, path: Path) -> int:
        if name not in nodes:
            raise InputError(f"{path}: {unknown('node', name, nodes)}")
        return nodes[name].size

    parts: list[Part] = [*nodes.values()]
    for stem, path in files.items():
        if "->" in stem:
            source, _, target = stem.partition("->")
            matrix = read_array(path, (size(source, path), size(target, path)))
            parts.append(Interaction(source, target, matrix))
    for stem in stems("_u", "_b"):
        matches = [name for name in nodes if stem.endswith(f"_{name}")]
        node = max(matches, key=len, default=stem.rpartition("_")[2])
        path = file(f"{stem}_b")
        response = read_array(path, (size(node, path),))
        doses = np.append(read_array(file(f"{stem}_u")), 0)
        changes = np.flatnonzero(np.diff(doses, prepend=np.inf))
        parts.append(
            Intervention(stem, node, response, "growth", changes * dose_step, doses[changes])
        )
    return System(*parts)
