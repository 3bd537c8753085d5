import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings, strategies
from troubles import LENGTH, SPANS, filtered, fsk, gain, in_bytes, noise_of, white, with_bursts

from quicksense import detectors, engine, hardware
from quicksense.hardware.recording import Stretch, in_memory
from quicksense.hardware.scanning.search import cells, impulses, ratios, search

TIME = np.arange(LENGTH)


def spans_of(found):
    return np.column_stack([found.start, found.stop])


def assert_found(samples, spans, slack, **options):
    found = hardware.busy_intervals(samples, **options)
    assert len(found.start) == len(spans), spans_of(found)[:10]
    np.testing.assert_allclose(spans_of(found), np.reshape(spans, (-1, 2)), atol=slack)
    return found


def after_bursts(shape):
    return sum(np.where(stop <= TIME, shape(np.maximum(TIME - stop, 0)), 0) for _, stop in SPANS)


def gain_control(rng):
    cut = after_bursts(lambda since: np.exp(-since / 6000))
    for start, stop in SPANS:
        cut[start:stop] = 1
    return with_bursts(rng, 30) * gain(-14 * cut)


def impulsive(rng):
    return white(rng) + 12 * white(rng) * (rng.random(LENGTH) < 0.003)


TROUBLES = {
    "none": (with_bursts, 10),
    "weak": (lambda rng: with_bursts(rng, -3, white), 400),
    "narrow": (lambda rng: with_bursts(rng, -12, lambda r, n: fsk(r, n, 0.2, 200)), 800),
    "narrow and fading": (lambda rng: with_bursts(rng, 20, lambda r, n: filtered(r, n, 0.01)), 80),
    "at 0 Hz": (lambda rng: with_bursts(rng, 10, lambda _, n: np.ones(n)), 10),
    "drift": (lambda rng: with_bursts(rng, 0, white) * gain(-5 * TIME / LENGTH), 200),
    "hum": (lambda rng: with_bursts(rng) * gain(0.5 * np.sin(TIME / 3000)), 10),
    "gain control": (gain_control, 10),
    "start-up": (lambda rng: with_bursts(rng) * np.where(TIME < 1500, 0.05, 1), 10),
    "moving DC": (lambda rng: with_bursts(rng) + 40j * np.exp(-TIME / 1e5), 10),
    "DC tails": (lambda rng: with_bursts(rng, 35) + after_bursts(lambda n: 4 * 0.9999**n), 10),
    "spur": (lambda rng: with_bursts(rng, 18) + 3 * np.exp(-1.1j * TIME), 10),
    "oversampled": (lambda rng: with_bursts(rng, 25, noise=filtered(rng, LENGTH, 1 / 64)), 40),
    "under one step": (lambda rng: in_bytes(0.3 * with_bursts(rng, 35)), 10),
    "between steps": (lambda rng: in_bytes(0.3 * with_bursts(rng, 35) + TIME / LENGTH), 10),
    "clipped": (lambda rng: in_bytes(20 * with_bursts(rng, 30)), 10),
    "impulses": (lambda rng: with_bursts(rng, 0, white, impulsive(rng)), 200),
    "glitch": (lambda rng: np.where(TIME == 999, 1e30, with_bursts(rng)).astype("c8"), 10),
    "losses": (lambda rng: (with_bursts(rng) + 2) * (TIME // 9000 != 2), 10),
    "no noise": (lambda rng: with_bursts(rng, noise=np.zeros(LENGTH)), 0),
    "tiny units": (lambda rng: with_bursts(rng) * 1e-30, 10),
}


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
@pytest.mark.parametrize("trouble", TROUBLES)
def test_bursts_are_found_with_no_settings(trouble, seed):
    make, slack = TROUBLES[trouble]
    assert_found(make(np.random.default_rng(seed)), SPANS, slack)


@pytest.mark.parametrize(
    ("length", "gap", "snr_db", "slack"),
    [(700, 32, 40, 3), (1000, 1000, 3, 120), (50, 4000, 20, 6)],
)
def test_dense_and_short_bursts_stay_apart(length, gap, snr_db, slack):
    rng = np.random.default_rng(0)
    spans = [(start, start + length) for start in range(900, 60_000, length + gap)]
    samples = with_bursts(rng, snr_db, white, white(rng, spans[-1][1] + 900), spans)
    assert assert_found(samples, spans, slack).notes == []


def carrier(_, count):
    return np.exp(0.3j * np.arange(count))


def narrow(rng, count):
    return filtered(rng, count, 0.05, 0.2)


@pytest.mark.parametrize("steady", [carrier, narrow])
@pytest.mark.parametrize("noise", [None, [0, 40_000]])
def test_weak_wide_bursts_are_found_and_measured_beside_a_steady_signal(steady, noise):
    rng = np.random.default_rng(0)
    samples = with_bursts(rng, 0, white) + 3 * steady(rng, LENGTH)
    assert np.all(assert_found(samples, SPANS, 400, noise=noise).bandwidth > 0.9)


@pytest.mark.parametrize(
    ("signal", "length", "gap", "snr_db"),
    [(carrier, 500, 500, 6), (carrier, 1000, 1000, 3), (narrow, 2000, 500, 6)],
)
def test_clear_gaps_part_narrow_bursts(signal, length, gap, snr_db):
    rng = np.random.default_rng(0)
    spans = [(start, start + length) for start in range(20_000, 70_000, length + gap)]
    assert_found(with_bursts(rng, snr_db, signal, white(rng, 90_000), spans), spans, 150)


@pytest.mark.parametrize("signal", [fsk, white])
def test_the_fades_of_a_channel_are_bridged(signal):
    def faded(rng, count):
        return signal(rng, count) * filtered(rng, count, 0.002)

    assert_found(with_bursts(np.random.default_rng(0), 10, faded), SPANS, 400)


def test_an_abrupt_gap_is_no_fade_though_the_power_varies():
    def uneven(rng, count):
        return white(rng, count) * np.where(np.arange(count) < count // 2, 1, 0.5)

    rng, spans = np.random.default_rng(0), [(n, n + 1000) for n in range(9000, 19_000, 1040)]
    assert_found(with_bursts(rng, 35, uneven, white(rng, 30_000), spans), spans, 5)


@pytest.mark.parametrize("noise_power", [None, 1])
def test_a_signal_that_never_stops_has_its_own_band(noise_power):
    rng = np.random.default_rng(0)
    samples = white(rng, 60_000) + 3 * fsk(rng, 60_000, 0.3)
    found = assert_found(samples, [(0, 60_000)], 0, noise_power=noise_power)
    assert found.centre == pytest.approx(0.3, abs=0.01) and found.bandwidth < 0.08


def test_impulses_are_left_out_of_the_measures():
    samples = with_bursts(np.random.default_rng(0), 0)
    clean = assert_found(samples, SPANS, 100)
    found = assert_found(samples + 50 * (TIME % 3001 == 0), SPANS, 100)
    np.testing.assert_allclose(found.snr_db, clean.snr_db, atol=0.2)
    np.testing.assert_allclose(found.bandwidth, clean.bandwidth, atol=0.02)


def test_the_peaks_of_a_burst_are_not_noted_as_impulses():
    rng = np.random.default_rng(0)
    samples = with_bursts(rng, 35, lambda r, n: filtered(r, n, 0.06), spans=[(50_000, 130_000)])
    (note,) = hardware.busy_intervals(samples + 3 * carrier(rng, LENGTH)).notes
    assert "spur" in note


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    strategies.lists(strategies.integers(200, 4000), min_size=3, max_size=9),
    strategies.floats(8, 50),
    strategies.floats(-20, 20),
    strategies.complex_numbers(max_magnitude=30),
)
def test_any_layout_is_found_at_any_scale_and_offset(lengths, snr_db, exponent, offset):
    rng, edges = np.random.default_rng(sum(lengths)), 1000 + np.cumsum(lengths)
    spans = edges[: len(edges) // 2 * 2].reshape(-1, 2)
    samples = with_bursts(rng, snr_db, white, white(rng, edges[-1] + 1000), spans)
    found = assert_found((samples + offset) * 10**exponent, spans, 25)
    assert np.all((found.start <= found.alarm) & (found.alarm < found.stop))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["white", "oversampled", "under one step", "drifting"])
def test_false_alarms_keep_to_mtfa(kind):
    noises = [noise_of(kind, 4_000_000, seed) for seed in range(4)]
    for mtfa in (1e5, 1e6):
        count = sum(len(hardware.busy_intervals(x, mtfa=mtfa).start) for x in noises)
        assert 1 / 3 < count * mtfa / 16e6 < 3


def stepped(rng):
    return with_bursts(rng) * np.where(TIME < 100_000, 1, 2)


@pytest.mark.parametrize(
    ("make", "phrase", "taken", "choice", "other"),
    [
        (lambda r: white(r) + 15 * fsk(r, LENGTH), "never stops", [(0, LENGTH)], [0, 9000], []),
        (
            lambda r: white(r) * np.where(TIME < 200_000, 1, 2),
            "was read as busy",
            [(200_000, LENGTH)],
            [[0, 9000], [210_000, 220_000]],
            [],
        ),
        (stepped, "read as a change of gain", SPANS, [0, 9000], [SPANS[0], (100_000, LENGTH)]),
        (lambda r: white(r) * (TIME > 4999), "lost samples", [], [0, 999], [(5000, LENGTH)]),
        (lambda r: white(r) * (TIME < 50_000), "idle channel", [(0, 50_000)], [0, 9000], []),
        (lambda r: white(r) * gain(-12 * (TIME < 3000)), "dips", [], [0, 3000], [(3000, LENGTH)]),
        (lambda r: white(r) + 9 * filtered(r, LENGTH, 0.2), "filtered", [], 1.0, [(0, LENGTH)]),
        (lambda r: white(r) + 2 * narrow(r, LENGTH), "narrow", [], 1.0, [(0, LENGTH)]),
        (lambda r: white(r) + fsk(r, LENGTH), "narrow", [], 1.0, [(0, LENGTH)]),
        (
            lambda r: with_bursts(r, spans=SPANS[:1]) * np.where(TIME < 200_000, 2, 1),
            "was read as busy",
            [(0, 200_000)],
            [[0, 9000], [210_000, 220_000]],
            SPANS[:1],
        ),
    ],
)
def test_an_ambiguity_is_stated_and_the_other_reading_can_be_chosen(
    make, phrase, taken, choice, other
):
    samples = make(np.random.default_rng(0))
    (note,) = assert_found(samples, taken, 30).notes
    name = "noise" if isinstance(choice, list) else "noise_power"
    assert phrase in note and f"set {name} to" in note
    assert_found(samples, other, 30, **{name: choice})


def test_a_recording_in_parts_gives_what_it_does_whole(monkeypatch):
    rng, spans = (
        np.random.default_rng(0),
        [(90_000, 100_020), (180_000, 420_000), (499_000, 500_000)],
    )
    samples = with_bursts(rng, 3, white, white(rng, 600_000), spans)
    whole = assert_found(samples, spans, 60)
    monkeypatch.setattr(search, "PART", 100_000)
    monkeypatch.setattr(hardware.recording.thinned, "__defaults__", (200_000,))
    assert_found(samples, spans_of(whole), 30)


def test_a_carrier_in_dense_packets_is_not_taken_for_dc():
    rng, time = np.random.default_rng(0), np.arange(8192)
    samples = rng.standard_normal(2 * 8192).view(complex) / np.sqrt(2)
    is_on = (time + 1100) % 3344 < 2200
    symbols = np.exp(0.5j * np.pi * rng.integers(4, size=1024)).repeat(8)
    found = hardware.busy_intervals(samples + is_on * (6 * symbols + 2))
    assert abs(found.settings[0].noise.dc) < 0.1 and np.all(abs(found.noise_power - 1) < 0.1)


def test_rows_are_searched_apart():
    rows = white(np.random.default_rng(0), 40 * 1003).reshape(40, -1)
    rows[:, 800:] *= 5
    found = assert_found(rows, [(800, 1003)] * 40, 10)
    assert found.segment.tolist() == list(range(40)) and (found.stop == 1003).all()


@pytest.mark.parametrize(
    "detector", [None, pytest.param(detectors.cusum(0), marks=pytest.mark.slow)]
)
def test_each_interval_is_measured(detector):
    rng, truth = np.random.default_rng(0), [(20, -0.3, 0.05), (6, 0.1, 0.4), (10, 0.35, 0.1)]
    samples = white(rng) + 5
    for (start, stop), (snr_db, centre, width) in zip(SPANS, truth, strict=True):
        samples[start:stop] += gain(snr_db) * filtered(rng, stop - start, width, centre)
    found = assert_found(
        samples, SPANS, 40, detector=detector, rate=2e6, min_gap=100, min_length=999
    )
    table, (snr_db, centre, width) = found.to_table(), np.transpose(truth)
    np.testing.assert_allclose(table["snr_db"], snr_db, atol=0.5)
    np.testing.assert_allclose(table["centre_hz"], 2e6 * centre, atol=2e4)
    np.testing.assert_allclose(table["bandwidth_hz"], 2e6 * width, rtol=0.15)
    np.testing.assert_array_equal(table["stop_s"], found.stop / 2e6)


def test_pulses_are_joined_into_packets_and_then_sifted():
    rng = np.random.default_rng(0)
    pulses = [*((start, start + 100) for start in range(5000, 7000, 250)), (15_000, 15_100)]
    samples = with_bursts(rng, 20, noise=white(rng, 20_000), spans=pulses)
    assert_found(samples, pulses, 3, min_gap=140)
    assert_found(samples, [(5000, 6850), pulses[-1]], 3, min_gap=160)
    assert_found(samples, [(5000, 6850)], 3, min_gap=160, min_length=200)


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (np.ones(1000), {}, "float64 of shape"),
        (np.ones((1000, 4), complex), {}, "transpose"),
        (np.ones(50, complex), {}, "too few"),
        (np.array([1j] * 700 + [np.nan] * 300), {}, "NaN or infinity at sample 700"),
        (np.ones(1000, complex), {"min_gap": -1}, "min_gap"),
        (np.ones(1000, complex), {"noise_power": 1, "threshold": 9}, "noise_power=1"),
    ],
)
def test_bad_input_is_refused(samples, options, message):
    with pytest.raises(engine.InputError, match=message):
        hardware.busy_intervals(samples, **options)


def test_the_spectra_and_the_blanker_match_their_plain_forms():
    samples = white(np.random.default_rng(0), 2048)
    seen = cells.read_cells(in_memory(samples), [Stretch(0, 0, 2048)])
    bins = np.abs(np.fft.fft(seen.samples.reshape(-1, 256))) ** 2 / 256 * (np.arange(256) > 0)
    np.testing.assert_allclose(seen.spectra, bins.reshape(-1, 64, 4).mean(2), rtol=1e-3)
    power = np.random.default_rng(1).exponential(size=500).astype(np.float32)
    medians = [np.median(np.pad(power, 3)[n : n + 7]) for n in range(500)]
    expected = np.flatnonzero(power / 3 > medians)
    np.testing.assert_array_equal(impulses._outliers(power, 3, 3, 0), expected)


def test_the_fitted_law_of_white_noise_is_the_gamma_law():
    power = np.abs(white(np.random.default_rng(0), 2**19)) ** 2
    law = ratios._laws(power.reshape(-1, 8).mean(1), 32)[3]
    assert law.exceeded(1e-8) == pytest.approx(scipy.stats.gamma.isf(1e-8, 64) / 64, rel=0.02)
