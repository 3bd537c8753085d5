import numpy as np
import pytest
from reference import find

from quicksense import detectors, engine, optim


def test_table_of_best_thresholds():
    table = optim.threshold_table(
        lambda told: detectors.cusum(told.snr_db), engine.Appearance(), [-5, 0, 5]
    )
    least = [find("cusum", snr_db).best_gp for snr_db in table.snr_db]
    assert np.all(np.abs(table.gp - least) < 4 * table.gp_se + 1e-3 * table.gp)


def test_misjudging_p_costs_what_the_exact_curves_say():
    scenario, assumed = engine.Appearance(), [0.001, 0.005, 0.02]
    result = optim.misjudged_p(lambda told: detectors.shiryaev(0, told.p), scenario, assumed)
    for p, threshold, gp, error in zip(
        assumed, result.threshold, result.gp, result.gp_se, strict=True
    ):
        detector = detectors.shiryaev(0, p)
        assert threshold == pytest.approx(
            optim.exact_threshold(detector, scenario.replace(p=p)).threshold, rel=0.3
        )
        assert abs(gp - engine.exact_curve(detector, scenario, threshold).gp) < 4 * error
    assert result.gp.argmin() == 1


@pytest.mark.parametrize(
    ("snr_db", "least", "error"), [(-5, 24.41, 0.02), (0, 21.64, 0.02), (5, 16.09, 0.03)]
)
def test_fixed_threshold_under_fading(snr_db, least, error):
    scenario = engine.Appearance(snr_db=snr_db, fading="rayleigh")
    best = optim.best_threshold(detectors.glr_cusum(), scenario, realizations=10_000)
    assert abs(best.gp - least) < 4 * np.hypot(best.gp_se, error)
