"""What a method loaded, faults of its environment, and its processes' end. All are real."""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest

from simlib import InputError
from simlib.errors import EnvironmentFault, MethodError
from simlib.own import Checker, check_programs, running, search_paths
from simlib.own.settings import OwnMethod

needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not on PATH")
FUNCTION = {"function": "mine.py:run"}
PYTHON = {"command": [sys.executable, "mine.py", "{output}"]}
R = {"command": ["Rscript", "mine.R", "{output}"]}
PYTHON_ANSWER = "\nimport sys; open(sys.argv[1], 'w').write(f'taxon,p\\na,{P}')"
R_ANSWER = "\nwriteLines(c('taxon,p', paste0('a,', P)), commandArgs(TRUE)[1])"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def started(folder, settings):
    return running(OwnMethod.parse({"name": "mine"} | settings, folder))


def call(method, seed=1):
    """The p-value, or the text of the failure."""
    counts, metadata = pd.DataFrame({"a": [1, 2]}), pd.DataFrame({"X1": [0, 1]})
    rest = {"variable": "X1", "covariates": [], "subject": None, "fdr": 0.1, "seed": seed}
    try:
        return float(method.test(counts, metadata, **rest)["p"].iloc[0])
    except MethodError as failure:
        return str(failure)


def once(folder, settings):
    with started(folder, settings) as (method, record):
        return call(method), json.loads(json.dumps(record()))


def is_current(folder, record):
    return Checker(folder).still_current(record)


def assert_each_edit_shows(folder, record, *files):
    assert is_current(folder, record)
    for file in files:
        text, status = file.read_bytes(), file.stat()
        file.write_bytes(text + b"\n")
        assert not is_current(folder, record), file
        file.write_bytes(text)
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert is_current(folder, record), file


def install_r(library, p, number):
    source = library.parent / "source" / "tiny"
    description = f"Package: tiny\nVersion: {number}\nTitle: T\nDescription: T.\nLicense: MIT\n"
    write(source, {"DESCRIPTION": description, "NAMESPACE": "export(p)", "R/p.R": f"p <- {p}"})
    library.mkdir(exist_ok=True)
    words = ["R", "CMD", "INSTALL", "--no-test-load", "--no-docs", "--no-byte-compile"]
    subprocess.run([*words, "-l", library, source], check=True, capture_output=True)


def test_a_function_is_stale_after_an_edit_to_anything_that_it_imported(tmp_path, monkeypatch):
    study, site = tmp_path / "study", tmp_path / "site-packages"
    source = """
        import no_init.part

        def run(counts, metadata, *, seed, **rest):
            if seed == 2:
                import tiny
            return {"p": [no_init.part.P]}
    """
    write(study, {"mine.py": source, "no_init/part.py": "P = 0.25", "unused.py": ""})
    write(site, {"tiny/__init__.py": "", "tiny_tools-1.5.dist-info/RECORD": "tiny/__init__.py,,"})
    monkeypatch.setenv("PYTHONPATH", str(site))
    with started(study, FUNCTION) as (method, record):
        assert call(method) == 0.25
        assert "tiny_tools" not in record()["versions"]
        call(method, seed=2)
    assert record()["versions"]["tiny_tools"] == "1.5"
    assert record()["versions"]["pandas"] == version("pandas")
    write(study, {"unused.py": "edited = True", "tiny.tsv": "", "results/report.html": ""})
    edited = study / "mine.py", study / "no_init/part.py", site / "tiny/__init__.py"
    assert_each_edit_shows(study, record(), *edited)
    write(study, {"tiny.py": "# hides the installed one"})
    assert not is_current(study, record())


def test_a_module_run_by_python_m_is_recorded_and_may_move_with_its_study(tmp_path, monkeypatch):
    study, outside = tmp_path / "study", tmp_path / "outside"
    source = "import sys; sys.path.append('../lib'); import far; from near import P"
    write(study, {"config/tool/__main__.py": source + PYTHON_ANSWER, "lib/near.py": "P = 0.5"})
    write(outside, {"far.py": ""})
    monkeypatch.setenv("PYTHONPATH", str(outside))
    p, record = once(study / "config", {"command": [sys.executable, "-m", "tool", "{output}"]})
    assert p == 0.5
    (tmp_path / "deeper").mkdir()
    moved = study.rename(tmp_path / "deeper" / "moved")
    edited = moved / "config/tool/__main__.py", moved / "lib/near.py", outside / "far.py"
    assert_each_edit_shows(moved / "config", record, *edited)
    copy = shutil.copytree(moved, tmp_path / "copy", copy_function=shutil.copyfile)
    assert_each_edit_shows(copy / "config", record, copy / "lib/near.py")


