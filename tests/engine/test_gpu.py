"""A GPU's tiles and kernels, run on the CPU, and what the driver does about devices."""

import contextlib
import json
import threading
from pathlib import Path

import gpu_jobs
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import small_jobs
from emulated_gpu import emulated, short_blocks
from gpu_jobs import JOBS, largest_gap
from hypothesis import given, strategies as st

from quicksense import detectors, engine, optim
from quicksense.engine.kernels.compiler import compiled
from quicksense.engine.montecarlo import workers
from quicksense.engine.montecarlo.batches import Batches
from quicksense.engine.montecarlo.layout import choose_layout, largest_batch, split, workload_on
from quicksense.engine.sequential.first_passage import FirstPassage
from quicksense.engine.sequential.smoothed import SmoothedPassage

QUICK = [("cusum", "fused"), ("plain", "gpu")]
# XLA's form of these takes minutes to emulate, and its code is that of the other curves and frames.
FUSED_ONLY = {"glr_cusum", "rare_alarms", "importance", "measure", "schedule", "recurrent"}
FORMS = [(name, "gpu") for name in JOBS if name not in FUSED_ONLY]
FORMS += [(name, "fused") for name in JOBS if JOBS[name].fuses]


def cusum_curve(**options):
    return engine.delay_curve(detectors.cusum(0), engine.Appearance(), [2, 5, 8], **options)


@pytest.mark.parametrize(
    ("name", "platform"),
    [pytest.param(*form, marks=[] if form in QUICK else pytest.mark.slow) for form in FORMS],
)
def test_every_layout_gives_the_numbers_of_the_cpu(name, platform):
    is_short = platform == "gpu" and name != "cusum"
    with emulated(platform), short_blocks() if is_short else contextlib.nullcontext():
        found = small_jobs.run(name)
    assert largest_gap(found, small_jobs.usual(name)) < 0.2


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["gpu", "fused"])
@pytest.mark.parametrize("horizon", [1, 17, 1024, 2500])
def test_any_horizon_and_any_order_of_thresholds(platform, horizon):
    scenario = engine.Appearance(snr_db=-6, p=min(2 / horizon, 0.3), horizon=horizon)
    run = gpu_jobs.curve(detectors.cusum(-4), scenario, [3, 0, 0.3, 1e-50, 9, 3, 1e30, -1, 6])
    with emulated(platform):
        found = run(3100)
    assert largest_gap(found, run(3100)) < 0.2


@pytest.mark.slow
def test_threads_that_run_out_of_room_are_redone():
    run = gpu_jobs.curve(detectors.glr_cusum(slots=8), engine.Appearance(), [2, 9])
    with emulated("fused"):
        found = run(1000)
    assert largest_gap(found, run(1000)) < 0.2


@pytest.mark.slow
def test_recordings_give_the_intervals_of_the_cpu(tmp_path):
    calls = gpu_jobs.recording_jobs(gpu_jobs.burst_recording(tmp_path, 300_000))
    for name, call in calls.items():
        with emulated("fused"):
            found = call()
        assert largest_gap(found, call()) < 0.2, name


@given(st.integers(20, 10**6), st.sampled_from([1, 2, 8]))
def test_a_third_of_a_gpus_lanes_are_in_use(replicates, cards):
    simulation = FirstPassage(detectors.cusum(0), engine.Appearance(), "auto", np.ones(64))
    gpus = workers.Workers(jax.devices("cpu"), "", "gpu")
    workload = workload_on(gpus, simulation)
    layout = choose_layout(workload, gpus, replicates)
    largest = largest_batch(workload, gpus, layout)
    for size in {len(x) for x in split(range(replicates * cards), layout, largest, cards)}:
        assert max(n * size for n in layout.strata if n * size <= layout.lanes) >= layout.lanes / 3


def test_tiles_leave_room_for_gradients():
    detector = detectors.weighted_shiryaev(0.005, np.linspace(-10, 10, 200))
    simulation = SmoothedPassage(detector, engine.Appearance(), "auto", 5, 0.1, engine.Penalties())
    gpus = workers.Workers(jax.devices("cpu"), "", "gpu")
    plain, varied = (
        choose_layout(workload_on(gpus, simulation.unchecked(varied=x)), gpus, 10**6).lanes
        for x in ((), (2,))
    )
    assert varied * 201 * 200 * 4 < 3e9 < plain * 201 * 200 * 4


