"""The types in which radios store I and Q, and which of them some bytes look like."""

import numpy as np

from ...detectors.support.checks import choice

_SIZED = {"f64": "f8", "f32": "f4", "i32": "i4", "i16": "i2", "u16": "u2", "u32": "u4"}
_VALUES = {
    f"{name}_{order}": np.dtype(sign + code)
    for order, sign in (("le", "<"), ("be", ">"))
    for name, code in _SIZED.items()
} | {"i8": np.dtype("i1"), "u8": np.dtype("u1")}
TYPES = {kind + name: dtype for kind in "cr" for name, dtype in _VALUES.items()}
"""SigMF's names for complex and real samples, and the type of one value."""

_ALIASES = {
    **{kind + name: f"{kind}{name}_le" for kind in "cr" for name in _SIZED},
    **{name + order: name for name in ("ci8", "cu8", "ri8", "ru8") for order in ("_le", "_be")},
    **dict.fromkeys(("fc64", "complex128", "double"), "cf64_le"),
    **dict.fromkeys(("fc32", "complex64", "float", "cfile", "complex"), "cf32_le"),
    **dict.fromkeys(("sc16", "cs16", "int16", "short", "complex32s"), "ci16_le"),
    **dict.fromkeys(("sc8", "cs8", "int8", "complex16s"), "ci8"),
    **dict.fromkeys(("uint8", "complex16u"), "cu8"),
    "complex32u": "cu16_le",
}
_BLOCK_BYTES, _BLOCKS = 2048, 64
_LEVELS_OF_A_BYTE = 256
_CLEAR_MARGIN = 0.6
_CLEAR_SHARE = 0.8
_ALIKE_OCTAVES, _USUAL_OCTAVES = 4, 40
_GAUSSIAN_WIDTH = np.sqrt(2 * np.pi * np.e)


def known_type(name: str) -> str | None:
    """SigMF's name for a type as UHD, NumPy or a file's suffix calls it."""
    name = name.strip().lower()
    return name if name in TYPES else _ALIASES.get(name)


def check_type(name: object) -> str:
    return known_type(str(name)) or choice("format", name, TYPES)


def is_real(name: str) -> bool:
    return name.startswith("r")


def type_name(dtype: np.dtype, real: bool) -> str:
    """In SigMF's manner, also for a type that it lacks."""
    order = "" if dtype.itemsize == 1 else "_be" if dtype.str.startswith(">") else "_le"
    return f"{'r' if real else 'c'}{dtype.kind}{8 * dtype.itemsize}{order}"


def likelier_type(data: np.ndarray, declared: str | None) -> str | None:
    """The type in which these bytes look most like radio samples, if it clearly beats `declared`.

    Read rightly, samples are locally Gaussian and so take few bits. Read wrongly, low bytes pose
    as high ones and they take many. Bytes do not tell real samples from complex ones.
    """
    size = min(_BLOCK_BYTES, len(data) // 16 * 16)
    if size < _BLOCK_BYTES // 4:
        return None
    starts = np.unique(np.linspace(0, len(data) - size, _BLOCKS).astype(int) // 16 * 16)
    blocks = np.stack([data[start : start + size] for start in starts])
    # Silence reads the same in any type.
    blocks = blocks[(blocks != blocks[:, :1]).any(1)]
    if not len(blocks):
        return None
    kind = (declared or "c")[0]
    bits = {
        name: (_misfit if dtype.kind == "f" else _bits)(blocks.view(dtype), name == declared)
        for name, dtype in TYPES.items()
        if name.startswith(kind)
    }
    best = min(bits, key=lambda name: np.median(bits[name]))
    if declared is not None and np.mean(bits[declared] < 0) > 1 - _CLEAR_SHARE:
        return None
    is_clear = (
        declared is None or np.mean(bits[best] + _CLEAR_MARGIN < bits[declared]) > _CLEAR_SHARE
    )
    return best if is_clear else None


def _bits(blocks: np.ndarray, is_declared: bool) -> np.ndarray:
    """The bits per byte that each block of integers would take if it were coded as Gaussian.

    A type that nobody declared must also give I and Q that differ, yet are of like size.
    """
    values = blocks.astype(np.int64)
    pairs = values.reshape(len(blocks), -1, 2)
    power = pairs.var(1)
    step = _step(values)
    bits = np.log2(1 + _GAUSSIAN_WIDTH * np.sqrt(power.mean(1)) / step) / blocks.itemsize
    is_like_radio = (power.max(1) < 4 * power.min(1)) & np.diff(pairs).any((1, 2))
    return np.where(is_declared | is_like_radio, np.minimum(bits, 8), np.inf)


def _step(values: np.ndarray) -> int:
    """Converters often leave the low bits empty, and programs stretch 8 bits to any full scale."""
    levels = np.unique(values)
    if 1 < len(levels) <= min(_LEVELS_OF_A_BYTE, values.size / 2):
        return int(np.diff(levels).min())
    return max(int(np.gcd.reduce(np.diff(levels))), 1)


def _misfit(blocks: np.ndarray, is_declared: bool) -> np.ndarray:
    """-1 for each block of floats that are of like size, as other bytes seldom are, or else inf.

    A type that nobody declared must also give both signs, and sizes that a radio might.
    """
    with np.errstate(all="ignore"):
        values = blocks.astype(np.float64)
        is_used = values != 0
        sizes, count = np.log2(np.abs(values), where=is_used, out=0 * values), is_used.sum(1)
        typical = sizes.sum(1) / count
        scatter = (np.abs(sizes - typical[:, None]) * is_used).sum(1) / count
    is_normal = typical > np.log2(np.finfo(blocks.dtype).tiny) + _ALIKE_OCTAVES
    fits = (scatter < _ALIKE_OCTAVES) & is_normal & is_used[:, ::2].any(1)
    if not is_declared:
        fits &= (np.abs(typical) < _USUAL_OCTAVES) & (values < 0).any(1) & (values > 0).any(1)
    return np.where(fits, -1, np.inf)
