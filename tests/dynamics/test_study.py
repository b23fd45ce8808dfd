import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import simlib
from simlib import InputError
from simlib.config.glv_files import read_misdeed
from simlib.dynamics import (
    Integration,
    Interaction,
    Intervention,
    Node,
    Protocol,
    Spread,
    System,
    even_times,
    random_effect,
    random_system,
    run_study,
    write_study,
)

SYSTEM = random_system({"taxa": 5, "mets": 3}, growth=lambda rng, shape: np.ones(shape), seed=1)
QUICK = Integration(noise_sd=0.1, dt=0.1)
CASES = Protocol([0, 0.3, 2], 8, random_effect(SYSTEM, "mets", seed=1), integration=QUICK)


def test_thinning_keeps_the_last_time():
    assert_allclose(even_times(19, 20, thin=4), [3, 7, 11, 15, 19])
    assert even_times(5, 1).tolist() == [5]


def test_tables_share_one_axis_and_are_read_back(tmp_path):
    study = run_study(SYSTEM, CASES.vary(depth=500), seed=1)
    write_study(study, tmp_path)
    metadata = simlib.read_metadata(tmp_path / "metadata.tsv")
    assert metadata["time"].tolist() == [0, 0.3, 2] * 8
    assert (metadata["dose_cases"] == (metadata["group"] == "case")).all()
    for node in ("taxa", "mets"):
        counts = simlib.read_table(tmp_path / "counts" / f"{node}.tsv")
        assert_frame_equal(counts, study.counts(node), check_names=False)
        assert counts.index.equals(metadata.index)
        assert (counts.sum(axis=1) == 500).all()
        absolute = pd.read_csv(tmp_path / "absolute" / f"{node}.tsv", sep="\t", index_col=0)
        assert_allclose(absolute.div(absolute.sum(axis=1), axis=0), study.proportions(node))
        assert np.abs(counts / 500 - study.proportions(node)).max().max() < 0.1
    terms = pd.read_csv(tmp_path / "truth" / "interactions.tsv", sep="\t")
    labels = [label for _, label in SYSTEM.elements]
    matrix = terms.pivot(index="source", columns="target", values="value").loc[labels, labels]
    assert_allclose(matrix.fillna(0), SYSTEM.matrix())


def test_tables_take_a_prefix_and_a_format(tmp_path):
    study = run_study(SYSTEM, CASES, seed=1)
    write_study(study, tmp_path, "run1_", "csv.gz")
    for kind in ("counts", "absolute"):
        written = pd.read_csv(tmp_path / kind / "run1_mets.csv.gz", index_col="sample")
        assert_allclose(written, getattr(study, kind)("mets"))
    assert simlib.read_metadata(tmp_path / "run1_metadata.csv.gz").index.equals(written.index)


def test_a_seed_fixes_a_study_and_depth_changes_only_the_reads():
    first, again, other = (run_study(SYSTEM, CASES, seed) for seed in (1, 1, 2))
    assert_frame_equal(first.counts(), again.counts())
    assert not first.counts().equals(other.counts())
    varied = run_study(SYSTEM, CASES.vary(depth=1000, depth_sd=0.5), 1)
    assert_frame_equal(first.absolute(), varied.absolute())
    assert 0.3 < np.log(varied.counts().sum(axis=1)).std() < 0.7


@pytest.mark.parametrize(("participants", "cases"), [(5, 3), (7, 4), (9, 5)])
def test_arms_add_up_to_the_total(participants, cases):
    study = run_study(SYSTEM, CASES.vary(participants=participants, times=[0]), 1)
    assert study.subjects["case"].agg(["sum", "size"]).tolist() == [cases, participants]


def test_a_random_response_spans_the_effect_size():
    response = random_effect(System(Node("a", np.zeros(2000))), "a", 3, seed=1).response
    assert_allclose([response.min(), response.max()], [-1.5, 1.5], atol=0.02)


def test_the_truth_is_the_shift_of_the_equilibrium():
    matrix = np.array([[-1, 0.5, 0], [0, -1, 0], [0.2, 0, -1]])
    system, push = System.from_arrays(-np.ones(3) @ matrix, matrix), np.array([0.6, 0, 0])
    effect = Intervention("push", "taxa", push)
    study = run_study(system, Protocol([0, 25], 4, effect, integration=Integration(dt=0.1)), 1)
    assert study.truth["response"].tolist() == push.tolist()
    assert study.truth["reached"].tolist() == [True, True, False]
    shifted, last = 1 - push @ np.linalg.inv(matrix), study.true_effects.query("time == 25")
    assert_allclose(last["log_fold_change_absolute"], np.log(shifted), atol=1e-6)
    assert_allclose(last["log_fold_change_relative"], np.log(shifted / shifted.mean()), atol=1e-6)
    assert_allclose(study.course.absolute[~study.cases], 1)


def test_without_an_effect_the_cases_equal_their_untreated_selves():
    off_grid = Intervention.window("cases", "mets", [0, 0, 0], 0.123, 1.11)
    study = run_study(SYSTEM, CASES.vary(effect=off_grid), 1)
    assert not CASES.vary(effect_scale=0).effect.response.any()
    assert not study.truth["reached"].any()
    assert not study.true_effects["log_fold_change_absolute"].any()


def test_one_course_keeps_the_start_and_a_cohort_draws_new_ones():
    assert_allclose(run_study(SYSTEM, Protocol([0]), 1).course.absolute[0, 0], SYSTEM.start)
    system = random_system(40, seed=1)
    starts = run_study(system, Protocol([0], 200, extinct_fraction=0.3), 1).absolute().to_numpy()
    assert (starts == 0).mean() == pytest.approx(0.3, abs=0.02)
    assert np.log(starts[:, 0][starts[:, 0] > 0]).std() == pytest.approx(1, abs=0.2)