def test_running_out_of_memory_shrinks_the_tile(monkeypatch):
    expected, real, room = cusum_curve(realizations=30_000), Batches.totals, 256

    def totals(self, replicates, layout):
        if layout.lanes > room:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory while allocating")
        return real(self, replicates, layout)

    monkeypatch.setattr(Batches, "totals", totals)
    assert largest_gap(cusum_curve(realizations=30_000), expected) < 0.01
    room = 0
    with pytest.raises(engine.InputError, match="ran out of memory on 1 realization"):
        cusum_curve(realizations=30_000)


def test_a_ranking_shrinks_its_tile_too(monkeypatch):
    rivals, real = [detectors.cusum(0), detectors.cusum(3)], Batches._sums

    def sums(self, replicates, layout):
        if layout.lanes > 256:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory while allocating")
        return real(self, replicates, layout)

    def ranking():
        return optim.compare(rivals, engine.Appearance(), [5, 6], realizations=30_000)

    expected = ranking()
    monkeypatch.setattr(Batches, "_sums", sums)
    assert largest_gap(ranking(), expected) < 0.01


def test_matrix_products_keep_all_their_digits_unless_the_user_says_otherwise():
    def code():
        return compiled(jnp.dot, "gpu", "cpu").lower(np.eye(2), np.eye(2)).as_text()

    assert "HIGHEST" in code()
    with jax.default_matmul_precision("tensorfloat32"):
        assert "HIGHEST" not in code()


def test_the_users_settings_reach_the_workers():
    class Broadcasting(detectors.Detector):
        def init(self):
            return 0.0

        def step(self, state, observation):
            return state, (jnp.ones((2, 2)) * jnp.ones(2)).sum()

    def seen():
        return jax.default_matmul_precision.value, threading.current_thread().name

    with (
        jax.default_matmul_precision("highest"),
        workers.Threads(workers.available_workers()) as pool,
    ):
        precision, thread = pool.submit(seen).result()
    assert precision == "highest" and thread.startswith("quicksense")
    with jax.numpy_rank_promotion("allow"):
        curve = engine.delay_curve(
            Broadcasting(), engine.FixedChange(change=0), 3, realizations=1000
        )
    assert curve.dd == 1


@pytest.mark.slow
def test_each_thread_keeps_to_a_device_and_recordings_use_them_all(python, tmp_path):
    gpu_jobs.burst_recording(tmp_path, 2 * 10**7)
    script = """
import collections, json, threading, jax
from quicksense import hardware
from quicksense.engine.montecarlo import workers
used, real = collections.defaultdict(set), workers.Workers.kernel
def kernel(self, *arguments):
    def call(*inputs, **static):
        answer = real(self, *arguments)(*inputs, **static)
        used[threading.current_thread().name].add(jax.tree.leaves(answer)[0].device.id)
        return answer
    return call
workers.Workers.kernel = kernel
hardware.busy_intervals(hardware.open_recording("bursts_20000000.cs16"), threshold=15)
print(json.dumps([sorted(ids) for name, ids in used.items() if name != "MainThread"]))
"""
    done = python("-c", script, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="3")
    assert done.returncode == 0, done.stderr
    used = json.loads(done.stdout)
    assert all(len(ids) == 1 for ids in used) and {ids[0] for ids in used} == {0, 1, 2}


@pytest.mark.slow
def test_the_hand_written_cuda_kernel_in_numbas_simulator(python):
    script = """
import json
from cuda_baseline import CudaCusum, Workload
found = CudaCusum(2, 4).penalty(Workload("cusum", 3, 0.05, 40), 400)
print(json.dumps([x.tolist() for x in found]))
"""
    done = python(
        "-c", script, NUMBA_ENABLE_CUDASIM="1", PYTHONPATH=str(Path(gpu_jobs.__file__).parent)
    )
    assert done.returncode == 0, done.stderr
    gp, error = np.array(json.loads(done.stdout))
    job = gpu_jobs.Workload("cusum", 3, 0.05, 40)
    exact = engine.exact_curve(job.built, job.scenario, job.thresholds)
    assert np.abs((gp - exact.gp) / error).max() < 4 and np.median(error / gp) < 0.03
