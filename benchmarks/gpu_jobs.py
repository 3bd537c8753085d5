"""One call for every kind of kernel, which the GPU's compile check, timings and tests all share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from workloads import DETECTORS, Workload

from quicksense import detectors as d, engine as e, hardware, optim
from quicksense.engine.montecarlo import driver
from quicksense.engine.run_lengths.memory import Memory
from quicksense.engine.run_lengths.rare import RareRuns
from quicksense.engine.sequential.noise_cases import NoiseCase
from quicksense.engine.sequential.smoothed_passage import SmoothedPassage

AIR = e.Appearance()
CHANNEL = e.Switching()
SPIKES = e.Spikes(length=500, spikes=50)
SCANNER = e.Scanner.of(16, 0.25, 512)
SMALL = 2000
_ROUNDING = 1e-5
QUIET = {"progress": False}


class Job(NamedTuple):
    run: Callable[[Any], Any]
    """From a count of realizations to a result."""
    large: int
    """A count that fills a GPU."""
    most_launches: int | None = None
    """In one pass of the loop over blocks of 16 samples."""
    fuses: bool = False
    """Whether a recent GPU must run it with a thread for each realization."""


def curve(detector: d.Detector, scenario: e.Scenario, thresholds: Any, **options: Any) -> Any:
    options = {"rare_alarms": False} | options | QUIET
    return lambda n: e.delay_curve(detector, scenario, thresholds, realizations=n, **options)


def standard_curve(name: str, **options: Any) -> Any:
    job = Workload(name, 0)
    return curve(job.built, job.scenario, job.thresholds, **options)


def roc(detector: d.BlockDetector, scenario: e.BlockScenario, thresholds: Any) -> Any:
    """With no count of realizations, it is exact where it can be."""
    return lambda n: e.roc(detector, scenario, thresholds=thresholds, realizations=n, **QUIET)


def recovery(solver: d.Solver) -> Any:
    return lambda n: e.recovery_errors(solver, e.Gaussian(), SPIKES, 250, realizations=n, **QUIET)


def frames(detector: d.Detector, t_se: Any, t_tr: Any, levels: Any, **options: Any) -> Any:
    options |= QUIET
    return lambda n: e.frame_costs(detector, CHANNEL, t_se, t_tr, levels, realizations=n, **options)


def rare_run_length(method: str) -> Any:
    """Without the test of the detector's memory, whose small kernel would come first."""

    def run(count: int) -> e.FalseAlarmTimes:
        runs = RareRuns(NoiseCase(d.cusum(0), AIR), method, 0, False, None)
        runs.memory, levels = Memory(64, has_tail=False), np.array([10.0, 12.0])
        runs.horizons[method], runs.settings[method], runs.piloted[method] = 256, 1, 0
        runs.settings["importance"] = 0
        mean, error, _, run = runs.measure(method, levels, count)
        return e.FalseAlarmTimes(*vars(run).values(), "cusum", method, levels, mean, mean * error)

    return run


class Slopes(NamedTuple):
    """Reverse mode gives no errors, so a thousandth of the largest slope stands for one."""

    slope: np.ndarray

    def to_table(self) -> dict[str, np.ndarray]:
        error = np.full_like(self.slope, 1e-3 * np.abs(self.slope).max())
        return {"slope": self.slope, "slope_se": error}


def slopes(units: int, memories: int, air: e.Appearance = AIR) -> Any:
    """One step's worth of training: the gradient in every weight of a recurrent network."""
    detector, random = d.recurrent(units, memories), np.random.default_rng(0)
    weights = {name: random.normal(x, 0.01) for name, x in detector.weights.items()}
    passage = SmoothedPassage(detector.replace(weights=weights), air, "auto", 4, 1, e.Penalties())

    def run(count: int) -> Slopes:
        varied = passage.varying(tuple(range(len(weights))), air.horizon)
        return Slopes(driver.run(varied, realizations=count, seed=0, **QUIET)[0]["gp"][1:])

    return run


