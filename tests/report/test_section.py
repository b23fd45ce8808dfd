from contextvars import copy_context

import pandas as pd
import pytest

from simlib.report.section import CORES, Plate, Section
from simlib.report.style import panels


def save(folder, cores, names=("a", "b", "c")):
    def plates():
        for height, name in enumerate(names, 1):
            figure, [[axis]] = panels(1, 1, size=(2, 1))
            axis.plot([0, height])
            yield Plate(name, "Title", "Caption", figure, pd.DataFrame({"height": [height]}))

    context = copy_context()
    context.run(CORES.set, cores)
    context.run(Section("Title", [], plates()).save, folder)
    return {file.name: file.suffix == ".pdf" or file.read_bytes() for file in folder.iterdir()}


def test_figures_that_are_drawn_side_by_side_are_the_same(tmp_path):
    alone = save(tmp_path / "one", 1)
    assert len(alone) == 10
    assert save(tmp_path / "two", 2) == alone


def test_a_figure_that_fails_in_another_process_raises_its_error(tmp_path):
    (tmp_path / "b.png").mkdir()
    with pytest.raises(IsADirectoryError):
        save(tmp_path, 2)
    assert not (tmp_path / "section.json").exists()
