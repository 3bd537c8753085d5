"""The wideband scan on crowded bands and filtered noise, and the noise floor under it."""

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
import scipy
from recordings import write_sigmf

from quicksense import engine, hardware
from quicksense.engine.compressive.floor import floor_under_signals
from quicksense.engine.compressive.spectra import noise_level, periodograms

FIVE = [1, 4, 7, 10, 13]


def band(occupied=(), snr_db=10, passband=None, count=2**19):
    """Unit noise with steady users in some of 16 channels, behind a filter if there is one."""
    channel = ((np.fft.fftfreq(count) + 0.5) * 16).astype(int)
    bins = np.random.default_rng(0).standard_normal(2 * count).view(complex)
    sizes = np.sqrt((1 + 10 ** (snr_db / 10) * np.isin(channel, occupied)) / 2)
    samples = np.fft.ifft(bins * sizes, norm="ortho")
    if passband is None:
        return samples
    return scipy.signal.lfilter(scipy.signal.firwin(101, passband), 1, samples)


def scanned(tmp_path, samples, **options):
    np.save(tmp_path / "a.npy", 3 + samples)
    recording = hardware.open_recording(tmp_path / "a.npy")
    return hardware.scan_recording(engine.Scanner.of(), recording, **options)


@pytest.mark.parametrize(("bins", "frames", "pfa"), [(1, 1, 0.01), (9, 1, 0.7), (9, 4, 0.002)])
def test_the_level_of_windowed_noise_has_its_rate(bins, frames, pfa):
    power = periodograms(band(), 64)
    cells = power[: len(power) // frames * frames, : 64 // bins * bins]
    means = cells.reshape(-1, frames, 64 // bins, bins).mean((1, 3))
    assert np.mean(means > noise_level(64, bins, pfa, frames)) == pytest.approx(pfa, rel=0.25)


@hypothesis.given(
    st.sets(st.integers(0, 15), max_size=11).filter(lambda x: not {7, 8} <= x),
    st.floats(3, 40),
    st.floats(-2, 2),
)
def test_the_floor_passes_under_steady_users(occupied, snr_db, colour_db):
    frequencies = np.fft.fftfreq(256)
    noise = 10 ** (colour_db * np.cos(2 * np.pi * (frequencies - 0.1)) / 10)
    is_used = np.isin(((frequencies + 0.5) * 16).astype(int), list(occupied))
    mean = noise * (1 + 10 ** (snr_db / 10) * is_used)
    found = floor_under_signals(np.random.default_rng(0).gamma(3, mean / 3, (400, 256)), 3).power
    assert np.median(found[~is_used] / noise[~is_used]) == pytest.approx(1, abs=0.05)
    assert np.all(found[is_used] < 0.9 * mean[is_used])


@pytest.mark.parametrize(
    ("channels", "tunings", "remedy"),
    [(1, 2, "2 centre frequencies.*task=occupancy"), (2, 2, "task=occupancy"), (2, 1, "Set chan")],
)
def test_a_scan_names_what_it_has_too_many_of(tmp_path, channels, tunings, remedy):
    captures = [{"core:sample_start": 500 * n, "core:frequency": 1e9 + n} for n in range(tunings)]
    data = band(count=2048).astype("<c8").tobytes()
    write_sigmf(tmp_path / "a", data, "cf32_le", captures, num_channels=channels)
    recording = hardware.open_recording(tmp_path / "a.sigmf-meta")
    with pytest.raises(engine.InputError, match=remedy):
        hardware.scan_recording(engine.Scanner.of(), recording)


def test_filtered_noise_has_no_snr():
    assert engine.estimate_snr(band(passband=0.8, count=2**16)).snr_db == -np.inf
    found = engine.estimate_snr(band([4, 12], passband=0.8, count=2**16))
    assert found.snr_db == pytest.approx(10 * np.log10(20 / 16 / 0.79), abs=0.5)


@pytest.mark.slow
def test_strong_users_do_not_fill_the_compressed_band():
    scan = engine.wideband_scan(engine.Scanner.of(), FIVE, 20)
    assert scan.occupied(0.01) == {"nyquist": FIVE, "compressed": FIVE}
    assert scan.compressed[FIVE].min() > 0.7 and np.delete(scan.compressed, FIVE).max() < 0.01
    assert np.delete(scan.nyquist, FIVE).mean() == pytest.approx(0.01, abs=0.003)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("occupied", "snr_db", "passband"), [(list(range(10)), 10, None), ([5], 50, None), ([], 0, 0.8)]
)
def test_a_recording_lists_its_users_and_no_others(tmp_path, occupied, snr_db, passband):
    scan = scanned(tmp_path, band(occupied, snr_db, passband))
    assert scan.occupied(0.01) == {"nyquist": occupied, "compressed": occupied} and not scan.notes
    assert np.delete(scan.nyquist, occupied).mean() < 0.014
    assert 10 ** (scan.snr_db / 10) == pytest.approx(len(occupied) * 10 ** (snr_db / 10) / 16, 0.2)


@pytest.mark.slow
def test_impulses_do_not_fill_the_band(tmp_path):
    samples = band([5])
    samples[::700] += 50
    assert scanned(tmp_path, samples).occupied(0.01)["nyquist"] == [5]


@pytest.mark.slow
def test_a_steady_rise_in_the_middle_has_two_readings(tmp_path):
    as_filter = scanned(tmp_path, band([7, 8]))
    assert as_filter.occupied(0.01)["nyquist"] == [] and "floor=white" in as_filter.notes[0]
    assert scanned(tmp_path, band([7, 8]), floor="white").occupied(0.01)["nyquist"] == [7, 8]
