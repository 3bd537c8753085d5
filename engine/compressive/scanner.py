"""A channel plan, and the power in its channels from all samples and from compressed ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from ...detectors.compressive.detection import Compressed
from ...detectors.compressive.omp import Omp
from ...detectors.compressive.solver import Solver, product
from ...detectors.support import checks
from ...detectors.support.pytree import Pytree
from ...detectors.support.small_matrices import power
from .matrices import Gaussian, Matrix, sensing_matrix
from .spectra import MAIN_LOBE, noise_level, window

_MOST_CHANNELS = 512


class Powers(NamedTuple):
    nyquist: jax.Array
    """Each channel's mean power, from all samples."""
    compressed: jax.Array
    """The same as recovered, less what other users may have leaked into it."""
    unexplained: jax.Array
    """The users' power per measurement that the recovery leaves over, and that causes the leak."""
    is_capped: jax.Array


class Scanner(Pytree):
    """A channel plan and a compressive receiver. Build it with `Scanner.of`."""

    edges: np.ndarray
    """Each channel's lowest and highest frequency, from the centre and as a share of the rate."""
    members: np.ndarray
    """Of shape (bins, channels): 1 where a bin of the DFT lies in a channel."""
    judged: np.ndarray
    """The same without the bins at a channel's edges, into which the window spreads a neighbour."""
    receiver: Compressed
    leakage: np.ndarray
    """The power that the solver may wrongly put into each channel, per unit that it leaves
    unexplained. It is 0 until `wideband.calibrated` has measured it."""

    @classmethod
    def of(
        cls,
        channels: Any = 16,
        ratio: float = 0.5,
        length: int = 512,
        matrix: Matrix | None = None,
        solver: Solver | None = None,
    ) -> Self:
        """`channels` is a count of equal ones, or a list of [low, high] between -0.5 and 0.5.

        Each block of `length` samples gives `ratio` as many measurements. The default solver
        is OMP, and the default matrix Gaussian.
        """
        length = checks.whole_number("length", length, 64, 2**13)
        if isinstance(channels, Sequence | np.ndarray):
            pairs = [checks.number_list("Each of channels", x, -0.5, 0.5, 2) for x in channels]
            if not 0 < len(pairs) <= _MOST_CHANNELS or any(len(pair) != 2 for pair in pairs):
                raise checks.InputError(
                    f"channels must be a count, or up to {_MOST_CHANNELS} of [low, high]."
                )
            edges = np.array(pairs)
        else:
            ends = np.linspace(
                -0.5, 0.5, checks.whole_number("channels", channels, 1, _MOST_CHANNELS) + 1
            )
            edges = np.column_stack([ends[:-1], ends[1:]])
        frequencies = np.fft.fftfreq(length)[:, None] + 1e-9
        members = (edges[:, 0] <= frequencies) & (frequencies < edges[:, 1])
        if not members.any(0).all():
            raise checks.InputError(
                f"Channel {members.any(0).argmin()} holds none of the {length} frequency bins. "
                "Widen it, or raise length."
            )
        count = max(round(checks.number("ratio", ratio, 0, 1) * length), 1)
        measuring = sensing_matrix(matrix or Gaussian(), count, length)
        receiver = Compressed.of(measuring, solver or Omp())
        guard = np.minimum(MAIN_LOBE - 1e-3, (members.sum(0) - 1) / 4) / length
        judged = (edges[:, 0] + guard <= frequencies) & (frequencies < edges[:, 1] - guard)
        masks = members.astype(np.float32), judged.astype(np.float32)
        return cls(edges, *masks, receiver, np.zeros(len(edges), np.float32))

    def spectrum(self, samples: jax.Array) -> jax.Array:
        """The windowed DFT of one block, in which white noise keeps its power."""
        return jnp.fft.fft(samples * window(len(self.members)))

    def powers(self, spectrum: jax.Array) -> Powers:
        """Judge one block's `spectrum`, whose noise has power 1."""
        y = self.receiver.measure(spectrum)
        recovered, is_capped = self.receiver.estimate(y)
        whole, partial = (
            product(power(x), self.judged) / self.judged.sum(0) for x in (spectrum, recovered)
        )
        # Some solvers explain any y with enough bins, so only the largest count as explaining it.
        least = jax.lax.top_k(power(recovered), -(-len(y) // 4))[0].min()
        explained = self.receiver.measure(jnp.where(power(recovered) >= least, recovered, 0))
        signal_share = jnp.maximum(1 - 1 / power(y).mean(), 0)
        unexplained = power(y - explained).mean() * signal_share
        return Powers(whole, partial - self.leakage * unexplained, unexplained, is_capped)

    def nyquist_levels(self, pfa: float) -> np.ndarray:
        counts = self.judged.sum(0).astype(int).tolist()
        return np.array([noise_level(len(self.judged), bins, pfa) for bins in counts])
