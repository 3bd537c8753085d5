"""Busy sub-bands, against users at known times and frequencies."""

import json

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
import scipy
import sigmf
from air import USERS, on_air, received, white
from recordings import write_sigmf

from quicksense import engine, hardware
from quicksense.hardware.spectrum.seeds import Tiles


def bands(folder, samples, **options):
    np.save(folder / "a.npy", samples)
    return hardware.busy_bands(hardware.open_recording(folder / "a.npy"), **options)


def assert_users(found, users, samples=300, share=0.01, decibels=1.5):
    columns = found.start, found.stop, found.low, found.high, found.snr_db
    assert len(found.start) == len(users), np.transpose(columns)
    errors = np.abs(np.transpose(columns) - sorted(users))
    assert np.all(errors <= [samples, samples, share, share, decibels]), errors


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_users_behind_a_filter_beside_a_spur_and_a_strong_neighbour(seed, tmp_path):
    found = bands(tmp_path, 1e-20 * received(on_air(seed=seed)))
    assert_users(found, USERS, samples=1200)
    area = sum((stop - start) * (high - low) for start, stop, low, high, _ in USERS) / 2**20
    assert found.occupancy == pytest.approx(area, rel=0.1) and not found.notes


@hypothesis.settings(max_examples=5)
@hypothesis.given(
    st.integers(1000, 20_000), st.integers(2000, 10_000), st.floats(-0.45, 0.2), st.floats(8, 50)
)
def test_any_burst_is_one_rectangle(tmp_path_factory, start, length, low, snr_db):
    users = [(start, start + length, low, low + 0.2, snr_db)]
    found = bands(tmp_path_factory.getbasetemp(), on_air(users, 2**16))
    assert_users(found, users, share=0.015)


def test_a_carrier_that_crosses_a_burst_stays_apart_from_it(tmp_path):
    users = [(5000, 60_000, 0.1, 0.11, 25), (20_000, 30_000, -0.1, 0.3, 10)]
    assert_users(bands(tmp_path, on_air(users, 2**16)), users, decibels=3)