def test_the_users_own_sitecustomize_still_runs(tmp_path, monkeypatch):
    source = "import sys, sitecustomize; P = sitecustomize.P; assert 'hooks' not in str(sys.path)"
    write(tmp_path, {"mine.py": source + PYTHON_ANSWER, "site/sitecustomize.py": "P = 0.125"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    assert once(tmp_path, PYTHON)[0] == 0.125


@pytest.mark.parametrize(
    "helper", ["1 / 0", "def broken(", "import os; os.abort()", "import time; time.sleep(60)"]
)
def test_a_failure_is_stale_once_its_cause_is_edited(tmp_path, helper):
    write(tmp_path, {"mine.py": "import helper", "helper.py": helper})
    failure, record = once(tmp_path, PYTHON | {"time_limit": 1})
    assert isinstance(failure, str)
    assert_each_edit_shows(tmp_path, record, tmp_path / "helper.py")


def test_an_optional_package_that_arrives_makes_it_stale(tmp_path, monkeypatch):
    source = "try: from faster import P\nexcept ImportError: P = 1"
    write(tmp_path, {"mine.py": source + PYTHON_ANSWER})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    _, record = once(tmp_path, PYTHON)
    write(tmp_path, {"site/unrelated.py": ""})
    assert is_current(tmp_path, record)
    write(tmp_path, {"site/faster.py": "P = 0"})
    assert not is_current(tmp_path, record)


def test_the_program_is_recorded_and_another_on_path_is_another_key(tmp_path, monkeypatch):
    for folder in ("old", "new"):
        write(tmp_path, {f"{folder}/tool": '#!/bin/sh\nprintf "taxon,p\\na,1" > "$1"'})
        (tmp_path / folder / "tool").chmod(0o755)
    (study := tmp_path / "study").mkdir()
    settings = {"name": "mine", "command": ["tool", "{output}"]}
    monkeypatch.setenv("PATH", str(tmp_path / "old"), prepend=os.pathsep)
    assert_each_edit_shows(study, once(study, settings)[1], tmp_path / "old/tool")
    before = search_paths(OwnMethod.parse(settings, study))
    monkeypatch.setenv("PATH", str(tmp_path / "unrelated"), prepend=os.pathsep)
    assert search_paths(OwnMethod.parse(settings, study)) == before
    monkeypatch.setenv("PATH", str(tmp_path / "new"), prepend=os.pathsep)
    assert search_paths(OwnMethod.parse(settings, study)) != before


def test_a_file_edited_as_it_is_first_loaded_never_vouches_for_the_old_result(tmp_path):
    source = "from helper import P; open('helper.py', 'w').write('P = 0.75')"
    write(tmp_path, {"mine.py": source + PYTHON_ANSWER, "helper.py": "P = 0.5"})
    p, record = once(tmp_path, PYTHON)
    assert (p, is_current(tmp_path, record)) == (0.75, True)


def test_a_file_edited_between_calls_is_stale_even_when_put_back(tmp_path):
    write(tmp_path, {"mine.py": "from helper import P" + PYTHON_ANSWER, "helper.py": "P = 0.5"})
    with started(tmp_path, PYTHON) as (method, record):
        call(method)
        write(tmp_path, {"helper.py": "P = 0.75"})
        assert call(method) == 0.75
        assert not is_current(tmp_path, record())
        write(tmp_path, {"helper.py": "P = 0.5"})
        assert not is_current(tmp_path, record())


def test_a_function_is_recorded_with_the_content_that_it_holds(tmp_path):
    source = "from helper import P\ndef run(*tables, **rest): return {'p': [P]}"
    write(tmp_path, {"mine.py": source, "helper.py": "P = 0.5"})
    with started(tmp_path, FUNCTION) as (method, record):
        call(method)
        write(tmp_path, {"helper.py": "P = 0.75"})
        assert call(method) == 0.5
        assert not is_current(tmp_path, record())


@needs_r
@pytest.mark.parametrize("flags", [[], ["--vanilla"]])
def test_what_r_sources_is_recorded_and_its_profile_still_runs(tmp_path, flags):
    source = """
        stopifnot(!length(setdiff(ls(), "profiled")))
        source("lib/outer.R", chdir = TRUE)
        writeLines("1", generated <- tempfile(fileext = ".R")); source(generated)
        P <- if (exists("profiled")) 0.25 else 0.5
    """
    outer = "stopifnot(sys.frame(1)$ofile == 'lib/outer.R'); source('inner.txt')"
    files = {"lib/outer.R": outer, "lib/inner.txt": "1", ".Rprofile": "profiled <- TRUE\n"}
    write(tmp_path, files | {"mine.R": source + R_ANSWER})
    p, record = once(tmp_path, {"command": ["Rscript", *flags, "mine.R", "{output}"]})
    assert p == (0.5 if flags else 0.25)
    edited = ["mine.R", "lib/outer.R", "lib/inner.txt", *[".Rprofile"] * (not flags)]
    assert_each_edit_shows(tmp_path, record, *(tmp_path / name for name in edited))


@needs_r
def test_an_r_package_is_missed_then_used_then_upgraded_or_hidden(tmp_path, monkeypatch):
    first, second = tmp_path / "first", tmp_path / "second"
    monkeypatch.setenv("R_LIBS", f"{first}:{second}")
    write(tmp_path, {"mine.R": "P <- tiny::p" + R_ANSWER})
    with pytest.raises(EnvironmentFault, match=r"no package called .tiny"):
        once(tmp_path, R)
    install_r(second, 0.5, "1.0")
    for library, p, number in [(second, 0.5, "1.0"), (first, 0.25, "2.0")]:
        found, record = once(tmp_path, R)
        assert (found, record["versions"]["tiny"]) == (p, number)
        assert is_current(tmp_path, record)
        install_r(library, 0.25, "2.0")
        assert not is_current(tmp_path, record)


@pytest.mark.parametrize(
    ("settings", "source", "named"),
    [
        (FUNCTION, "import absent\ndef run(): ...", "No module named 'absent'"),
        (FUNCTION, "import broken\ndef run(): ...", "broken.py, line 1"),
        (FUNCTION, "import subprocess as s\ndef run(*a, **k): s.run('absent')", "'absent'"),
        (PYTHON, "import absent", "No module named 'absent'"),
        (PYTHON, "import ctypes; ctypes.CDLL('libabsent.so')", "libabsent.so"),
        ({"command": [sys.executable, "-m", "absent", "{output}"]}, "", "named absent"),
        ({"command": ["absent", "{output}"]}, "", "'absent' could not start"),
        ({"command": ["sh", "-c", "absent", "{output}"]}, "", "absent: .*not found"),
        pytest.param(R, "library(absent)", "called .absent", marks=needs_r),
        pytest.param(R, "require(absent, quietly = TRUE); f()", "no package absent", marks=needs_r),
        pytest.param(
            R, "if (!requireNamespace('absent')) stop('Get absent.')", "absent", marks=needs_r
        ),
    ],
)
def test_a_fault_of_the_environment_names_what_is_missing(tmp_path, settings, source, named):
    write(tmp_path, {"mine.py": source, "mine.R": source, "broken.py": "def ("})
    with pytest.raises(EnvironmentFault, match=f"mine cannot run: .*{named}") as raised:
        once(tmp_path, settings)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "source"),
    [
        (PYTHON, "try: import absent\nexcept ImportError: raise ValueError('singular')"),
        pytest.param(R, "require(absent); stop('singular')", marks=needs_r),
    ],
)
def test_doing_without_an_optional_package_excuses_no_failure(tmp_path, settings, source):
    write(tmp_path, {"mine.py": source, "mine.R": source})
    assert "singular" in once(tmp_path, settings)[0]


