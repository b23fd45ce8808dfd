import pytest

from simlib.jobs.plan import open_plan


@pytest.fixture
def plan_of(tmp_path, table, monkeypatch):
    """Plan a one-campaign study of the generated table, with some settings changed."""
    monkeypatch.chdir(tmp_path)
    table.to_csv("table.tsv", sep="\t")

    def plan(template=(), top=(), **campaign):
        config = {
            "templates": {"gut": {"table": "table.tsv"} | dict(template)},
            "campaigns": {"main": {"methods": ["linda", "locom"], "replicates": 10} | campaign},
        }
        return open_plan(config | dict(top), [tmp_path / "config.yaml"], ".", check=True)

    return plan
