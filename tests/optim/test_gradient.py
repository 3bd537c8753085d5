import jax.numpy as jnp
import numpy as np
import optax
import pytest
from reference import EXACT_ROWS, find

from quicksense import detectors, engine, optim

QUICK = engine.Appearance(snr_db=5, p=0.05)


@pytest.mark.parametrize(
    "row",
    [pytest.param(row, marks=[pytest.mark.slow] * (row != find("cusum", 0))) for row in EXACT_ROWS],
    ids=str,
)
def test_ends_within_a_fifth_of_a_percent_from_a_tenfold_error(row):
    for factor in (10, 0.1):
        tuned = optim.tune(row.detector, row.scenario, start=factor * row.best_threshold)
        exact = engine.exact_curve(row.detector, row.scenario, tuned.threshold)
        assert exact.gp < 1.002 * row.best_gp
        assert abs(tuned.gp - exact.gp) < 4 * tuned.gp_se + exact.gp_se


@pytest.mark.parametrize(
    "row",
    [pytest.param(row, marks=[pytest.mark.slow] * (row != find("cusum", 0))) for row in EXACT_ROWS],
    ids=str,
)
def test_exact_search(row):
    best = optim.exact_threshold(row.detector, row.scenario)
    assert best.gp == pytest.approx(row.best_gp, rel=3e-4)
    assert (best.limit == "lower") == (row == find("cusum", -10, p=0.05))


def test_exact_search_recognises_never_alarming():
    scenario = engine.Appearance(snr_db=-20, p=0.001, horizon=100)
    assert optim.exact_threshold(detectors.cusum(-20), scenario).limit == "upper"


@pytest.mark.parametrize(("snr_db", "goal"), [(0, 20.0), (5, 14.1)])
@pytest.mark.slow
def test_weighted_shiryaev_beats_lc_glr_shiryaev_under_fading(snr_db, goal):
    scenario = engine.Appearance(snr_db=snr_db, fading="rayleigh")
    tuned = optim.tune(
        detectors.weighted_shiryaev(p=0.005), scenario, steps=50, step_realizations=1000
    )
    assert tuned.gp + 2 * tuned.gp_se < goal


@pytest.mark.parametrize(
    ("detector", "options"),
    [
        (detectors.cusum(0), {}),
        (detectors.cusum(0), {"start": 2, "steps": 8}),
        pytest.param(detectors.weighted_shiryaev(0.3), {"steps": 10}, marks=pytest.mark.slow),
    ],
)
def test_alarming_at_once_is_found_though_no_slope_leads_there(detector, options):
    tuned = optim.tune(detector, engine.Appearance(p=0.3), **options)
    assert tuned.limit == "lower"
    assert abs(tuned.gp - (0.5 * 0.3 + 0.14 * 0.7**2 / 0.3)) < 4 * tuned.gp_se + 1e-6


class Leaky(detectors.Detector):
    gains: dict
    unused: float = 1.0

    def init(self):
        return 0.0

    def step(self, state, observation):
        state = jnp.maximum(0, state + observation.energy - self.gains["offset"])
        return state, state


@pytest.mark.slow
def test_a_users_parameters_reach_the_best_cusum():
    tuned = optim.tune(Leaky({"offset": 4.0}), QUICK, parameters=["gains"], start=5)
    assert tuned.gp < find("cusum", 5, p=0.05).best_gp + 3 * tuned.gp_se
    assert 1.2 < tuned.detector.gains["offset"] < 2.4
    assert tuned.history[0].smoothing > 2 * tuned.history[-1].smoothing


@pytest.mark.parametrize(
    ("detector", "options", "message"),
    [
        (Leaky({"offset": 2.0}), {"parameters": ["unused"]}, "no gradient in unused"),
        (detectors.glr_cusum(), {"parameters": ["slots"]}, "no parameter 'slots'"),
        (detectors.cusum(5), {"start": 1e6}, "flat around the threshold"),
        (detectors.cusum(5), {"optimizer": optax.sgd(-0.3), "start": 4, "steps": 8}, "diverged"),
        (detectors.cusum(5), {"learning_rate": 1e5, "start": 0.5}, "diverged"),
        (detectors.cusum(5), {"learning_rate": 1e-4, "start": 20, "steps": 8}, "stopped short"),
        (detectors.cusum(5), {"optimizer": optax.lbfgs()}, "linesearch=None"),
        (detectors.cusum(5), {"optimizer": optax.adam}, "such as optax.adam"),
        (detectors.cusum(5), {"optimizer": optax.adam(1), "learning_rate": 1}, "drop learning_r"),
        (detectors.cusum(5), {"held_out": 0.2}, "holds no recording"),
        (detectors.cusum(5), {"pfa": 0.1}, "nothing else to tune"),
        (detectors.cusum(5), {"pfa": 0.1, "parameters": ["snr_db"]}, "drop start"),
        (detectors.cusum(5), {"pfa": 0.1, "mtfa": 100}, "not both"),
        (detectors.cusum(5), {"mtfa": 1e13}, "mtfa must be"),
    ],
)
def test_a_failed_tuning_is_an_error(detector, options, message):
    with pytest.raises(engine.InputError, match=message):
        optim.tune(detector, QUICK, **{"start": 3} | options)


def test_a_saved_detector_comes_back_whole(tmp_path):
    inner = detectors.weighted_shiryaev(p=0.01, snr_db=[0, 3], log_weights=[0.1, -1 / 3])
    for detector in (
        detectors.adaptive(inner, [0, 5], [10, 1e-7], "mean_sample"),
        detectors.glr_cusum(8),
    ):
        optim.save_detector(tmp_path / "detector.json", detector, np.float32(2.5))
        loaded = optim.load_detector(tmp_path)
        assert repr(loaded.detector) == repr(detector) and loaded.threshold == 2.5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_format_1_still_opens(tmp_path, encoding):
    text = """{"format_version": 1, "threshold": 1e3, "saved": {
        "class": "quicksense.detectors:m_shiryaev",
        "parameters": {"p": 5e-3, "snr_db": {"array": [0, 2]}}}}"""
    (tmp_path / "old.json").write_text(text, encoding, newline="\r\n")
    detector, threshold = optim.load_detector(tmp_path / "old.json")
    assert (detector.p, list(detector.snr_db), threshold) == (0.005, [0, 2], 1000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format_version": 2, "threshold": 1, "saved": {}}', "Upgrade quicksense"),
        (
            '{"format_version": 1, "threshold": 1, "saved": '
            '{"class": "os:getcwd", "parameters": {}}}',
            "not a Detector",
        ),
        ("", "not a saved detector"),
    ],
)
def test_other_files_are_refused(tmp_path, text, message):
    (tmp_path / "file.json").write_text(text)
    with pytest.raises(engine.InputError, match=message):
        optim.load_detector(tmp_path / "file.json")
