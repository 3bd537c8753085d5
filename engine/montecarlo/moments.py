"""Float64 totals over replicates, and the estimates and errors that follow from them."""

from typing import NamedTuple

import numpy as np

# A control whose mean is further from 0 than this, in squared standard errors, has not yet met the
# rare events that balance it, and regressing on it would extrapolate.
_LARGEST_CONTROL_DISTANCE = 25.0
# Batches compute their scatter in float32, so smaller parts of it are rounding.
_SCATTER_RESOLUTION = 1e-5
_RELATIVE_ROUNDING = 3e-7
# An event seen in none of n trials has a rate under 3/n with 95% confidence, and 3 = 1.96 * 1.53.
UNSEEN_EVENTS = 1.53


class Estimate(NamedTuple):
    """Means of shape (points, fields), and their covariance, (points, fields, fields)."""

    mean: np.ndarray
    covariance: np.ndarray

    def error(self, weights: np.ndarray) -> np.ndarray:
        """The standard error of a weighted sum of the fields. Weights may differ by point."""
        weights = np.broadcast_to(weights, self.mean.shape)
        return np.sqrt(np.maximum(np.einsum("pf,pfg,pg->p", weights, self.covariance, weights), 0))

    def widened(self, errors: np.ndarray) -> "Estimate":
        """Add independent errors, such as those of events too rare to have been seen."""
        variances = np.broadcast_to(errors, self.mean.shape)[:, :, None] ** 2
        return Estimate(self.mean, self.covariance + variances * np.eye(self.mean.shape[1]))


class Moments(NamedTuple):
    """The count, mean and summed squared deviations of independent replicates.

    Each replicate covers every stratum, so the spread between them gives a standard error that
    allows for the stratification.
    """

    replicates: int
    mean: np.ndarray
    scatter: np.ndarray

    def merge(self, other: "Moments | None") -> "Moments":
        """Pool two disjoint sets of replicates."""
        if other is None or other.replicates == 0:
            return self
        if self.replicates == 0:
            return other
        count, gap = self.replicates + other.replicates, other.mean - self.mean
        between = gap[:, :, None] * gap[:, None, :] * (self.replicates * other.replicates / count)
        mean = self.mean + gap * (other.replicates / count)
        return Moments(count, mean, self.scatter + other.scatter + between)

    def estimate(self, controls: int) -> Estimate:
        """Estimate the fields, regressed on the last `controls` ones, whose true mean is 0."""
        fields = self.mean.shape[1] - controls
        mean, scatter = self.mean[:, :fields], self.scatter[:, :fields, :fields]
        spread, freedom = np.full(len(mean), 1 / self.replicates), self.replicates - 1
        if controls and self.replicates > 2 * controls + 2:
            offset, cross = self.mean[:, fields:], self.scatter[:, fields:, :fields]
            inverse = _inverse(self.scatter[:, fields:, fields:])
            leverage = np.einsum("pc,pcd,pd->p", offset, inverse, offset)
            trusted = (
                leverage * self.replicates * (self.replicates - 1) <= _LARGEST_CONTROL_DISTANCE
            )
            slopes = (inverse @ cross) * trusted[:, None, None]
            mean = mean - np.einsum("pc,pcf->pf", offset, slopes)
            scatter = scatter - (1 - _SCATTER_RESOLUTION) * (cross.transpose(0, 2, 1) @ slopes)
            spread, freedom = spread + leverage * trusted, freedom - controls
        # Student's t over the normal at 97.5%, so 1.96 errors cover 95% with few replicates too.
        widening = (1 + 1.21 / freedom + 1.44 / freedom**2) ** 2
        covariance = scatter * (spread * widening / freedom)[:, None, None]
        rounding = (_RELATIVE_ROUNDING * mean[:, :, None]) ** 2 * np.eye(fields)
        return Estimate(mean, covariance + rounding)


def _inverse(scatter: np.ndarray) -> np.ndarray:
    """Invert each matrix. A little ridge tames directions that are constant or repeat another."""
    size = np.sqrt(np.einsum("pcc->pc", scatter))
    unit = np.divide(1, size, out=np.zeros_like(size), where=size > 0)
    units = unit[:, :, None] * unit[:, None, :]
    ridge = 10 * _SCATTER_RESOLUTION * np.eye(size.shape[1])
    return np.linalg.inv(scatter * units + ridge) * units
