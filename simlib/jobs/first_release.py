"""Tell which files version 0.1.0 wrote. It kept no digests, and a listing only for `simlib glv`."""

import json
import re
from pathlib import Path

from simlib.jobs import TIMESTAMP

GLV_LISTING = ".simlib-files"
_COPYING = 5  # seconds by which a copy of a folder may put its files' times out of order
# By the workflow's stamps, a folder and the names beside it.
_RESULTS = {
    "templates": ("templates/figures", r"filters\.tsv"),
    "realism": (
        "realism/figures",
        r"(tests|real_halves|p_values|ranking|held_out|properties|times|giveaway_\w+)\.tsv",
    ),
    "da": (
        "da/figures",
        r"(summary|effects|calibration|failures|replicates|taxa)\.tsv|hypotheses\.parquet",
    ),
    "datasets": (
        "da/datasets",
        r"datasets/[^/]+/scenario-\d+/replicate-\d+/(counts|metadata|truth|hidden)\.tsv",
    ),
    "glv": (
        "glv/figures",
        r"studies/(\.snakemake_timestamp|[^/]+/([^/]*(metadata|status)|"
        r"(counts|proportions|absolute|truth|inference/[^/]+)/[^/]+)\.[ct]sv)",
    ),
    "power": ("power/figures", r"(summary|answers|strata|effects)\.tsv|methods\.txt"),
}


def results_files(results: Path) -> list[str]:
    """The workflow's, in an order for removal: what shows that they are ours comes last."""
    files, proofs = [], []
    for name, (folder, pattern) in _RESULTS.items():
        shown = [*results.glob(f"{folder}/{TIMESTAMP}"), *results.glob(f"work/current/{name}/*")]
        if shown:
            files += _beside(results / folder, pattern) + _figures(results / folder)
            proofs += shown
    page = [results / "report.html"] if proofs else []
    return [str(file.relative_to(results)) for file in (*page, *files, *proofs)]


def power_files(folder: Path) -> dict[str, bool]:
    """Those of `simlib power`, and whether each is unedited. It wrote the page last."""
    section, page = folder / "figures/section.json", folder / "report.html"
    if not (page.exists() and section.exists() and b'"Study planning"' in section.read_bytes()):
        return {}
    files = [*_beside(section.parent, _RESULTS["power"][1]), *_figures(section.parent), page]
    end = page.stat().st_mtime + _COPYING
    return {str(f.relative_to(folder)): f.stat().st_mtime <= end for f in files if f.is_file()}


def glv_files(folder: Path) -> dict[str, bool]:
    """Those of `simlib glv`, and whether each is unedited.

    It wrote the files, then the listing, and then moved them in. An edit upsets that order of
    times, and so does a copy, which could hide an edit.
    """
    if not (listing := folder / GLV_LISTING).exists():
        return {}
    names, listed = listing.read_text(encoding="utf-8").splitlines(), listing.stat().st_mtime_ns
    times = {name: (folder / name).stat() for name in names if (folder / name).is_file()}
    is_dated = any(time.st_mtime_ns < listed for time in times.values())
    return {
        name: is_dated and t.st_mtime_ns <= listed <= t.st_ctime_ns for name, t in times.items()
    }


def _beside(figures: Path, pattern: str) -> list[Path]:
    top = figures.parent
    return [file for file in top.rglob("*") if re.fullmatch(pattern, str(file.relative_to(top)))]


def _figures(folder: Path) -> list[Path]:
    if not (section := folder / "section.json").exists():
        return []
    plates = filter(None, (item.get("name") for item in json.loads(section.read_bytes())["items"]))
    files = [folder / f"{name}.{ending}" for name in plates for ending in ("png", "pdf", "tsv")]
    return [*files, section]
