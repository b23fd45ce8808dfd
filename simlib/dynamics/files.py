"""Parameters from files, and studies to files. Nothing else in this package touches one."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from simlib.arrays import Floats
from simlib.dynamics.assessment import Assessment
from simlib.dynamics.checks import check_positive, check_shape, numbers
from simlib.dynamics.distributions import default_start
from simlib.dynamics.inference import Fit
from simlib.dynamics.parts import ALWAYS, Interaction, Intervention, Node, Part
from simlib.dynamics.study import Study
from simlib.dynamics.system import System
from simlib.errors import InputError, some, unknown
from simlib.io import write_table
from simlib.io.atomic import replacing
from simlib.io.names import NEVER_A_TAXON
from simlib.io.tsv import TSV, write_tsv

MISDEED_STEP = 0.01  # its default
_INPUT_NAME = re.compile(r"(?!\.)(.+->.+|.+_(g|x0|u|b))\.(?i:tsv|csv|txt)")
_FORMATS = ("tsv", "csv", "tsv.gz", "csv.gz")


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


def read_misdeed(folder: str | Path, dose_step: float = MISDEED_STEP) -> System:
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


def check_names(system: System) -> None:
    """Nodes name files, even where case is ignored, and labels head columns of counts."""
    for node in system.nodes:
        if reserved := [label for label in node.labels if label in NEVER_A_TAXON]:
            raise InputError(
                f"Node {node.name!r} has {some(reserved)} among its elements. In a count table, "
                "such a heading is a total or a fact about the sample. Remove it, or rename it "
                f"(as in '{reserved[0]}_value') if it is an element."
            )
    names = [node.name for node in system.nodes]
    for name in names:
        if not re.fullmatch(r"\w[\w .+-]{0,59}", name):
            raise InputError(f"Node {name!r} names files: use up to 60 letters, digits and '_'.")
    if len({name.lower() for name in names}) < len(names):
        raise InputError("Nodes name files, so their names must differ by more than case.")


def write_study(study: Study, folder: str | Path, prefix: str = "", format: str = "tsv") -> None:
    """Write the tables of each node, the metadata, the status and the ground truth.

    `prefix` and `format` (tsv or csv, either with .gz) apply to the tables by sample.
    """
    folder, system = Path(folder), study.system
    check_names(system)
    if format not in _FORMATS:
        raise unknown("`format`", format, _FORMATS)
    if not study.course.taken.any():
        raise InputError(f"No sample was taken. {study.course.describe_failures()}")
    tables = {f"{prefix}metadata.{format}": study.metadata}
    for node in system.nodes:
        name = f"{prefix}{node.name}.{format}"
        write_table(study.counts(node.name), folder / "counts" / name)
        tables[f"proportions/{name}"] = study.proportions(node.name)
        if not node.compositional:
            tables[f"absolute/{name}"] = study.absolute(node.name)
    for name, table in tables.items():
        with replacing(folder / name) as partial:
            table.to_csv(partial, **TSV | ({"sep": ","} if format.startswith("csv") else {}))
    write_tsv(study.status, folder / "status.tsv")
    write_system(system, folder / "truth", study.subjects["subject"].tolist())
    if study.protocol.effect is not None:
        write_tsv(study.truth, folder / "truth" / "cases.tsv")
        write_tsv(study.true_effects, folder / "truth" / "effects.tsv")


def write_system(system: System, folder: Path, subjects: list[str]) -> None:
    """Tidy tables of all parameters. `subject` is 'all' where everyone shares a value."""

    def tidy(values: Floats, **axes: tuple[str, ...]) -> pd.DataFrame:
        who = subjects if values.ndim > len(axes) else ["all"]
        index = pd.MultiIndex.from_product([who, *axes.values()], names=["subject", *axes])
        return pd.DataFrame({"value": values.ravel()}, index).reset_index()

    vectors = [(kind, n, getattr(n, kind)) for kind in ("growth", "start") for n in system.nodes]
    vectors += [
        (f"response_{p.name}", system.node(p.node), p.response) for p in system.interventions
    ]
    elements = pd.concat(
        tidy(values, element=node.labels).assign(parameter=kind, node=node.name)
        for kind, node, values in vectors
    )
    columns = ["parameter", "subject", "node", "element", "value"]
    write_tsv(elements[columns], folder / "parameters.tsv")
    terms = [
        tidy(t.matrix, source=system.node(t.source).labels, target=system.node(t.target).labels)
        .query("value != 0")
        .assign(source_node=t.source, target_node=t.target, lag=t.lag)
        for t in system.interactions
    ]
    columns = ["subject", "source_node", "source", "target_node", "target", "lag", "value"]
    interactions = pd.concat(terms)[columns] if terms else pd.DataFrame(columns=columns)
    write_tsv(interactions, folder / "interactions.tsv")
    schedule = [
        (part.name, part.node, part.kind, -np.inf if time == ALWAYS else time, dose)
        for part in system.interventions
        for time, dose in zip(part.times, part.doses, strict=True)
    ]
    columns = ["intervention", "node", "kind", "time", "dose"]
    write_tsv(pd.DataFrame(schedule, columns=columns), folder / "interventions.tsv")


def write_inference(fit: Fit, assessment: Assessment, folder: Path) -> None:
    """Write the coefficients, the penalties that were tried (best first) and the comparison."""
    taxa, inputs = fit.pilot.taxa, fit.pilot.inputs
    terms = [("interaction", taxon) for taxon in taxa] + [("growth", "")]
    terms += [("response", name) for name in inputs]
    index = pd.MultiIndex.from_tuples(terms, names=["term", "source"])
    coefficients = pd.DataFrame(np.vstack(fit.coefficients), index, pd.Index(taxa, name="target"))
    write_tsv(coefficients.stack().rename("value").reset_index(), folder / "coefficients.tsv")
    penalties = pd.DataFrame([fit.penalties]) if fit.search is None else fit.search
    write_tsv(penalties, folder / "penalties.tsv")
    write_tsv(assessment.summary.reset_index(), folder / "comparison.tsv")
