import json
from pathlib import Path

import pytest
from snakemake.iocontainers import OutputFiles

from simlib import InputError
from simlib.jobs.published import check_demo_may_replace, check_free, withdraw_outdated

RESULTS = Path("results")
# As version 0.1.0 left them.
RELEASE = """report.html da/summary.tsv da/hypotheses.parquet da/figures/.snakemake_timestamp
da/figures/a-power.png da/figures/a-power.pdf da/figures/a-power.tsv
da/datasets/.snakemake_timestamp da/datasets/a/scenario-1/replicate-1/counts.tsv
glv/figures/.snakemake_timestamp glv/studies/.snakemake_timestamp glv/studies/one/status.tsv
glv/studies/one/counts/gut.tsv glv/studies/one/inference/gut/penalties.tsv
work/current/report/0123456789abcdef work/current/da/0123456789abcdef""".split()  # noqa: SIM905
MINE = ["README.md", "da/mine.tsv", "da/figures/a-mine.png", "glv/studies/one/notes.tsv"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RESULTS.mkdir()


def write(*files, text="text", folder=RESULTS):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text)


def present():
    found = (file.relative_to(RESULTS) for file in RESULTS.rglob("*") if file.is_file())
    return {str(file) for file in found if file.parts[0] not in ("work", ".simlib")}


def stamp(part, key, **options):
    return withdraw_outdated([f"results/work/current/{part}/{key}"], **options)


def publish(part, *files):
    staged = RESULTS / "work/staged" / part.listing["key"]
    with part.writing(OutputFiles(fromdict={"staged": str(staged)})):
        write(*files, folder=staged)


def test_the_releases_files_are_ours_and_the_users_beside_them_are_not():
    write(*RELEASE, *MINE)
    items = [{"kind": "heading"}, {"kind": "plate", "name": "a-power"}]
    write("da/figures/section.json", text=json.dumps({"items": items}))
    check_free(RESULTS, [RESULTS / "report.html", RESULTS / "da/summary.tsv"])
    with pytest.raises(InputError, match=r"'da/mine\.tsv', which simlib did not write"):
        check_free(RESULTS, [RESULTS / "da/mine.tsv"])
    with pytest.raises(InputError, match="the demo would replace"):
        check_demo_may_replace(RESULTS)
    write("report.html", text="table: ../config/demo/table.tsv")
    check_demo_may_replace(RESULTS)

    stamp("report_page", "1")
    assert present() == set(MINE)
    write("da/summary.tsv")
    with pytest.raises(InputError, match=r"summary\.tsv"):
        check_free(RESULTS, [RESULTS / "da/summary.tsv"])


def test_a_part_replaces_its_own_files_and_refuses_to_replace_others():
    publish(stamp("figures", "1"), "da/a.png", "da/b.png")
    stamp("figures", "1")
    assert present() == {"da/a.png", "da/b.png"}
    write("da/c.png", text="mine")
    publish(stamp("figures", "2"), "da/b.png")
    assert present() == {"da/b.png", "da/c.png"}
    with pytest.raises(InputError, match=r"'da/c\.png'"):
        publish(stamp("figures", "3"), "da/c.png")
    assert (RESULTS / "da/c.png").read_text() == "mine"


def test_a_users_folder_named_work_is_refused():
    write("work/logs/report.log")
    with pytest.raises(InputError, match=r"report\.log"):
        check_free(RESULTS, [])


def test_the_demo_replaces_only_the_demo():
    write("README.md")
    check_demo_may_replace(RESULTS)
    stamp("report_page", "1", demo=True)
    check_demo_may_replace(RESULTS)
    stamp("report_page", "2", demo=False)
    with pytest.raises(InputError, match="the demo would replace"):
        check_demo_may_replace(RESULTS)