def fsk(count, snr_db, seed=0):
    """Its tones are at 0.08 and 0.12, and its SNR is over the whole band's noise."""
    tones = np.random.default_rng(seed).choice([0.08, 0.12], count // 50 + 1).repeat(50)[:count]
    return 10 ** (snr_db / 20) * np.exp(2j * np.pi * tones.cumsum())


@pytest.mark.parametrize(
    ("start", "stop", "snr_db"),
    [(20_000, 30_000, 0), (20_000, 30_000, 10), (20_000, 30_000, 20), (0, 2**17, 10)],
)
def test_an_fsk_user_is_one_row(start, stop, snr_db):
    samples = white(2**17)
    samples[start:stop] += fsk(stop - start, snr_db)
    found = hardware.busy_bands(samples)
    np.testing.assert_allclose([found.start, found.stop], [[start], [stop]], atol=300)
    assert 0 < found.low[0] < 0.08 and 0.12 < found.high[0] < 0.2 and not found.notes


@pytest.mark.parametrize(
    "other",
    [
        (20_000, 40_000, 0.22, 0.28, 8),  # weak, beside it and as long
        (25_000, 30_000, 0.22, 0.32, 25),  # as strong, beside it
        (40_500, 50_000, 0.1, 0.2, 25),  # its next packet
    ],
)
def test_a_user_next_to_another_keeps_its_row(other):
    users = [(20_000, 40_000, 0.1, 0.2, 25), other]
    found = hardware.busy_bands(on_air(users, 2**16))
    np.testing.assert_allclose(np.sort(found.low), [0.1, other[2]], atol=0.015)


@pytest.mark.parametrize("start", [10_000, 25_000])
def test_weak_users_on_both_sides_are_no_side_lobes(start):
    users = [(start, 40_000, low, low + 0.1, 6) for low in (-0.02, 0.22)]
    found = hardware.busy_bands(on_air([(10_000, 40_000, 0.1, 0.2, 25), *users], 2**16))
    np.testing.assert_allclose(np.sort(found.low), [-0.02, 0.1, 0.22], atol=0.015)


def test_a_steady_user_that_hides_the_noise_is_noted():
    users = [(0, 2**16, -0.42, -0.02, 20), (0, 2**16, 0.02, 0.42, 20), (0, 2**16, -0.5, 0.5, 10)]
    (note,) = hardware.busy_bands(on_air(users, 2**16)).notes
    assert "SNR is too low" in note


@pytest.mark.parametrize("receiver", [np.asarray, received])
def test_a_step_in_gain_has_two_readings(receiver):
    samples = receiver(white(2**17) * np.where(np.arange(2**17) < 110_000, 1, 0.5))
    assert "change of gain" in hardware.busy_bands(samples).notes[0]
    as_gain = hardware.busy_bands(samples, noise=[0, 100_000])
    assert not len(as_gain.start) and not as_gain.notes


def test_an_array_and_a_rate_do_for_a_recording():
    table = hardware.busy_bands(on_air([(5000, 9000, 0.1, 0.2, 15)], 2**15), rate=1e6).to_table()
    assert [*table["start_s"], *table["low_hz"]] == pytest.approx([0.005, 1e5], rel=0.1)
    with pytest.raises(engine.InputError, match="open_recording"):
        hardware.busy_bands("a.npy")


NOISES = {
    "white": lambda x: x,
    "filtered": received,
    "oversampled": lambda x: scipy.signal.fftconvolve(x, scipy.signal.firwin(513, 1 / 64), "valid"),
    "drifting": lambda x: x * 10 ** (np.linspace(0, 3, len(x)) / 20),
    "real": np.real,
}


@pytest.mark.slow
@pytest.mark.parametrize("noise", NOISES)
def test_false_alarms_keep_to_their_rate(noise, tmp_path):
    samples = NOISES[noise](white(2**21))
    assert 2 <= len(bands(tmp_path, samples, mtfa=1e4).start) < len(samples) / 1e4
    assert len(bands(tmp_path, samples).start) == 0


def test_impulses_are_counted_and_not_listed(tmp_path):
    users = [(20_000, 40_000, 0.1, 0.2, 10)]
    samples = on_air(users, 2**16)
    samples[1500::3000] += 100
    found = bands(tmp_path, samples)
    assert_users(found, users)
    assert found.impulses == 22 and "impulsive" in found.notes[0]


@pytest.mark.slow
def test_real_samples_have_half_a_band(tmp_path):
    users = [(20_000, 40_000, 0.1, 0.2, 20)]
    assert_users(bands(tmp_path, on_air(users, 2**16).real), [(*users[0][:4], 17)])


def test_given_noise_shows_a_user_who_is_nearly_always_on(tmp_path):
    users = [(3000, 2**17, -0.3, 0.3, 10)]
    assert_users(bands(tmp_path, on_air(users, 2**17), noise=[0, 3000]), users)


@pytest.mark.parametrize(("frames", "bins"), [(1, 4), (16, 1), (4, 16)])
def test_tiles_are_plain_sums(frames, bins):
    power = np.random.default_rng(0).random((37, 50))
    plain = [
        [power[t : t + frames, f : f + bins].sum() for f in range(0, 51 - bins, bins)]
        for t in range(0, 38 - frames, frames)
    ]
    np.testing.assert_allclose(Tiles(power).of(frames, bins), plain)


@pytest.mark.slow
def test_ctrl_c_keeps_what_was_found(tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    found = bands(tmp_path, on_air(USERS[:2]), progress=interrupt)
    assert found.interrupted and found.scanned == 2**19
    assert_users(found, [USERS[0], (150_000, 2**19, *USERS[1][2:])], samples=1200)


@pytest.mark.slow
def test_the_task_reports_seconds_and_hertz_for_each_tuning(run, tmp_path):
    users = [(10_000, 20_000, 0.1, 0.2, 15), (80_000, 90_000, -0.3, -0.2, 15)]
    samples = on_air(users, 2**17) * np.repeat([1, 30], 2**16)
    captures = [{"core:sample_start": n, "core:frequency": 868e6 + n * 100} for n in (0, 2**16)]
    write_sigmf(
        tmp_path / "a", samples.astype("<c8").tobytes(), "cf32_le", captures, sample_rate=1e6
    )
    job = run("task=occupancy capture.path=a.sigmf-meta")
    written = job.folder / "bands.sigmf-meta"
    sigmf.fromfile(written).validate()
    annotations = json.loads(written.read_text())["annotations"]
    for row, user, capture, annotation in zip(job.rows, users, captures, annotations, strict=True):
        assert [row["start_s"], row["stop_s"]] == pytest.approx(np.divide(user[:2], 1e6), abs=3e-4)
        edges = [annotation[f"core:freq_{side}_edge"] for side in ("lower", "upper")]
        assert edges == pytest.approx([row["low_hz"], row["high_hz"]], abs=1)
        assert edges == pytest.approx(
            capture["core:frequency"] + np.array(user[2:4]) * 1e6, abs=1e4
        )
    assert {"spectrogram.png", "bins.csv"} <= set(job.summary["files"])
