"""How soon a detector forgets, from an old and a fresh copy of it on the same noise."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...detectors.contract import Detector, not_a_number
from ..models.scenarios import LONGEST_HORIZON, Scenario
from ..models.source import source_of
from ..montecarlo.simulation import as_float32
from ..montecarlo.streams import seed_stream
from ..montecarlo.workers import available_workers
from ..sequential.noise_cases import NoiseCase
from .stepping import Stepped, Stepper

LONGEST_MEMORY = 2**17
_AGES = (32_768, 30_000, 27_720, 27_648)
"""A detector that works in blocks agrees with its older self only if their blocks line up."""
_LANES = 64
_FIRST_STAGE, _COMPARED = 32, 8
_SHORT_MEMORY = 4096
_CLOSE, _SAME = 0.05, 1e-3
"""Differences between the copies, as shares of the statistic's spread."""
_NEARLY_ALL, _SOME = 0.95, 0.25


class Memory(NamedTuple):
    samples: int
    """After this many, the statistic hardly depends on what came before."""
    has_tail: bool
    """Whether the distant past still shows in some runs, as it does in an unwindowed GLR."""


def memory_of(case: NoiseCase) -> Memory | None:
    """None if the detector never forgets. No seed has a part, so all seeds use one method."""
    if not case.detector.bounded:
        return None
    while True:
        try:
            copies = _Copies(case.detector, case.silence(LONGEST_HORIZON))
            return next(filter(None, map(copies.memory, _AGES)), None)
        except FloatingPointError:
            source_of(case.scenario).check_parts()
            if (enlarged := case.detector.enlarged()) is None:
                raise not_a_number(case.detector.name) from None
            case = case._replace(detector=enlarged)


class _Copies:
    def __init__(self, detector: Detector, silence: Scenario) -> None:
        self.watch, workers = as_float32((detector, silence)), available_workers()
        self.is_linear = detector.scale == "linear"
        self.kernel, self.first_state = workers.kernel(_advance), workers.kernel(_start)(self.watch)

    def memory(self, age: int) -> Memory | None:
        states = [self._advance(self.first_state, 0, age)[0], self.first_state]
        time, close_at, is_same = 0, None, np.zeros(_LANES, bool)
        while time < LONGEST_MEMORY:
            # Each stage doubles the time, and compares the peaks of its last few samples.
            end = max(2 * time, _FIRST_STAGE)
            last = end - _COMPARED
            states = [self._advance(state, age + time, last - time)[0] for state in states]
            ends = [self._advance(state, age + last, _COMPARED) for state in states]
            states, peaks = zip(*ends, strict=True)
            time, gaps = end, self._gaps(*peaks)
            is_same = np.abs(gaps) <= _SAME
            is_close = np.mean(np.abs(gaps) <= _CLOSE) >= _NEARLY_ALL
            close_at = (close_at or time) if is_close else None
            if time < _SHORT_MEMORY or _creeps(gaps):
                continue
            if close_at and is_same.mean() >= _NEARLY_ALL:
                return Memory(close_at, has_tail=False)
            if is_same.mean() >= _SOME:
                return Memory(time // 16, has_tail=True)
        return None

    def _advance(self, state: Any, time: int, steps: int) -> tuple[Any, np.ndarray]:
        peak, _, state = self.kernel(self.watch, state, np.int32(time), np.int32(steps))
        if np.isnan(peak := np.asarray(peak, float)).any():
            raise FloatingPointError
        return state, peak

    def _gaps(self, old: np.ndarray, fresh: np.ndarray) -> np.ndarray:
        old, fresh = np.clip([old, fresh], -1e38, 1e38)
        if self.is_linear and min(old.min(), fresh.min()) > 0:
            old, fresh = np.log(old), np.log(fresh)
        return (old - fresh) / max(old.std(), 1e-300)


def _creeps(gaps: np.ndarray) -> bool:
    """Rounding leaves gaps of both signs. Tiny ones of one sign come from a slow drift."""
    return max(np.mean(gaps > 0), np.mean(gaps < 0)) >= _NEARLY_ALL


def _stepper(watch: tuple[Detector, Scenario]) -> Stepper:
    return Stepper(*watch, seed_stream(0).fork(jnp.arange(_LANES)))


def _start(watch: tuple[Detector, Scenario]) -> Any:
    return _stepper(watch).first_state


def _advance(watch: Any, state: Any, time: jax.Array, steps: jax.Array) -> Stepped:
    return _stepper(watch).advance(state, time, steps)
