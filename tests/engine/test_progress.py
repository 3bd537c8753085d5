import itertools
import re

import pytest

from quicksense import detectors, engine, optim
from quicksense.engine.montecarlo import progress


@pytest.fixture
def shares(monkeypatch, capsys):
    """Makes every report due at once, and returns a function that reads the logged shares."""
    monkeypatch.setattr(progress, "_LOG_SECONDS", (0, 0))
    return lambda: [int(x) for x in re.findall(r"(\d+)% done, about ", capsys.readouterr().err)]


def test_the_estimate_is_for_the_whole_job(monkeypatch, capsys):
    clock = itertools.count(0, 10)
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    for name in progress.parts("ab", progress=False):
        with progress.stage(0, 0.5), progress.reporting(True, name) as report:
            report(progress.Progress(500, 1000, 0))
    assert capsys.readouterr().err.splitlines() == [
        "12% done, about 0:01:10 left (a, 500 of 1,000 realizations)",
        "62% done, about 0:00:08 left (b, 500 of 1,000 realizations)",
    ]


def test_a_job_of_many_short_runs_rises_once_to_its_end(shares):
    scenario = engine.Appearance()
    optim.threshold_table(detectors.cusum(0), scenario, [0, 2, 4], realizations=4000)
    found = shares()
    assert found[0] < 20 and found[-1] > 80 and len(set(found)) > 8
    assert all(later > earlier - 2 for earlier, later in itertools.pairwise(found))


def test_nothing_is_shown_without_progress(shares):
    optim.threshold_table(detectors.cusum(0), engine.Appearance(), [0, 2], progress=False)
    assert not shares()


def test_a_precise_run_plans_for_all_that_it_will_need():
    reports = []
    curve = engine.delay_curve(
        detectors.cusum(0), engine.Appearance(), 5, precision=2.5e-4, progress=reports.append
    )
    first_plan = next(report.planned for report in reports if report.planned > 3200)
    assert curve.realizations > 32 * 3200 and 0.5 < first_plan / curve.realizations < 2