def _curve_jobs() -> dict[str, Job]:
    large = dict(zip(DETECTORS, (10**8, 10**8, 2 * 10**7, 10**7, 10**6), strict=True))
    limits = {"cusum": 16, "shiryaev": 16, "m_shiryaev": 16, "glr_cusum": 40}
    jobs = {name: Job(standard_curve(name), large[name], limits.get(name)) for name in DETECTORS}
    odds, fading = np.geomspace(10, 1e4, 8), AIR.replace(fading="rayleigh")
    four = AIR.replace(gains_db=[0, -1, -2, -3])
    change = e.FixedChange(change=100, horizon=200)
    return jobs | {
        "plain": Job(standard_curve("cusum", estimator="plain"), 10**8, 16),
        "fading": Job(curve(d.weighted_shiryaev(0.005), fading, odds), 2 * 10**7),
        "window": Job(curve(d.windowed_glr_shiryaev(0.005), AIR, odds), 3 * 10**6),
        "ofdm": Job(curve(d.cusum(0), AIR.replace(signal="ofdm"), [2, 5, 8]), 3 * 10**7),
        "impulses": Job(curve(d.cusum(0), AIR.replace(impulse_probability=0.01), [2, 5]), 10**8),
        "doppler": Job(curve(d.cusum(0), fading.replace(doppler=0.01), [2, 5, 8]), 10**7),
        "receivers": Job(curve(d.soft_fusion(d.cusum(0)), four, [2, 5, 8]), 10**7),
        "rare_alarms": Job(curve(d.cusum(0), fading, [12, 20], rare_alarms=True), 10**7),
        "false_alarms": Job(
            lambda n: e.mean_time_to_false_alarm(
                d.cusum(0), [2, 3], method="simulation", realizations=n, **QUIET
            ),
            10**7,
        ),
        "importance": Job(rare_run_length("importance"), 10**7),
        "population": Job(rare_run_length("splitting"), 10**6),
        "measure": Job(curve(d.cusum(0), AIR, [2, 5], penalties=lambda t, k: abs(t - k)), 10**8),
        "snr_error": Job(
            lambda n: e.snr_error(d.glr_cusum(), change, realizations=n, **QUIET), 10**6
        ),
        "sprt": Job(lambda n: e.sprt_errors(0, -7, 7, realizations=n, **QUIET), 10**8),
        "recurrent": Job(slopes(8, 2), 200_000),
        "network": Job(slopes(64, 8), 10_000),
        "gradient": Job(
            lambda n: optim.tune(
                d.cusum(-1), AIR, start=5, parameters=["snr_db"], steps=8, step_realizations=n,
                learning_rate=0.01, realizations=n, **QUIET,
            ).curve,
            10**6,
        ),
    }  # fmt: skip


def _frame_jobs() -> dict[str, Job]:
    surface = range(1, 16), range(5, 45), np.geomspace(0.1, 6, 32)
    by_sample = {"sample_by_sample": True, "resume_thresholds": 8}
    impulses = CHANNEL.replace(impulse_probability=0.01)
    schedule = d.Schedule(optim.log_ratio_for(impulses), 0.003, 0.003, -2.5, -3.8, max_t_tr=20)
    return {
        "surface": Job(frames(d.cusum(5), *surface), 50_000),
        "frames": Job(frames(d.shiryaev(5, 0.003), [2, 3], [15, 18], [2, 20]), 300_000),
        "by_sample": Job(frames(d.cusum(5), 3, [20, 24], 0.5, **by_sample), 50_000),
        "schedule": Job(
            lambda n: e.schedule_costs(schedule, impulses, [-2.5, -2], realizations=n, **QUIET),
            50_000,
        ),
    }


