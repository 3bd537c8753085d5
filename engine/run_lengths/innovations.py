"""A detector in noise with memory, as a filter and that detector in noise without any.

Both rare-event methods change a run's future samples, which is valid only if those are independent
of its past. So the noise's memory moves into the detector's state, where it is copied with the run.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from ...detectors.contract import Extras, Observation
from ...detectors.support.small_matrices import power
from ...detectors.wrappers import Wrapper
from ..models.parts import Draws, Noise
from ..models.scenarios import Appearance, Scenario, Truth
from ..models.source import Receivers, Source, keyword, source_of
from ..montecarlo.simulation import Lanes, as_float32
from ..montecarlo.streams import seed_stream
from ..montecarlo.workers import available_workers
from ..sequential.noise_cases import NoiseCase
from .stepping import lanes_of

_ORDERS = (0, 1, 2, 4, 8, 16, 32)
_LONGEST_RECORDING, _SHORTEST_PART = 2**23, 2**12
_PARTS = 4
_TESTED_RUNS, _TESTED_SAMPLES = 256, 8192
_DEPENDENCE_ERRORS = 5
_FEWEST_PAIRS = 64
_SILENT_DB = -300.0


class Unresolved(Exception):
    """Says why no rare-event method suits a detector or its noise."""


class Innovations(NamedTuple):
    case: NoiseCase
    """With the same false alarms, in independent samples."""
    source: Source | None
    """The law of those samples, if they are Gaussian apart from any impulses."""
    parts: tuple[NoiseCase, ...] = ()
    """For a recording, the same from each quarter of it. Their spread shows its shortness."""
    recorded_samples: int = 0
    unknown_tails: str | None = None
    """The name of a user's class whose samples may hide an event too rare to be drawn."""


def innovations_of(case: NoiseCase) -> Innovations:
    scenario, source = case.scenario, source_of(case.scenario)
    if scenario.has_white_noise:
        return Innovations(case, source)
    if scenario.has_source_noise and source.noise is None:
        if not (correlation := source.noise_correlation):
            return Innovations(case, source)
        white = _noise_of(source)
        gain = math.sqrt(1 - correlation**2)
        return Innovations(_filtered(case, white, np.array([correlation]), gain), None)
    if scenario.has_source_noise and (recording := source.background.recording()) is not None:
        return _of_recording(case, recording[:_LONGEST_RECORDING])
    watch = as_float32(case.silence(_TESTED_SAMPLES))
    tables = available_workers().kernel(_samples, "needs_iq")(watch, case.detector.needs_iq)
    if any(_are_dependent(np.asarray(table)) for table in tables):
        raise Unresolved("the samples of this noise depend on each other")
    owner = source.background if scenario.has_source_noise else scenario
    return Innovations(
        case, None, unknown_tails=None if owner.has_smooth_tails else type(owner).__name__
    )


class _Filtered(Wrapper):
    """`detector` on y[n] = sum of taps[k] y[n - 1 - k], plus `gain` times the observed sample.

    With `has_impulses`, a second half of the receivers holds those, which are added afterwards.
    """

    taps: np.ndarray
    gain: float
    receivers: int
    has_impulses: bool

    needs_iq = True  # pyright: ignore[reportIncompatibleMethodOverride, reportAssignmentType]
    per_receiver = True  # pyright: ignore[reportIncompatibleMethodOverride, reportAssignmentType]

    @property
    def name(self) -> str:
        return self.detector.name

    def init(self) -> Any:
        # The first sample has the full power, as in noise that has always been on.
        return super().init(), jnp.zeros((2, len(self.taps), self.receivers), jnp.float32), 1.0

    def step(self, state: Any, observation: Observation) -> tuple[Any, jax.Array, Extras]:
        inner, (real, imag), gain = state
        assert observation.iq is not None
        new, taps = observation.iq, jnp.asarray(self.taps)[:, None]
        y_real = gain * new.real[: self.receivers] + (taps.real * real - taps.imag * imag).sum(0)
        y_imag = gain * new.imag[: self.receivers] + (taps.real * imag + taps.imag * real).sum(0)
        history = [jnp.concatenate([y[None], x[:-1]]) for y, x in ((y_real, real), (y_imag, imag))]
        if self.has_impulses:
            y_real, y_imag = (
                y_real + new.real[self.receivers :],
                y_imag + new.imag[self.receivers :],
            )
        seen = Observation(y_real**2 + y_imag**2, iq=jax.lax.complex(y_real, y_imag))
        inner, statistic, extras = self.step_inner(inner, seen)
        return (inner, jnp.stack(history), jnp.asarray(self.gain)), statistic, extras


class _Apart(Receivers, Scenario):
    """A background's samples, and after them those of its impulses as further receivers."""

    background: Appearance = keyword(None)
    impulses: Appearance = keyword(None)

    def draw(self, lanes: Lanes) -> Truth:
        return self.background.draw(lanes)

    def observe(self, lanes: Lanes, truth: Truth, index: jax.Array, iq: bool) -> Observation:
        other = lanes._replace(stream=lanes.stream.fork(0))
        parts = (self.background, lanes), (self.impulses, other)
        tables: Any = [part.observe(own, truth, index, True).iq for part, own in parts]
        samples = jnp.concatenate([x.reshape(-1, *x.shape[-2:]) for x in tables])
        return Observation(power(samples), iq=samples)