def test_a_late_first_visit_is_still_timed_from_zero():
    protocol = Protocol([2], integration=Integration(burn_in=1))
    assert run_study(System(Node("a", [1])), protocol).absolute().iloc[0, 0] == pytest.approx(
        np.e**3
    )


def test_with_jitter_each_participant_is_sampled_and_dosed_at_their_own_times():
    effect = Intervention.window("push", "a", [0, 2], start=1)
    protocol = Protocol([0, 1, 3], 200, effect, integration=Integration(dt=0.1), visit_jitter=0.3)
    study = run_study(System(Node("a", [1, 0])), protocol, 1)
    time, visit, case = (study.metadata[column] for column in ("time", "visit", "case"))
    assert_allclose(time.groupby(visit).agg(["min", "max"]), [[0, 0], [0.7, 1.3], [2.7, 3.3]])
    pushed = 2 * case * (time - 1).clip(lower=0)
    assert_allclose(np.log(study.absolute()), np.c_[time, pushed], atol=1e-9)
    assert (study.metadata["dose_push"] == case * (time >= 1)).all()
    effects = study.true_effects.query("element == 'a_2'")["log_fold_change_absolute"]
    assert_allclose(effects, pushed[case == 1].groupby(visit).mean(), atol=1e-9)


def test_individuals_and_clusters_vary_by_the_stated_amounts():
    protocol = Protocol(
        [0], 600, individual_spread=Spread(0.1, 0.2), clusters=60, cluster_spread=Spread(0.5)
    )
    study = run_study(SYSTEM, protocol, 1)
    growth = pd.DataFrame(study.system.growth).groupby(study.subjects["cluster"])
    assert set(growth.size()) == {10}
    assert growth.var().mean().mean() ** 0.5 == pytest.approx(0.1, rel=0.05)
    assert growth.mean().std().mean() == pytest.approx(0.5, rel=0.1)
    acts = SYSTEM.matrix() != 0
    assert not study.system.matrix()[:, ~acts].any()
    ratios = study.system.matrix()[:, acts] / SYSTEM.matrix()[acts]
    assert np.log(ratios).std() == pytest.approx(0.2, rel=0.05)


def test_failed_samples_are_in_no_table_and_the_status_says_why():
    system = System(
        Node("a", [1, 0.5], [[1, 0], [1, 2]]), Interaction("a", "a", [[-1, 3], [2, -1]])
    )
    study = run_study(
        system, Protocol([0, 0.2, 1], 2, integration=Integration(on_failure="continue"))
    )
    assert study.counts().index.tolist() == ["p1_v1", "p1_v2", "p1_v3", "p2_v1", "p2_v2"]
    assert study.status["status"].tolist() == ["ok", "diverged"]
    assert study.status.loc[1, "time"] == pytest.approx(0.419, abs=0.003)
    assert study.status["missing_samples"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"participants": 1}, "no cases or no controls"),
        ({"times": [-1, 0]}, "0 or later"),
        ({"clusters": 2}, "`cluster_spread`"),
        ({"visit_jitter": 0.15}, "half the shortest gap"),
        ({"visit_jitter": 0.05}, "at least `dt`"),
        ({"depth": 0.5}, "`depth`"),
        ({"participants": 10**9}, "the limit"),
    ],
)
def test_impossible_plans_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        run_study(SYSTEM, CASES.vary(**changes))


@pytest.fixture
def folder(tmp_path):
    files = {
        "gut_a_g.tsv": "0\t0",
        "gut_a_x0.tsv": "1\n2\n",
        "m_g.csv": "0",
        "m_x0.csv": "3",
        "m->gut_a.csv": "0.5,0\n",
        "my_drug_gut_a_u.tsv": "0\t2\t2\t1",
        "my_drug_gut_a_b.tsv": "0\t1",
        "notes.txt": "ignored",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_a_misdeed_folder_loads_as_it_is(folder):
    last = read_misdeed(folder, dose_step=0.1).simulate(None, [0, 1]).absolute[0, 1]
    assert_allclose(last, [np.exp(1.5), 2 * np.exp(0.5), 3])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("gut_a->gut_a.csv", '\ufeff"-1","0.5",\r\n,,\r\n0,\N{MINUS SIGN}2,\r\n'),
        ("gut_a->gut_a.TSV", "-1\t0.5\t\n0\t-2\t\n \n"),
        ("gut_a->gut_a.txt", "# from savetxt\n-1e0 5e-1\n0   -2\n"),
    ],
)
def test_a_matrix_is_read_as_other_programs_save_it(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    assert read_misdeed(folder)["gut_a->gut_a"].matrix.tolist() == [[-1, 0.5], [0, -2]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m->gut_a.csv", "1\n2\n", "m->gut_a.csv has 2 x 1 values, but 1 x 2"),
        ("m->liver.tsv", "1", "m->liver.tsv: Unknown node 'liver'"),
        ("m_x0.csv", "-3", "m_x0.csv has the negative"),
        ("m_x0.csv", "", "m_x0.csv is empty"),
        ("m_g.csv", "rate\n1", "m_g.csv must hold only numbers"),
        ("my_drug_gut_a_u.tsv", "0\n#N/A\n1", "u.tsv must hold only numbers"),
        ("my_drug_gut_a_u.tsv", "0\t\t1", "u.tsv must hold only numbers"),
        ("diet_m_b.tsv", "1", "diet_m_u.tsv is missing"),
    ],
)
def test_a_bad_file_is_named(folder, name, text, message):
    (folder / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_misdeed(folder)
