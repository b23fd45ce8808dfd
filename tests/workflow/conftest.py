import subprocess
import sys

import pytest
import yaml


@pytest.fixture(scope="session")
def run():
    """Run the workflow in a folder as a user would, and return what it printed."""

    def run(folder, config=None, *options, succeeds=True):
        if isinstance(config, dict):
            (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
            config = "config.yaml"
        program = [sys.executable, "-c", "from simlib.cli import main; main()"]
        arguments = ["run", *filter(None, [config]), *options]
        done = subprocess.run([*program, *arguments], cwd=folder, capture_output=True, text=True)
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run