def test_an_import_that_fails_on_some_data_sets_is_a_fault_and_is_tried_again(tmp_path):
    source = """
        def run(counts, metadata, *, seed, **rest):
            if seed == 2:
                import late
            return {"p": [0.5]}
    """
    write(tmp_path, {"mine.py": source})
    with started(tmp_path, FUNCTION) as (method, _):
        assert call(method) == 0.5
        with pytest.raises(EnvironmentFault, match="'late'"):
            call(method, seed=2)
        write(tmp_path, {"late.py": ""})
        assert call(method, seed=2) == 0.5


def test_a_syntax_error_is_refused_before_any_job(tmp_path):
    write(tmp_path, {"mine.py": "\ndef run("})
    with pytest.raises(InputError, match=r"mine\.py, line 2"):
        check_programs(OwnMethod.parse({"name": "mine"} | FUNCTION, tmp_path))


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except OSError:
        return True


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("settings", [FUNCTION, PYTHON])
def test_a_method_and_its_children_end_with_a_parent_that_is_killed(tmp_path, settings):
    source = """
        import os, subprocess

        def run(*tables, **rest):
            child = subprocess.Popen(["sleep", "60"])
            with open("partial", "w") as file:
                print(os.getpid(), child.pid, os.environ["TMPDIR"], file=file)
            os.rename("partial", "started")
            child.wait()

        if __name__ == "__main__":
            run()
    """
    write(tmp_path, {"mine.py": source})
    parent = multiprocessing.get_context("spawn").Process(target=once, args=(tmp_path, settings))
    parent.start()
    until((tmp_path / "started").exists)
    *pids, scratch = (tmp_path / "started").read_text().split()
    assert not any(map(has_ended, pids))
    parent.kill()
    parent.join()
    until(lambda: all(map(has_ended, pids)))
    assert not Path(scratch).exists()


def block(folder):
    return *once(folder, PYTHON), len(list(Path("/dev/fd").iterdir()))


def test_a_pools_worker_runs_block_after_block(tmp_path):
    write(tmp_path, {"mine.py": "P = 0.5" + PYTHON_ANSWER})
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        first, *others = pool.map(block, [tmp_path] * 10)
        assert first[0] == 0.5
        assert others == [first] * 9
        write(tmp_path, {"mine.py": "import absent"})
        with pytest.raises(EnvironmentFault, match="absent"):
            pool.submit(block, tmp_path).result()
