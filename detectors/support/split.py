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

    def scaled(self, factor: jax.Array | float) -> "Split":
        return Split(factor * self.real, factor * self.imag)

    def times(self, other: "Split") -> "Split":
        (a, b), (c, d) = self, other
        return Split(a * c - b * d, a * d + b * c)

    def conj(self) -> "Split":
        return Split(self.real, -self.imag)

    def expanded(self, axis: int) -> "Split":
        return Split(*(jax.numpy.expand_dims(part, axis) for part in self))

    def inner(self, other: "Split") -> "Split":
        """The sum over the first axis of this one's conjugate times the other."""
        return Split(*(part.sum(0) for part in self.conj().times(other)))

    def over(self, divisor: jax.Array) -> "Split":
        """XLA stores a quotient, where it would compute a product again for every use."""
        return Split(self.real / divisor, self.imag / divisor)
