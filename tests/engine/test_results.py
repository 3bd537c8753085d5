"""Results say why they stopped, and convert to netCDF."""

import dataclasses

import numpy as np
import pytest
import xarray

from quicksense import detectors, engine, optim
from quicksense.engine.theory import markov

CUSUM, ENERGY = detectors.cusum(0), detectors.energy()


def test_a_roc_claims_the_precision_only_if_every_snr_met_it():
    limits = {"realizations": 5000, "max_se": 0.002}
    missed = engine.roc(ENERGY, engine.Band(), 0.1, snr_db=[-10, 10], **limits)
    assert missed.pd_se.max() > 0.002 and missed.stopped == "realizations"
    assert engine.roc(ENERGY, engine.Band(), 0.1, snr_db=[5, 10], **limits).stopped == "precision"


@pytest.mark.slow
def test_so_does_a_study():
    limits = {"realizations": 3200, "precision": 0.002}
    table = optim.threshold_table(CUSUM, engine.Appearance(), [5, -20], **limits)
    assert table.gp_se[0] > 0.002 * table.gp[0] and table.stopped == "realizations"


@pytest.mark.parametrize(
    "solve",
    [
        lambda **x: engine.exact_curve(CUSUM, engine.Appearance(), [0, 3], **x),
        lambda **x: engine.mean_time_to_false_alarm(CUSUM, [0, 3], **x),
        lambda **x: optim.threshold_for(CUSUM, mtfa=100, **x),
        lambda **x: engine.frame_costs(CUSUM, engine.Switching(), 3, 9, 2, estimator="exact", **x),
    ],
    ids=["curve", "times", "target", "frames"],
)
def test_exact_results_say_when_they_ran_out_of_cells(solve, monkeypatch):
    monkeypatch.setattr(markov, "MOST_CELLS", 64)
    assert solve(precision=1e-9).stopped == "cells" and solve(precision=0.01).stopped == "precision"


def test_cells_wider_than_a_step_are_refused():
    # The chain would say 2.6e7, and Siegmund's approximation gives 6e9.
    with pytest.raises(engine.InputError, match="cannot resolve a log threshold of 8"):
        engine.mean_time_to_false_alarm(detectors.cusum(-30), 8)


def converts(result, path):
    """SciPy writes netCDF 3, which allows the least."""
    dataset = result.to_xarray()
    dataset.to_netcdf(path / "result.nc", engine="scipy")
    loaded = xarray.load_dataset(path / "result.nc", engine="scipy")
    return loaded.equals(dataset) and int(loaded.attrs["seed"]) == result.seed


@pytest.mark.parametrize("seed", [0, 2**40, 2**64 - 1])
@pytest.mark.parametrize("points", [{"pfa": 0.1}, {"thresholds": 110, "snr_db": [0, 1]}], ids=str)
def test_a_roc_converts_to_netcdf(points, seed, tmp_path):
    assert converts(engine.roc(ENERGY, engine.Band(), seed=seed, **points), tmp_path)


def subclasses(kind):
    return [each for child in kind.__subclasses__() for each in (child, *subclasses(child))]


@pytest.mark.parametrize(
    "kind",
    [x for x in subclasses(engine.Result) if isinstance(getattr(x, "axes", None), dict)],
    ids=lambda kind: kind.__name__,
)
def test_every_kind_of_result_converts_to_netcdf(kind, tmp_path):
    examples = {
        np.ndarray: np.ones([2] * max(len(kind.axes), 1)),
        int: 10**11,
        float: 0.5,
        float | None: 0.5,
        bool: True,
        dict[str, np.ndarray]: {},
        tuple[float, ...]: (0.5, 0.5),
        tuple[np.ndarray, np.ndarray]: (np.ones(3, complex), np.ones(3, complex)),
    }
    fields = {field.name: examples.get(field.type, "text") for field in dataclasses.fields(kind)}
    assert converts(kind(**fields | dict.fromkeys(kind.axes.values(), np.arange(2))), tmp_path)