def _noise_of(source: Source, **changes: Any) -> Appearance:
    names = ("gains_db", "noise_db", "impulse_probability", "impulse_db")
    return Appearance().unchecked(**{name: getattr(source, name) for name in names} | changes)


def _filtered(case: NoiseCase, white: Appearance, taps: np.ndarray, gain: float) -> NoiseCase:
    if not len(taps):
        return NoiseCase(case.detector, white)
    has_impulses, count = bool(white.impulse_probability), white.receivers
    detector = _Filtered(case.detector, taps, gain, count, has_impulses)
    if not has_impulses:
        return NoiseCase(detector, white)
    background = white.unchecked(impulse_probability=0.0)
    impulses = white.unchecked(noise=None, noise_db=_SILENT_DB)
    parts = {"background": background, "impulses": impulses, "gains_db": [0] * 2 * count}
    return NoiseCase(detector, _Apart(white.p, white.horizon, **parts))


class _Resampled(Noise):
    table: tuple[np.ndarray, np.ndarray]
    length: float

    def sample(self, stream: Draws, index: jax.Array) -> jax.Array:
        place = stream.bits(index) % jnp.asarray(self.length).astype(jnp.int32)
        real, imag = (jnp.asarray(x).at[place].get(mode="promise_in_bounds") for x in self.table)
        return jax.lax.complex(real, imag)


def _of_recording(case: NoiseCase, samples: np.ndarray) -> Innovations:
    """The sieve bootstrap: fit an autoregressive filter, and draw from what it leaves."""
    if len(samples) < _PARTS * _SHORTEST_PART:
        raise Unresolved(f"the recorded noise has under {_PARTS * _SHORTEST_PART:,} samples")
    whole = _whitened(samples, _ORDERS)
    if _are_dependent(whole.residuals[None]):
        raise Unresolved("the recorded noise drifts or comes in bursts, which no filter removes")

    def fitted(fit: _Fit) -> NoiseCase:
        size = 2 ** len(samples).bit_length()
        table = np.resize(np.real(fit.residuals), size), np.resize(np.imag(fit.residuals), size)
        noise = _Resampled(table, len(fit.residuals))
        white = _noise_of(source_of(case.scenario), noise=noise)
        return _filtered(case, white, fit.taps, fit.gain)

    parts = (_whitened(part, [len(whole.taps)]) for part in np.array_split(samples, _PARTS))
    return Innovations(fitted(whole), None, tuple(map(fitted, parts)), len(samples))


class _Fit(NamedTuple):
    taps: np.ndarray
    gain: float
    residuals: np.ndarray
    """Of power 1."""


def _whitened(samples: np.ndarray, orders: Any) -> _Fit:
    """Yule and Walker's filter, of the order with the least Bayesian information criterion."""
    x, count = samples.astype(complex), len(samples)
    lags = np.array([np.vdot(x[: count - lag], x[lag:]) for lag in range(max(orders) + 1)])
    lags /= lags[0].real
    filters = [
        scipy.linalg.solve_toeplitz(lags[:n], lags[1 : n + 1]) if n else lags[:0] for n in orders
    ]
    left = [1 - np.vdot(lags[1 : len(taps) + 1], taps).real for taps in filters]
    best = int(np.argmin(count * np.log(left) + np.multiply(orders, math.log(count))))
    residuals = np.convolve(x, np.append(1, -filters[best]), "valid")
    residuals /= np.sqrt(np.mean(np.abs(residuals) ** 2))
    return _Fit(filters[best], math.sqrt(left[best]), residuals.astype(np.complex64))


def _samples(silence: Scenario, needs_iq: bool) -> list[jax.Array]:
    """A table of (runs, samples) for the energy and for any I/Q, at the first receiver."""
    lanes = lanes_of(seed_stream(0).fork(jnp.arange(_TESTED_RUNS)))
    index = jnp.arange(1, _TESTED_SAMPLES + 1, dtype=jnp.int32)[:, None]
    seen = silence.observe(lanes, silence.draw(lanes), index, needs_iq)
    tables = [seen.energy, seen.iq] if needs_iq else [seen.energy]
    shape = _TESTED_SAMPLES, _TESTED_RUNS
    return [jnp.broadcast_to(x[0] if jnp.ndim(x) == 3 else x, shape).T for x in tables]  # pyright: ignore


def _are_dependent(runs: np.ndarray) -> bool:
    """Whether adjacent sums of 1, 2, 4... samples are correlated in I/Q, energy or its tail."""
    values = np.abs(runs) ** 2 if np.iscomplexobj(runs) else runs
    low, high = np.quantile(values.ravel()[::7], [0.01, 0.99])
    features = [values.clip(low, high), values > high]
    if np.iscomplexobj(runs):
        features.append(runs / np.sqrt(np.maximum(values / max(high, 1e-30), 1)))
    for feature in features:
        sums = feature - feature.mean(dtype=np.result_type(feature, float))
        while sums.shape[1] > 1 and sums.size >= 2 * _FEWEST_PAIRS:
            products = sums[:, 1:] * sums[:, :-1].conj()
            spread = math.sqrt(np.sum(np.abs(products) ** 2))
            if abs(products.sum()) > _DEPENDENCE_ERRORS * spread:
                return True
            sums = sums[:, : sums.shape[1] // 2 * 2].reshape(len(sums), -1, 2).sum(-1)
    return False
