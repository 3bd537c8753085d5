"""A relay network whose fusion centre has estimates of the channels."""

import math

import jax
import jax.numpy as jnp

from ...detectors.block.contract import Observed
from ...detectors.cooperative.relay import Pilots
from ...detectors.likelihood import linear_snr
from ...detectors.support import checks
from ...detectors.support.small_matrices import times
from ..models.source import keyword
from ..montecarlo.streams import Stream
from .scenario import BlockScenario


class RelayNetwork(BlockScenario):
    """Relays amplify and forward `pilots` pilots to a centre with several antennas.

    Every channel has power 1 and is drawn anew for each pilot. It is its estimate plus an error of
    variance `f_error` (user to relay) or `g_error` (relay to centre). The relays and the centre
    have equal noise, and `snr_db` is the signal's power over the noise's at the centre.
    """

    snr_db: float = keyword(-5.0)
    # A leaf, so that both hypotheses share their compiled code.
    is_occupied: bool = keyword(True, repr=False, metadata={"static": False})
    relays: int = keyword(4)
    antennas: int = keyword(4)
    pilots: int = keyword(4)
    f_error: float = keyword(0.2)
    g_error: float = keyword(0.2)

    def __post_init__(self) -> None:
        self.check("snr_db", lambda x: checks.number("snr_db", x, -40, 30, " (dB)"))
        for name, most in (("relays", 16), ("antennas", 16), ("pilots", 256)):
            self.check(name, lambda n, name=name, most=most: checks.whole_number(name, n, 1, most))
        for name in ("f_error", "g_error"):
            self.check(name, lambda x, name=name: checks.number(name, x, 0, 1, " (a variance)"))

    @property
    def observed(self) -> Observed:
        return "pilots"

    @property
    def size(self) -> int:
        return self.relays * self.antennas * self.pilots

    def draws_iq(self, needs_iq: bool) -> bool:
        return False

    def draw(self, stream: Stream, stratum: jax.Array, needs_iq: bool) -> Pilots:
        def normal(part: int, variance: jax.Array | float, *shape: int) -> jax.Array:
            index = jnp.arange(math.prod(shape) * self.pilots).reshape(*shape, self.pilots)
            return jnp.sqrt(variance) * stream.complex_normal(index + part * self.size)

        noise = self.relays / (self.relays + 1) / linear_snr(self.snr_db)
        g_estimate = normal(0, 1 - self.g_error, self.antennas, self.relays)
        g = g_estimate + normal(1, self.g_error, self.antennas, self.relays)
        f_estimate = normal(2, 1 - self.f_error, self.relays)
        f = f_estimate + normal(3, self.f_error, self.relays)
        sent = normal(4, noise, self.relays) + f * self.is_occupied
        y = times(g, sent) + normal(5, noise, self.antennas)
        errors = jnp.asarray(self.g_error), jnp.asarray(self.f_error)
        return Pilots(y, g_estimate, f_estimate, g, f, noise, noise, *errors)
