"""How soon a detector forgets, from an old and a fresh copy of it on the same noise."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...detectors.contract import Detector, not_a_number
from ...detectors.support.processor import on_host
from ..models.scenarios import LONGEST_HORIZON, Scenario
from ..models.source import source_of
from ..montecarlo.simulation import as_float32
from ..montecarlo.streams import seed_stream
from ..montecarlo.workers import available_workers
from ..sequential.noise_cases import NoiseCase
from .stepping import Stepped, Stepper

LONGEST_MEMORY = 2**17
_AGE = 2**14
_NOTED = 2**14
_PHASE_ERRORS = 6
_LANES = 128
_FIRST_STAGE, _COMPARED = 32, 8
_SHORT_MEMORY, _LONGEST_HIDDEN = 4096, 2**15
_CLOSE, _SAME = 0.05, 1e-3
"""Differences between the copies, as shares of the statistic's spread."""
_NEARLY_ALL, _SOME = 0.95, 0.25


class Memory(NamedTuple):
    samples: int
    """After this many, the statistic hardly depends on what came before."""
    has_tail: bool
    """Whether the distant past still shows in some runs, as it does in an unwindowed GLR."""
    period: int = 1
    """The length of its blocks, if it works in blocks. `samples` holds an even number of them."""
    low_threshold: float = 0.0
    """One that noise passes every few samples."""


@on_host()
def memory_of(case: NoiseCase) -> Memory | None:
    """None if the detector never forgets. No seed has a part, so all seeds use one method."""
    if not case.detector.bounded:
        return None
    while True:
        try:
            return _Copies(case.detector, case.silence(LONGEST_HORIZON)).memory()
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

    def memory(self) -> Memory | None:
        old = self._advance(self.first_state, 0, _AGE)
        if (period := _period_of(np.asarray(old.moves)[_NOTED // 4 : -1])) is None:
            return None
        # The copies agree only if their blocks line up.
        age = _AGE + -_AGE % period
        states = [self._advance(old.state, _AGE, age - _AGE).state, self.first_state]
        time, compared, found = 0, max(_COMPARED, period), None
        close_at = np.zeros(1)
        while time < (LONGEST_MEMORY if found is None else _LONGEST_HIDDEN):
            # Each stage doubles the time, and compares the peaks of its last few samples.
            end = 2 * (time or period * math.ceil(_FIRST_STAGE / 2 / period))
            last = end - compared
            states = [self._advance(state, age + time, last - time).state for state in states]
            ends = [self._advance(state, age + last, compared) for state in states]
            time, states = end, [each.state for each in ends]
            gaps = self._gaps(*ends)
            is_close = np.mean(np.abs(gaps) <= _CLOSE, 1) >= _NEARLY_ALL
            close_at = np.where(close_at > 0, close_at, time) * is_close
            same = np.mean(np.abs(gaps[0]) <= _SAME)
            if time < _SHORT_MEMORY or _creeps(gaps[0]):
                continue
            low = float(np.median(ends[0].peak))
            if close_at[0] and same >= _NEARLY_ALL:
                # A slow part of the state may seldom show in the statistic, and yet set it off.
                # One that never agrees, such as a running total, may be harmless.
                found = Memory(int(close_at.max()), False, period, low)
                if is_close.all():
                    break
            elif same >= _SOME and found is None:
                return Memory(2 * period * math.ceil(time / 32 / period), True, period, low)
        return found

    def _advance(self, state: Any, time: int, steps: int) -> Stepped:
        stepped = self.kernel(self.watch, state, np.int32(time), np.int32(steps))
        if np.isnan(np.asarray(stepped.peak)).any():
            raise FloatingPointError
        return stepped

    def _gaps(self, *copies: Stepped) -> np.ndarray:
        """A row for the statistic, and one for each number of the state that the noise moves."""

        def rows(copy: Stepped) -> np.ndarray:
            leaves = (np.asarray(x) for x in jax.tree.leaves(copy.state))
            own = (np.abs(x * 1.0).reshape(-1, _LANES) for x in leaves if x.shape[-1:] == (_LANES,))
            return np.nan_to_num(np.vstack([copy.peak, *own]).astype(float)).clip(-1e38, 1e38)

        old, fresh = map(rows, copies)
        if self.is_linear:
            is_odds = np.minimum(old, fresh).min(1) > 0
            old[is_odds], fresh[is_odds] = np.log(old[is_odds]), np.log(fresh[is_odds])
        return (old - fresh) / np.maximum(old.std(1, keepdims=True), 1e-100)


def _period_of(moves: np.ndarray) -> int | None:
    """The least shift after which the same shares of the runs rise and fall, within their error."""

    def agree(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        share = (earlier + later) / 2
        variance = 2 * share * (1 - share) / _LANES
        return np.all((later - earlier) ** 2 <= _PHASE_ERRORS**2 * variance, -1)

    if (is_steady := agree(moves[:-1], moves[1:])).all():
        return 1
    # The first sudden change must come again.
    first, longest = int(is_steady.argmin()), len(moves) // 3
    later = moves[first + 1 : first + longest + 2]
    recurs = agree(moves[first], later[:-1]) & agree(moves[first + 1], later[1:])
    periods = (int(period) for period in np.flatnonzero(recurs) + 1)
    return next((n for n in periods if agree(moves[:-n], moves[n:]).all()), None)


def _creeps(gaps: np.ndarray) -> bool:
    """Rounding leaves gaps of both signs. Tiny ones of one sign come from a slow drift."""
    return bool(max(np.mean(gaps > 0), np.mean(gaps < 0)) >= _NEARLY_ALL)


def _stepper(watch: tuple[Detector, Scenario]) -> Stepper:
    return Stepper(*watch, seed_stream(0).fork(jnp.arange(_LANES)))


def _start(watch: tuple[Detector, Scenario]) -> Any:
    return _stepper(watch).first_state


def _advance(watch: Any, state: Any, time: jax.Array, steps: jax.Array) -> Stepped:
    return _stepper(watch).advance(state, time, steps, _NOTED)
