import hashlib
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

import simlib

pytestmark = pytest.mark.slow

SIMLIB = [sys.executable, "-c", "from simlib.cli import main; main()", "run", "config.yaml", "-c1"]
SNAKEMAKE = [sys.executable, "-m", "snakemake", "-c1", "-s", simlib.snakefile()]
SNAKEMAKE += ["--configfile", "config.yaml"]

# Once the first block is finished, wait in the second until the file `waiting` is deleted.
WAIT = """
import os, time
from pathlib import Path
if [*Path().glob("results/work/trials/*/*/[0-9]*.zip")]:
    os.remove("mishap.txt")
    Path("job").write_text(str(os.getppid()))
    os.rename("job", "waiting")
    for _ in range(3000):
        time.sleep(0.1 * Path("waiting").exists())
"""


def until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def kill(*processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def blocks(folder):
    """A block that is computed again is another file, with other timings in it."""
    return {file: file.read_bytes() for file in folder.glob("results/work/trials/*/*/[0-9]*.zip")}


def finish(command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


class Run:
    """A run in the background."""

    def __init__(self, command, folder, log):
        self.folder, self.log = folder, log
        with log.open("w") as file:
            self.process = psutil.Popen(command, cwd=folder, stdout=file, stderr=file)
        self.family = [self.process]

    def reach(self, pattern):
        until(lambda: any(self.folder.glob(pattern)) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        self.family += self.process.children(recursive=True)

    def waiting_job(self):
        self.reach("waiting")
        return psutil.Process(int((self.folder / "waiting").read_text()))

    def last_words(self):
        assert self.process.wait(300) != 0
        return self.log.read_text().splitlines()[-1]


@pytest.fixture
def folder(tmp_path, write_study):
    return write_study(tmp_path)


@pytest.fixture
def start(tmp_path):
    runs = []

    def start(command, folder, mishap=None):
        if mishap:
            (folder / "mishap.txt").write_text(mishap)
        runs.append(Run(command, folder, tmp_path / f"printed-{len(runs)}"))
        return runs[-1]

    yield start
    for run in runs:
        kill(*run.family)


def test_a_killed_job_and_a_second_run(start, folder, assert_undisturbed):
    run = start(SIMLIB, folder, WAIT)
    job, finished = run.waiting_job(), blocks(folder)
    for command in (SIMLIB, SNAKEMAKE):
        message = start(command, folder).last_words()
        assert message.startswith("Error: Another run is using")
        assert f"process {run.process.pid} on" in message
    finish([*SIMLIB, "--dry-run"], folder)

    job.kill()
    assert run.last_words().startswith("Error: A job ended without a message")
    assert "Running mine on data sets" in run.last_words()
    finish(SIMLIB, folder)
    assert len(finished) == 1
    assert finished.items() < blocks(folder).items()
    assert_undisturbed(folder)


def test_a_block_that_was_finished_after_snakemake_died_is_kept(start, folder, assert_undisturbed):
    run = start(SNAKEMAKE, folder, WAIT)
    job = run.waiting_job()
    run.process.suspend()
    (folder / "waiting").unlink()
    until(lambda: has_ended(job))
    run.process.kill()
    run.process.wait()
    finished = blocks(folder)
    assert len(finished) == 2

    finish(SNAKEMAKE, folder)
    assert blocks(folder) == finished
    assert_undisturbed(folder)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_one_line_and_no_process(start, folder, assert_undisturbed, sent):
    run = start(SIMLIB, folder, WAIT)
    job = run.waiting_job()
    assert job in run.family and job.children()  # the user's method
    assert "warm.serve()" in job.parent().cmdline()[2]  # the helper that shares the imports
    before, begun = run.log.read_text(), time.monotonic()
    run.process.send_signal(sent)
    run.process.wait(20)
    until(lambda: all(map(has_ended, run.family)))
    assert time.monotonic() - begun < 20  # the method would wait for 300 s
    assert run.log.read_text().removeprefix(before) == "Stopped.\n"
    if sent == signal.SIGINT:
        finish(SIMLIB, folder)
        assert_undisturbed(folder)


@pytest.mark.parametrize("records", ["kept", "deleted"])
def test_a_half_written_folder_does_not_pass_as_finished(
    start, folder, assert_undisturbed, records
):
    run = start(SIMLIB, folder)
    run.reach("results/work/staged/*/da/datasets/*/*/replicate-2")
    kill(*run.family)
    run.process.wait()
    assert len([*folder.glob("results/work/staged/*/da/datasets/*/*/*/truth.tsv")]) < 40
    finished = blocks(folder)
    if records == "deleted":
        shutil.rmtree(folder / ".snakemake")
    finish(SIMLIB, folder)
    assert finished.items() <= blocks(folder).items()
    assert_undisturbed(folder)


@pytest.fixture
def small_disk(tmp_path, require):
    (disk := tmp_path / "disk").mkdir()
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=30m", "tmpfs", disk])
    require(mount.returncode == 0, "mounting a small file system needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk(start, small_disk, write_study, assert_undisturbed):
    folder = write_study(small_disk)
    run = start(SIMLIB, folder, WAIT)
    run.waiting_job()
    finished = blocks(folder)
    with pytest.raises(OSError, match="No space left"):
        (folder / "ballast").write_bytes(bytes(31 * 2**20))
    (folder / "waiting").unlink()
    assert run.last_words().startswith("Error: The disk is full")
    assert start(SIMLIB, folder).last_words().startswith("Error: The disk is full")

    (folder / "ballast").unlink()
    finish(SIMLIB, folder)
    assert finished.items() < blocks(folder).items()
    assert_undisturbed(folder)


def test_a_download_must_have_its_checksum(run, folder, url):
    right = hashlib.sha256((folder / "table.tsv").read_bytes()).hexdigest()

    def fetch(file, checksum, succeeds):
        config = {"templates": {"gut": {"url": f"{url}/{file}", "sha256": checksum}}}
        return run(folder, config, succeeds=succeeds)

    assert "is a placeholder" in fetch("table.tsv", "0" * 64, succeeds=False)
    printed = fetch("table.tsv", right[::-1], succeeds=False)
    assert printed.splitlines()[-1].startswith(f"Error: The SHA-256 of {url}/table.tsv is {right}")
    assert printed.count("Error") == 1
    assert "Could not fetch" in fetch("gone.tsv", right, succeeds=False).splitlines()[-1]
    assert not any(file.is_file() for file in folder.glob("results/work/downloads/**/*"))
    fetch("table.tsv", right, succeeds=True)
    assert (folder / "results/report.html").exists()
