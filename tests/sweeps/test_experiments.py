"""Every named experiment, at a small size."""

from pathlib import Path

import pytest

from quicksense import sweeps

QUICK = "realizations=1000 figures=false"
# What makes each small, and a column's value in its first row, from an independent calculation.
# That of bayesian_compressive is the paper's, where a useless detector would have 0.1.
EXPERIMENTS = {
    "table_3_2": ("detector=cusum scenario.p=0.05 scenario.snr_db=5", "gp", 1.5955),
    "table_3_3": (f"detector=glr_cusum scenario.snr_db=5 {QUICK}", "gp", 16.09),
    "figure_3_2": (f"detector=cusum scenario.snr_db=0 thresholds=[5.12] {QUICK}", "gp", 9.7541),
    "figure_3_24": (f"detector=glr_cusum true_snr_db=[5] table_snr_db=[5] {QUICK}", "gp", 3.1616),
    "table_4_1": (f"scenario.snr_db=20 {QUICK}", "gc", 56.39),
    "table_4_2": (f"scenario.p=0.001 {QUICK}", "gc", 58.99),
    "table_4_3": ("scenario.snr_db=5 realizations=1000", "gc", 78.60),
    "table_4_4": (f"scenario.p=0.001 {QUICK}", "gc", 55.34),
    "figure_4_8": ("t_se=7..9 robust.snr_db=[3,15]", "t_se", 8),
    "figure_4_12": (f"t_se=4 t_tr=[17,40] {QUICK}", "gc", 85.68),
    "figure_4_18": (f"thresholds=0.82 ~detector.two_frames {QUICK}", "gc", 78.68),
    "figure_5_2": ("snr_db=[-10,0] ~detector.taylor_12 precision=null", "pe", 0.34929),
    "figure_5_10": ("snr_db=[-10] figures=false", "pe", 0.26590),
    "relay": (
        "detector=moment_matched scenario.pilots=4 scenario.snr_db=-5 pfa=0.1 realizations=1e4",
        "pd",
        0.7989,
    ),
    "neural_fusion": (
        "scenario.fading=none fusion=neural max_se=0.003 figures=false",
        "pe",
        0.0436,
    ),
    "bayesian_compressive": ("detector.ratio=0.5 detector.solver=omp figures=false", "pd", 1),
    "chaotic_matrices": (
        "matrix=logistic solver=omp scenario.length=120 scenario.spikes=8 measurements=[60]",
        "spike_errors",
        0.0674,
    ),
    "chaotic_detection": (
        "detector.ratio=0.5 detector.solver=omp snr_db=0 realizations=2500 figures=false",
        "pd",
        0.883,
    ),
}


def test_none_is_left_out():
    folder = Path(__file__).parents[2] / "conf" / "experiment"
    assert {path.stem for path in folder.glob("*.yaml")} == EXPERIMENTS.keys()


SLOW = {
    "bayesian_compressive",
    "chaotic_detection",
    "chaotic_matrices",
    "figure_3_24",
    "figure_5_2",
    "neural_fusion",
    "relay",
    "table_4_3",
}


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * (x in SLOW)) for x in EXPERIMENTS]
)
def test_experiment(name, quicksense, tmp_path):
    overrides, column, expected = EXPERIMENTS[name]
    done = quicksense(f"experiment={name} {overrides} hydra.run.dir=out hydra.sweep.dir=out")
    assert done.returncode == 0, done.stderr
    row = sweeps.load(tmp_path / "out").jobs[0].rows[0]
    assert abs(row[column] - expected) <= 4 * row.get(f"{column}_se", 0) + 0.01 * expected