def _block_jobs() -> dict[str, Job]:
    psk, ofdm = e.Band(samples=1000, signal="qpsk"), e.Band(samples=1000, signal="ofdm")
    faded, sparse = e.Band(fading="rayleigh"), e.SparseBand()
    votes = d.k_out_of_n(d.matched_filter(), 2)
    sensors = faded.replace(signal="bpsk", gains_db=[-10, -6, -3, 0])
    return {
        "energy": Job(roc(d.energy(), faded, np.linspace(90, 130, 32)), 10**8),
        "geolocation": Job(roc(d.geolocation(-10), faded, [-0.5, 0, 0.5]), 5 * 10**7),
        "fusion": Job(roc(votes, sensors, [1, 2]), 5 * 10**7),
        "covariance": Job(roc(d.covariance(), psk, [1.3, 1.4, 1.5]), 2 * 10**6),
        "eigenvalue": Job(roc(d.eigenvalue(), psk, [1.4, 1.5, 1.7]), 2 * 10**6),
        "cyclostationary": Job(roc(d.cyclostationary(), ofdm, [2, 4, 6]), 2 * 10**6),
        # After many levels, one rounding that differs between processors changes every chain.
        "splitting": Job(
            lambda n: e.roc(
                d.covariance(4), psk.replace(samples=16, snr_db=3), 0.2, estimator="splitting",
                realizations=n, **QUIET,
            ),
            10**8,
        ),
        "relay": Job(roc(d.laplace(), e.RelayNetwork(), [-1, 0, 1]), 10**6),
        "compressed": Job(roc(optim.compressed_for(sparse), sparse, [270, 300]), 10**6),
    }  # fmt: skip


def _sparse_jobs() -> dict[str, Job]:
    return {
        "omp": Job(recovery(d.omp(spikes=50)), 100_000),
        "fast_laplace": Job(recovery(d.fast_laplace()), 20_000),
        "basis_pursuit": Job(recovery(d.basis_pursuit()), 50_000),
        "scan": Job(lambda n: e.wideband_scan(SCANNER, [3, 10], realizations=n, **QUIET), 50_000),
    }


_UNFUSED = ("lc_glr_shiryaev", "snr_error", "population", "network")
JOBS = {
    name: job._replace(fuses=name not in _UNFUSED)
    for name, job in (_curve_jobs() | _frame_jobs()).items()
}
JOBS |= _block_jobs() | _sparse_jobs()


def burst_recording(folder: Path, samples: int) -> hardware.Recording:
    """Noise with a burst at 5 dB in every 100,000 samples, as 16-bit I and Q."""
    pairs = np.random.default_rng(0).standard_normal((min(samples, 10**6), 2), np.float32) * 100
    pairs[np.arange(len(pairs)) % 100_000 >= 80_000] *= 2
    path = folder / f"bursts_{samples}.cs16"
    np.resize(pairs.astype("<i2"), (samples, 2)).tofile(path)
    return hardware.open_recording(path)


_NOISE = {"noise": [0, 70_000]} | QUIET
RECORDING_JOBS: dict[str, Callable[[hardware.Recording], Any]] = {
    "scan_recording": functools.partial(hardware.scan_recording, SCANNER, **_NOISE),
    "replay": lambda x: curve(d.cusum(0), hardware.Replay.of(x.read(0, 0, 70_000)), [2, 5])(SMALL),
}


def recording_jobs(recording: hardware.Recording) -> dict[str, Callable[[], Any]]:
    return {name: functools.partial(job, recording) for name, job in RECORDING_JOBS.items()}


def largest_gap(result: Any, reference: Any) -> float:
    """Between two results' estimates, in the reference's standard errors."""
    ours, its = result.to_table(), reference.to_table()
    gaps = [0.0]
    for name in (name for name in its if f"{name}_se" in its):
        differs = ~np.isclose(ours[name], its[name], rtol=0, atol=0, equal_nan=True)
        errors = np.maximum(its[f"{name}_se"], _ROUNDING * np.abs(its[name]))
        gaps += list(np.abs(ours[name] - its[name])[differs] / errors[differs])
    return float(np.max(gaps))
