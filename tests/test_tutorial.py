"""The tutorial's page and notebook. `make tutorial` renews both from the page's code."""

import json
import re

import nbformat
import pytest
import tutorial

QUOTED = {
    "least penalty is 9.8 bits": "curve.gp.min()",
    "bits, at a threshold of 5": "curve.thresholds[curve.gp.argmin()]",
    "takes a threshold of 11.25": "target.threshold",
    "average loses 10.0 bits": "average.gp",
    "risen to 16.6 bits": "ranking.to_pandas().set_index('detector').gp['cusum']",
    "clip down to about 2": "tuned.detector.clip",
    "penalty to 7.7 bits": "tuned.gp",
    "It loses 5.5 bits": "matched.gp",
    "still loses 14.4 bits": "least.cusum[6]",
    "recording gives 7.9 bits": "replayed.gp[4]",
}
CLAIMS = {
    "a little more than CUSUM": "0 < average.gp - curve.gp.min() < 0.5",
    "small, but real": "2 * ranking.excess_se.max() < ranking.excess.max() < 1",
    "more steps would gain little": "tuned.converged",
    "better at every SNR": "(least.tuned < least.cusum).all()",
    "within 20 samples": "abs(np.r_[found.start, found.stop] - [4e4, 7e4, 5e4, 7.3e4]).max() < 20",
    "within its error of the simulation": "abs(replayed.gp - simulated.gp)[4] < replayed.gp_se[4]",
}
ANSWERS = f"""
least = sweep.to_pandas().pivot_table("gp", "scenario.snr_db", "detector", "min")
print([float(x) for x in ({", ".join((QUOTED | CLAIMS).values())})])
"""


def words(printed):
    """Without the numbers, whose last digits depend on the machine."""
    return re.findall(r"[A-Za-z_]{2,}", printed)


def test_the_notebook_is_in_step_with_the_page():
    assert nbformat.read(tutorial.NOTEBOOK, 4) == tutorial.notebook_of(tutorial.read_page())


def test_every_penalty_in_the_prose_is_checked():
    prose = " ".join(" ".join(x for x in tutorial.read_page() if isinstance(x, str)).split())
    assert [phrase for phrase in QUOTED | CLAIMS if phrase not in prose] == []
    assert re.findall(r"[\d.]+ bits", prose) == re.findall(r"[\d.]+ bits", " ".join(QUOTED))


@pytest.mark.slow
def test_the_notebook_runs_and_bears_out_its_prose():
    notebook = nbformat.read(tutorial.NOTEBOOK, 4)
    notebook.cells.append(nbformat.v4.new_code_cell(ANSWERS))
    *results, last = tutorial.execute(notebook)

    cells = [part for part in tutorial.read_page() if isinstance(part, tutorial.Cell)]
    for cell, result in zip(cells, results, strict=True):
        assert len(tutorial.drawn(result)) == (cell.image is not None), cell.code
        if cell.printed is not None:
            assert words(tutorial.printed(result)) == words(cell.printed), "Run make tutorial."

    answers = dict(zip(QUOTED | CLAIMS, json.loads(tutorial.printed(last)), strict=True))
    assert [claim for claim in CLAIMS if not answers[claim]] == []
    for phrase in QUOTED:
        number = re.search(r"\d+\.?(\d*)", phrase)
        # Rounding, and the error of 1% at which the roughest runs stop.
        allowed = 0.5 * 10 ** -len(number[1]) + 0.01 * float(number[0])
        assert answers[phrase] == pytest.approx(float(number[0]), abs=allowed), phrase
