import json

import jax
import numpy as np
import pytest
import small_jobs
from gpu_jobs import JOBS, largest_gap
from hasty import hasty_kernels
from hypothesis import given, strategies as st

from quicksense import detectors, engine
from quicksense.engine.montecarlo.batches import Batches
from quicksense.engine.montecarlo.checkpoints import Position
from quicksense.engine.montecarlo.layout import Layout, split, with_short_start
from quicksense.engine.montecarlo.moments import Moments
from quicksense.engine.montecarlo.simulation import REPLICATE


def cusum_curve(**options):
    return engine.delay_curve(detectors.cusum(snr_db=0), engine.Appearance(), [2, 5, 8], **options)


def assert_same_but_for_rounding(table, curve):
    for name, column in curve.to_table().items():
        np.testing.assert_allclose(
            table[name], column, rtol=1e-3 if "_se" in name else 3e-6, err_msg=name
        )


@pytest.mark.parametrize("batch_size", [100, 700, 10**6])
@pytest.mark.parametrize("limit", [{"realizations": 12_300}, {"precision": 0.002}], ids=str)
def test_batch_size_changes_only_rounding(batch_size, limit):
    curve, usual = cusum_curve(batch_size=batch_size, **limit), cusum_curve(**limit)
    assert curve.realizations == usual.realizations
    assert_same_but_for_rounding(curve.to_table(), usual)


@pytest.mark.slow
def test_four_devices_and_64_bit_mode_change_only_rounding(python):
    script = """
import json
from quicksense import detectors, engine, hardware, optim
curve = engine.delay_curve(detectors.cusum(0), engine.Appearance(), [2, 5, 8], realizations=50_000)
table = {name: column.tolist() for name, column in curve.to_table().items()}
print(json.dumps(table | {"device": curve.device}))
"""
    done = python("-c", script, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="4", JAX_ENABLE_X64="1")
    assert done.returncode == 0, done.stderr
    table = json.loads(done.stdout)
    assert "4 devices" in table["device"]
    assert_same_but_for_rounding(table, cusum_curve(realizations=50_000))


def test_new_values_do_not_compile_again(compilations, fresh_kernels):
    fresh_kernels()
    engine.delay_curve(
        detectors.shiryaev(snr_db=0, p=0.005), engine.Appearance(), [20], realizations=5000
    )
    assert compilations
    compilations.clear()
    engine.delay_curve(
        detectors.shiryaev(snr_db=np.float64(-2.5), p=0.02),
        engine.Appearance(snr_db=3, p=0.01, horizon=700),
        np.geomspace(2, 1e4, 50),
        precision=0.01,
        seed=2**40,
        penalties=engine.Penalties(interference=1, waste=1),
    )
    assert not compilations


def test_ctrl_c_keeps_exactly_the_first_replicates():
    def interrupt(progress):
        if progress.realizations > 3000:
            raise KeyboardInterrupt

    with pytest.warns(engine.Interrupted, match="keeping"):
        partial = cusum_curve(realizations=1e9, progress=interrupt, batch_size=2000)
    assert partial.stopped == "interrupted" and 3000 < partial.realizations < 1e6
    assert_same_but_for_rounding(partial.to_table(), cusum_curve(realizations=partial.realizations))


@pytest.mark.parametrize("limit", [{"realizations": 30_000}, {"precision": 0.001}], ids=str)
def test_a_checkpoint_resumes_to_the_very_same_numbers(tmp_path, limit):
    def interrupt(progress):
        if progress.realizations > 5000:
            raise KeyboardInterrupt

    options, path, reports = limit | {"batch_size": 1000}, tmp_path / "saved.npz", []
    with pytest.warns(engine.Interrupted), engine.checkpointing(path):
        partial = cusum_curve(progress=interrupt, **options)
    with engine.checkpointing(path):
        other_seed = cusum_curve(seed=1, **options)
        resumed = cusum_curve(progress=reports.append, **options)
    assert reports[0].realizations > partial.realizations
    np.testing.assert_equal(resumed.to_table(), cusum_curve(**options).to_table())
    np.testing.assert_equal(other_seed.to_table(), cusum_curve(seed=1, **options).to_table())


def test_a_damaged_or_retagged_checkpoint_is_not_used(tmp_path):
    path = tmp_path / "saved.npz"
    with engine.checkpointing(path, tag="old code"):
        cusum_curve(realizations=1000)
    with engine.checkpointing(path, tag="new code") as checkpoint:
        assert not checkpoint.positions
    path.write_bytes(path.read_bytes()[:300])
    with engine.checkpointing(path, tag="old code") as checkpoint:
        assert not checkpoint.positions


