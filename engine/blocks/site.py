"""The band that a user finds at one place, from a table of transmitters."""

import math
import os
from typing import Any

import numpy as np

from ...detectors.support import checks
from ..tables import read_columns
from .scenario import Band

_COLUMNS = {
    "latitude": ("lat",),
    "longitude": ("lon", "lng"),
    "frequency_mhz": (),
    "power_dbm": (),
    "admissible_dbm": (),
}
_EARTH_RADIUS_M = 6_371_009
_LIGHT_M_PER_US = 299.792458


def band_at(
    path: str | os.PathLike[str],
    latitude: float,
    longitude: float,
    frequency_mhz: float,
    noise_dbm: float,
    bandwidth_mhz: float = 8,
    loss_db: float = 0,
    **band: Any,
) -> Band:
    """A Rayleigh-faded `Band` whose mean SNR comes from free-space loss, plus `loss_db`.

    The CSV at `path` has the columns latitude, longitude, frequency_mhz and power_dbm, and may have
    admissible_dbm. Powers add over the transmitters within the band, and the least admissible power
    applies. Other keywords go to `Band`.
    """
    table = read_columns(path, _COLUMNS, list(_COLUMNS)[:4])
    for name, limit in (("latitude", 90), ("longitude", 360)):
        for value in table[name]:
            checks.number(f"Each {name} in {path}", value, -limit, limit, " (degrees)")
    here = np.radians(
        [
            checks.number("latitude", latitude, -90, 90),
            checks.number("longitude", longitude, -360, 360),
        ]
    )
    centre = checks.number("frequency_mhz", frequency_mhz, 1e-3, 1e6)
    reach = checks.number("bandwidth_mhz", bandwidth_mhz, 1e-6, 2 * centre) / 2
    is_in_band = np.abs(table["frequency_mhz"] - centre) < reach
    if not is_in_band.any():
        raise checks.InputError(
            f"No transmitter in {path} is within {reach:g} MHz of {centre:g} MHz. Its frequencies "
            f"are {np.unique(table['frequency_mhz'])[:20].tolist()}."
        )
    table = {name: column[is_in_band] for name, column in table.items()}
    north, east = np.radians(table["latitude"]), np.radians(table["longitude"])
    haversine = np.sin((north - here[0]) / 2) ** 2
    haversine += np.cos(north) * math.cos(here[0]) * np.sin((east - here[1]) / 2) ** 2
    distance = np.maximum(2 * _EARTH_RADIUS_M * np.arcsin(np.sqrt(haversine.clip(0, 1))), 1)
    gain = (_LIGHT_M_PER_US / (4 * math.pi * table["frequency_mhz"] * distance)) ** 2
    noise_dbm = checks.number("noise_dbm", noise_dbm, -300, 100)
    snr_db = 10 * np.log10(gain @ 10 ** (table["power_dbm"] / 10)) - noise_dbm
    snr_db = checks.snr_db(
        snr_db - checks.number("loss_db", loss_db, 0, 300), "The mean SNR, after loss_db,"
    )
    admissible = table["admissible_dbm"].min() - noise_dbm if "admissible_dbm" in table else None
    return Band(snr_db=snr_db, fading="rayleigh", admissible_db=admissible, **band)
