"""The scripts that a researcher would write first: in NumPy, and with plain `vmap` and `scan`."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from workloads import CANDIDATE_SNRS, INTERFERENCE, WASTE, Penalty, Workload, from_sums

_NUMBERS_PER_BATCH = {"cpu": 2**22, "gpu": 2**29}


def _state_size(job: Workload) -> int:
    return job.horizon if "glr" in job.detector else 21 if job.detector == "m_shiryaev" else 1


def _step(xp: Any, job: Workload, state: Any, energy: Any, time: Any) -> tuple[Any, Any]:
    """One sample. The state's last axis holds the charts, or the summed energy of each segment."""
    if "glr" in job.detector:
        length = time + 1 - xp.arange(state.shape[-1])
        state = xp.where(length > 0, state + energy, 0)
        power = xp.maximum(state / xp.maximum(length, 1), 1)
        evidence = length * (power - 1 - xp.log(power))
        if job.detector == "glr_cusum":
            return state, evidence.max(-1)
        terms = xp.exp(xp.minimum(evidence - length * np.log1p(-job.p), 70))
        return state, xp.where(length > 0, terms, 0).sum(-1)
    snr = CANDIDATE_SNRS if job.detector == "m_shiryaev" else job.snr
    evidence = energy * (snr / (1 + snr)) - np.log1p(snr)
    if job.detector == "cusum":
        state = xp.maximum(state + evidence, 0)
    else:
        state = xp.minimum((1 + state) * xp.exp(evidence) / (1 - job.p), 1e30)
    return state, state.max(-1)


def _sums(xp: Any, stop: Any, change: Any) -> Any:
    late = stop - change[:, None]
    penalty = xp.where(late > 0, INTERFERENCE * late, -WASTE * late)
    return xp.stack([penalty.sum(0), (penalty**2).sum(0)])


def numpy_penalty(job: Workload, count: int) -> Penalty:
    random, sums = np.random.default_rng(0), np.zeros((2, 64))
    batch = max(2**15 // _state_size(job), 1)
    for size in np.diff([*range(0, count, batch), count]):
        change = np.minimum(random.geometric(job.p, size) - 1, job.horizon)
        state, statistics = np.zeros((size, _state_size(job))), np.empty((job.horizon, size))
        for time in range(job.horizon):
            energy = random.standard_exponential(size) * np.where(time >= change, 1 + job.snr, 1)
            live = state[:, : time + 1] if "glr" in job.detector else state
            live[:], statistics[time] = _step(np, job, live, energy[:, None], time)
        peaks = np.maximum.accumulate(statistics).T
        below = np.array([path.searchsorted(job.thresholds) for path in peaks])
        sums += _sums(np, np.minimum(below + 1, job.horizon), change)
    return from_sums(sums, count)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _jax_batch(job: Workload, size: int, key: jax.Array) -> jax.Array:
    def realization(key: jax.Array) -> tuple[jax.Array, jax.Array]:
        change_key, sample_key = jax.random.split(key)
        change = jnp.minimum(jax.random.geometric(change_key, job.p) - 1, job.horizon)
        times = jnp.arange(job.horizon)
        power = jnp.where(times >= change, 1 + job.snr, 1)
        energies = power * jax.random.exponential(sample_key, times.shape)

        def step(carry: Any, sample: Any) -> tuple[Any, jax.Array]:
            state, statistic = _step(jnp, job, carry[0], *sample)
            peak = jnp.maximum(carry[1], statistic)
            return (state, peak), peak

        _, peaks = jax.lax.scan(step, (jnp.zeros(_state_size(job)), 0.0), (energies, times))
        return jnp.minimum(jnp.searchsorted(peaks, job.thresholds) + 1, job.horizon), change

    return _sums(jnp, *jax.vmap(realization)(jax.random.split(key, size)))


def jax_penalty(job: Workload, count: int) -> Penalty:
    budget = _NUMBERS_PER_BATCH.get(jax.default_backend(), 2**22)
    size = min(count, budget // job.horizon)
    keys = jax.random.split(jax.random.key(0), -(-count // size))
    batches = [_jax_batch(job, size, key) for key in keys]
    return from_sums(np.sum(jax.device_get(batches), 0, float), size * len(keys))