def test_progress_counts_up_to_the_plan():
    reports = []
    cusum_curve(realizations=20_000, batch_size=2000, progress=reports.append)
    counts = [report.realizations for report in reports]
    assert len(counts) >= 10 and counts == sorted(counts)
    assert counts[-1] == reports[0].planned == 20_000


def test_the_first_limit_to_be_met_stops_the_run():
    capped = cusum_curve(realizations=4950, precision=1e-5)
    assert (capped.stopped, capped.realizations) == ("realizations", 5000)
    assert cusum_curve(realizations=1e9, precision=0.01).stopped == "precision"


@pytest.mark.parametrize("count", [2**31, 2**32, pytest.param(3 * 10**10, marks=pytest.mark.slow)])
def test_a_run_goes_on_rightly_past_billions_of_realizations(count, tmp_path, monkeypatch):
    """A checkpoint stands for the earlier replicates, and the device runs those around `count`."""
    end = count // REPLICATE + 200
    last, used, real = range(end - 400, end), [], Batches.moments

    def interrupt(progress):
        raise KeyboardInterrupt

    def moments(self, replicates, layout):
        used.append(self)
        return real(self, replicates, layout)

    monkeypatch.setattr(Batches, "moments", moments)
    with engine.checkpointing(tmp_path / "saved.npz") as checkpoint:
        options = {"realizations": end * REPLICATE, "rare_alarms": False}
        with pytest.warns(engine.Interrupted):
            start = cusum_curve(progress=interrupt, **options)
        fields = used[0].simulation.fields
        ((key, (whole, first)),) = checkpoint.positions.items()
        # So many replicates would have brought the controls to their mean of 0.
        mean = first.mean * (np.arange(first.mean.shape[1]) < len(fields))[None]
        earlier = Moments(last.start, mean, first.scatter * last.start / first.replicates)
        checkpoint.record(key, Position(whole, earlier))
        curve = cusum_curve(**options)
    pooled, means = checkpoint.positions[key].moments, used[0].means(last)
    own = Moments.of(means)
    assert curve.realizations == end * REPLICATE == pooled.replicates * REPLICATE

    delays = np.append(means, used[0].means(range(400)), -1)[fields.index("dd"), :3]
    assert np.unique(delays, axis=1).shape == (3, 800)
    exact = engine.exact_curve(detectors.cusum(0), engine.Appearance(), [2, 5, 8])
    found = own.estimate(fields).at(slice(3))
    for name in ("dd", "dfa"):
        assert np.all(np.abs(found[name] - getattr(exact, name)) < 4 * found.error(name))

    # These few replicates move the totals by millionths or less, which float32 would lose.
    share = len(last) / end
    gap = own.mean - earlier.mean
    np.testing.assert_allclose((pooled.mean - earlier.mean) / share, gap, rtol=1e-3, atol=1e-4)
    added = own.scatter + len(last) * (1 - share) * gap[:, :, None] * gap[:, None]
    np.testing.assert_allclose(
        *(np.einsum("pff->pf", x) for x in (pooled.scatter - earlier.scatter, added)), rtol=1e-3
    )
    shrunk = start.gp_se * np.sqrt(start.realizations / count)
    np.testing.assert_allclose(curve.gp_se, np.hypot(shrunk, 3e-7 * curve.gp), rtol=0.2)


@given(
    st.integers(0, 99),
    st.integers(1, 5000),
    st.sampled_from([Layout(1), Layout(64), Layout(512), Layout(2**15, 10), Layout(13, 100)]),
    st.integers(1, 600),
    st.integers(1, 32),
    st.sampled_from([split, with_short_start]),
)
def test_batches_cover_each_replicate_once(start, count, layout, largest, threads, cut):
    replicates = range(start, start + count)
    batches = list(cut(replicates, layout, largest, threads))
    assert [number for batch in batches for number in batch] == list(replicates)
    assert all(1 <= len(batch) <= min(largest, layout.width) for batch in batches)


def test_results_convert_to_labelled_arrays():
    curve = cusum_curve(realizations=1000)
    dataset = curve.to_xarray()
    assert dataset.gp.sel(threshold=5) == curve.gp[1] == curve.to_table()["gp"][1]
    assert dataset.attrs["realizations"] == 1000 and dataset.attrs["device"] == curve.device


@pytest.mark.slow
@pytest.mark.parametrize("name", JOBS)
def test_64_bit_mode_changes_only_rounding(name):
    with jax.enable_x64(True), hasty_kernels():
        found = small_jobs.run(name)
    assert largest_gap(found, small_jobs.usual(name)) < 0.3
