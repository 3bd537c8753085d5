"""Windowed spectra, and the law of noise summed over their bins."""

import functools
import math

import numpy as np
import scipy

MAIN_LOBE = 3
"""Bins to each side of a tone that the window spreads it over."""
SIDE_LOBES = 10**-6.5
"""The most that any farther bin gets of the tone's peak."""
BINS_PER_LOOK = 2.4
"""The window correlates neighbouring bins, so this many average like one independent bin."""
_KAISER_BETA = 9


@functools.cache
def window(length: int) -> np.ndarray:
    """Scaled so that white noise of power 1 has power 1 in every bin of the unscaled DFT."""
    taper = scipy.special.i0(_KAISER_BETA * np.sqrt(1 - np.linspace(-1, 1, length + 1)[:-1] ** 2))
    return (taper / np.linalg.norm(taper)).astype(np.float32)


def without_dc(spectra: np.ndarray) -> np.ndarray:
    """Remove each frame's own mean, in place. White noise keeps its power in every bin."""
    taper = window(spectra.shape[-1]).astype(float)
    near = np.array([k for k in range(-MAIN_LOBE, MAIN_LOBE + 1) if k])
    shares, correlations = (np.real(np.fft.fft(x))[near] / x.sum() for x in (taper, taper**2))
    left = spectra[..., near] - spectra[..., :1] * shares
    spectra[..., near] = left / np.sqrt(1 + shares**2 - 2 * shares * correlations)
    spectra[..., 0] = spectra[..., 1]
    return spectra


def periodograms(samples: np.ndarray, length: int, removes_dc: bool = False) -> np.ndarray:
    """Power of shape (..., frames, bins), in the DFT's order. Frames overlap by half."""
    frames = np.lib.stride_tricks.sliding_window_view(samples, length, -1)[..., :: length // 2, :]
    spectra = np.asarray(scipy.fft.fft(frames * window(length), overwrite_x=True))
    power = np.abs(without_dc(spectra) if removes_dc else spectra)
    return np.square(power, out=power)


@functools.lru_cache(maxsize=1024)
def noise_level(length: int, bins: int, pfa: float, frames: int = 1) -> float:
    """The mean power over adjacent bins and frames that white noise of power 1 exceeds with `pfa`.

    That mean is a weighted sum of exponentials, whose tail follows from Lugannani and Rice's
    saddlepoint formula. Under this window, frames that overlap by half are nearly independent.
    """
    correlations = np.abs(np.fft.fft(window(length).astype(float) ** 2))[:bins]
    weights = scipy.linalg.eigvalsh(scipy.linalg.toeplitz(correlations)).clip(0) / (bins * frames)

    def level(tilt: float) -> float:
        return frames * float(np.sum(weights / (1 - tilt * weights)))

    def excess(tilt: float) -> float:
        cumulant = -frames * np.log1p(-tilt * weights).sum()
        root = math.copysign(math.sqrt(2 * (tilt * level(tilt) - cumulant)), tilt)
        score = tilt * math.sqrt(frames * np.sum((weights / (1 - tilt * weights)) ** 2))
        return root + math.log(score / root) / root + scipy.special.ndtri(pfa)

    # The formula is 0/0 at the mean, so the two sides of it are searched apart.
    near, far = 1e-4 / weights.max(), (1 - 1e-9) / weights.max()
    if excess(near) < 0:
        return level(float(scipy.optimize.brentq(excess, near, far)))  # pyright: ignore[reportArgumentType]
    if excess(-near) < 0:
        return 1.0
    return level(float(scipy.optimize.brentq(excess, -1e12 * far, -near)))  # pyright: ignore[reportArgumentType]
