"""Detection from fewer measurements than there are samples."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from ..block.contract import Block, BlockDetector, Law, check_block_detector, evaluate_statistic
from ..block.energy import Energy
from ..support import checks
from ..support.shortcuts import behaves_like
from .solver import Measured, Solver, product


class Compressed(BlockDetector):
    """A block detector on fewer measurements than samples. Build it with `Compressed.of`.

    With x a block's unitary DFT, or the block itself if it is real::

        y = matrix x
        estimate = what solver recovers from y, or else matrix' y
        statistic = the statistic of then, on that estimate

    By default the rows are first made orthonormal, so that the estimate without a solver is the one
    of least norm. With neither a solver nor whitening, `then` sees y itself.

    Args:
        matrix: The real sensing matrix after whitening, with a row for each measurement.
        whitener: What whitened it, so that white noise in the block stays white, or None.
        solver: The sparse solver, or None.
        sensing: What that solver prepared from the matrix.
        then: The block detector that decides.

    References:
        Davenport, Boufounos, Wakin and Baraniuk, "Signal processing with compressive measurements",
        IEEE Journal of Selected Topics in Signal Processing 4, 2010. Detection after recovery
        follows "Wideband spectrum sensing: a Bayesian compressive sensing approach".

    Example:
        >>> import jax.numpy as jnp
        >>> from quicksense import detectors
        >>> rule = detectors.Compressed.of([[1, 1, 0, 0], [0, 0, 1, 1]])
        >>> energy, _ = rule.statistic(detectors.Block.of(jnp.array([4.0, 0, 0, 0])))
        >>> print(f"{energy:.1f}")
        8.0
    """

    matrix: Any
    whitener: Any
    """What the measurements are multiplied by, so that white noise in the block stays white."""
    solver: Solver | None
    sensing: Any
    then: BlockDetector

    needs_iq = True

    @classmethod
    def of(
        cls,
        matrix: Any,
        solver: Solver | None = None,
        then: BlockDetector | None = None,
        whiten: bool = True,
    ) -> Self:
        """`then`, by default the energy detector, judges what `solver` recovers.

        With no solver it judges the least-norm estimate, or without `whiten` the raw measurements.
        """
        matrix, then = np.asarray(matrix), then or Energy()
        check_block_detector(then)
        if matrix.ndim != 2 or matrix.dtype.kind not in "iuf" or not np.isfinite(matrix).all():
            raise checks.InputError("matrix must be real and finite, with one row per measurement.")
        matrix, whitener = matrix.astype(np.float64), None
        if whiten:
            try:
                whitener = scipy.linalg.inv(scipy.linalg.cholesky(matrix @ matrix.T, lower=True))
            except scipy.linalg.LinAlgError as error:
                raise checks.InputError(
                    f"The matrix's {len(matrix)} rows are not independent, so its measurements "
                    "cannot be whitened. Use fewer."
                ) from error
            matrix = whitener @ matrix
        if solver is not None:
            checks.instance("solver", solver, Solver, "detectors.fast_laplace()")
        sensing = solver and jax.device_get(solver.prepare(jnp.asarray(matrix, jnp.float32)))
        return cls(matrix, whitener, solver, sensing, then)

    @property
    def name(self) -> str:
        return f"{'recovered' if self.solver else 'compressed'}_{self.then.name}"

    @property
    def in_lockstep(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.solver is None or self.solver.in_lockstep

    def scratch(self, samples: int) -> int:
        return 0 if self.solver is None else self.solver.scratch(len(self.matrix), samples)

    def measure(self, spectrum: jax.Array, sensor_noise: jax.Array | None = None) -> jax.Array:
        count, length = self.matrix.shape
        if len(spectrum) != length:
            raise checks.InputError(
                f"The matrix has {length} columns, but a block has {len(spectrum)} samples."
            )
        y = product(spectrum, self.matrix.T)
        if sensor_noise is None:
            return y
        noise = sensor_noise[:count]
        return y + (noise if self.whitener is None else product(noise, self.whitener.T))

    def estimate(self, y: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The spectrum, and whether the solver hit a limit."""
        if self.solver is None:
            return product(y, self.matrix), jnp.bool_(False)
        noise = 1.0 if self.whitener is not None else (self.matrix**2).sum() / len(y)
        return self.solver.recover(self.sensing, Measured(y, noise, len(y)))

    def statistic(self, block: Block) -> tuple[jax.Array, jax.Array]:
        assert block.iq is not None
        in_time = jnp.iscomplexobj(block.iq)
        y = self.measure(
            jnp.fft.fft(block.iq, norm="ortho") if in_time else block.iq, block.sensor_noise
        )
        # The least-norm estimate has the energy of the whitened measurements.
        has_shortcut = not self.then.needs_iq and behaves_like(self, Compressed)
        if self.solver is None and (self.whitener is None or has_shortcut):
            return evaluate_statistic(self.then, Block.of(y))
        spectrum, is_capped = self.estimate(y)
        samples = (
            jnp.fft.ifft(spectrum, norm="ortho") if in_time and self.then.needs_iq else spectrum
        )
        return evaluate_statistic(self.then, Block.of(samples))[0], is_capped

    def tail(self, thresholds: np.ndarray, law: Law) -> np.ndarray | None:
        if (
            self.solver
            or self.whitener is None
            or not behaves_like(self.then, Energy)
            or not law.is_white_noise
        ):
            return None
        share = 0.5 if law.is_real else 1
        return scipy.special.gammaincc(share * len(self.matrix), share * np.maximum(thresholds, 0))
