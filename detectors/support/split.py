"""Complex arrays as two real ones, since XLA does not vectorise complex numbers on a CPU."""

from typing import NamedTuple

import jax


class Split(NamedTuple):
    real: jax.Array
    imag: jax.Array

    @classmethod
    def of(cls, values: jax.Array) -> "Split":
        return cls(values.real, values.imag)

    def joined(self) -> jax.Array:
        return jax.lax.complex(*self)

    def plus(self, other: "Split", factor: jax.Array | float = 1.0) -> "Split":
        return Split(self.real + factor * other.real, self.imag + factor * other.imag)

    def times(self, other: "Split") -> "Split":
        (a, b), (c, d) = self, other
        return Split(a * c - b * d, a * d + b * c)

    def conj(self) -> "Split":
        return Split(self.real, -self.imag)
