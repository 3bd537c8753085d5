"""Float64 totals over replicates, and the estimates and errors that follow from them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

# A control whose mean is further from 0 than this, in squared standard errors, has not yet met the
# rare events that balance it, and regressing on it would extrapolate.
_LARGEST_CONTROL_DISTANCE = 25.0
# Batches compute their scatter in float32, so smaller parts of it are rounding.
_SCATTER_RESOLUTION = 1e-5
_RELATIVE_ROUNDING = 3e-7
# An event seen in none of n trials has a rate under 3/n with 95% confidence, and 3 = 1.96 * 1.53.
_UNSEEN_EVENTS = 1.53

Weights = Mapping[str, Any]
"""For some of the fields, a number or one for each point."""


def unseen_error(count: Any) -> Any:
    """The standard error of the rate of an event that none of `count` trials showed."""
    return _UNSEEN_EVENTS / count


def student_widening(freedom: int) -> float:
    """The factor on a standard error with which 1.96 of them cover 95% in a small sample too."""
    return float(scipy.special.stdtrit(freedom, 0.975) / scipy.special.ndtri(0.975))


@dataclasses.dataclass(frozen=True)
class Estimate:
    """The means of named fields at some points, and their covariance at each."""

    fields: tuple[str, ...]
    mean: np.ndarray
    """Of shape (points, fields)."""
    covariance: np.ndarray

    @classmethod
    def exact(cls, fields: tuple[str, ...], mean: np.ndarray, errors: np.ndarray) -> "Estimate":
        """Errors that are not random may all lean the same way."""
        return cls(fields, mean, errors[:, :, None] * errors[:, None, :])

    @classmethod
    def concatenated(cls, parts: Sequence["Estimate"]) -> "Estimate":
        mean = np.concatenate([part.mean for part in parts])
        return cls(parts[0].fields, mean, np.concatenate([part.covariance for part in parts]))

    def __getitem__(self, field: str) -> np.ndarray:
        return self.mean[:, self.fields.index(field)]

    def total(self, weights: Weights) -> np.ndarray:
        return (self.mean * self._table(weights)).sum(1)

    def error(self, of: str | Weights) -> np.ndarray:
        """The standard error of a field, or of a weighted sum of them."""
        weights = self._table({of: 1} if isinstance(of, str) else of)
        return np.sqrt(np.maximum(np.einsum("pf,pfg,pg->p", weights, self.covariance, weights), 0))

    def ratio(self, field: str, over: str) -> tuple[np.ndarray, np.ndarray]:
        """One field's mean over another's, and its error. Both are NaN where that is 0."""
        below = np.where(self[over] > 0, self[over], np.nan)
        ratio = self[field] / below
        return ratio, self.error({field: 1, over: -ratio}) / below

    def columns(self, *fields: str) -> dict[str, Any]:
        """Each field `x` and its error `x_se`, as a result holds them."""
        return {x: self[x] for x in fields} | {f"{x}_se": self.error(x) for x in fields}

    def at(self, points: Any) -> "Estimate":
        return Estimate(self.fields, self.mean[points], self.covariance[points])

    def of_fields(self, names: Mapping[str, str]) -> "Estimate":
        """The fields that are the keys of `names`, under its values."""
        places = [self.fields.index(name) for name in names]
        covariance = self.covariance[:, places][:, :, places]
        return Estimate(tuple(names.values()), self.mean[:, places], covariance)

    def widened(self, errors: Weights) -> "Estimate":
        """Add independent errors."""
        variances = self._table(errors)[:, :, None] ** 2 * np.eye(len(self.fields))
        return dataclasses.replace(self, covariance=self.covariance + variances)

    def with_unseen(self, sizes: Weights, count: float) -> "Estimate":
        """Allow for an event that `count` trials may have missed, and that adds `sizes`."""
        return self.widened({field: size * unseen_error(count) for field, size in sizes.items()})

    def overwritten(self, by: "Estimate", where: np.ndarray) -> "Estimate":
        """Take the fields of an independent estimate from it, at some points."""
        places = np.array([self.fields.index(field) for field in by.fields])
        mean, covariance = self.mean.copy(), self.covariance.copy()
        is_taken = where[:, None] & np.isin(self.fields, by.fields)
        covariance[is_taken[:, :, None] | is_taken[:, None]] = 0
        mean[np.ix_(where, places)] = by.mean[where]
        covariance[np.ix_(where, places, places)] = by.covariance[where]
        return Estimate(self.fields, mean, covariance)

    def _table(self, weights: Weights) -> np.ndarray:
        table = np.zeros(self.mean.shape)
        for field, weight in weights.items():
            table[:, self.fields.index(field)] = weight
        return table


class Moments(NamedTuple):
    """The count, mean and summed squared deviations of independent replicates.

    Each replicate covers every stratum, so the spread between them gives a standard error that
    allows for the stratification.
    """

    replicates: int
    mean: np.ndarray
    scatter: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Moments":
        """From each replicate's means, of shape (outputs, points, replicates)."""
        mean = values.mean(-1)
        deviations = values - mean[..., None]
        return cls(values.shape[-1], mean.T, np.einsum("fpr,gpr->pfg", deviations, deviations))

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

    def estimate(self, names: tuple[str, ...]) -> Estimate:
        """Estimate the first outputs, regressed on the others: controls whose true mean is 0."""
        fields, controls = len(names), self.mean.shape[1] - len(names)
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
        widening = student_widening(freedom) ** 2
        covariance = scatter * (spread * widening / freedom)[:, None, None]
        rounding = (_RELATIVE_ROUNDING * mean[:, :, None]) ** 2 * np.eye(fields)
        return Estimate(names, mean, covariance + rounding)


def _inverse(scatter: np.ndarray) -> np.ndarray:
    """Invert each matrix. A little ridge tames directions that are constant or repeat another."""
    size = np.sqrt(np.einsum("pcc->pc", scatter))
    unit = np.divide(1, size, out=np.zeros_like(size), where=size > 0)
    units = unit[:, :, None] * unit[:, None, :]
    ridge = 10 * _SCATTER_RESOLUTION * np.eye(size.shape[1])
    return np.linalg.inv(scatter * units + ridge) * units
