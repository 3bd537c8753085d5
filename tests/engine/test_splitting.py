"""Rare false alarms of block detectors, against laws that only these tests know."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from quicksense import detectors, engine, hardware
from quicksense.detectors.support.split import Split
from quicksense.engine.blocks.calibration import threshold_at
from quicksense.engine.blocks.steering import survey
from quicksense.engine.montecarlo.checkpoints import checkpointing
from quicksense.engine.montecarlo.driver import Interrupted

slow = pytest.mark.slow
SAMPLES = 8
BAND = engine.Band(samples=SAMPLES, snr_db=6)
ENERGIES = stats.gamma(SAMPLES)


def largest(level):
    return -np.expm1(SAMPLES * np.log1p(-np.exp(-level)))


TAILS = {
    "energy": ENERGIES.sf,
    "watts": lambda level: ENERGIES.sf(level * 1e15),
    "dbm": lambda level: ENERGIES.sf(10 ** (level / 10 + 13)),
    "negated": lambda level: ENERGIES.cdf(-level),
    "largest": largest,
    "projection": stats.norm.sf,
    "fft": largest,
    "p-value": lambda level: -level,
}


class Chosen(detectors.BlockDetector):
    """One of the statistics of TAILS. They share their compiled code."""

    which: float = 0.0

    needs_iq = True

    def statistic(self, block):
        powers = block.iq.real**2 + block.iq.imag**2
        energy, spectrum = powers.sum(), jnp.fft.fft(block.iq)
        bins = (spectrum.real**2 + spectrum.imag**2) / SAMPLES
        projection = block.iq.real.sum() * (2 / SAMPLES) ** 0.5
        units = [energy, 1e-15 * energy, 10 * jnp.log10(energy) - 130, -energy]
        others = [powers.max(), projection, bins.max(), -jnp.exp(-bins[1])]
        return jnp.stack(units + others)[jnp.int32(self.which)]


class Energy(detectors.BlockDetector):
    needs_iq = True

    def statistic(self, block):
        return block.energy


def test_a_steered_stream_reads_each_number_from_one_place():
    def draw(stream):
        own, index = stream.derive(3), jnp.arange(4)
        far = stream.fork(1).uniform(index + 2**29)
        stream.fork(2).uniform(index)
        return own.complex_normal(index), own.exponential(index + 2), far

    directory = survey(draw)
    # Six of one stream, four of another, none that go unused, and the seed of those not listed.
    assert directory.entries == 11 and directory.shares.sum() == pytest.approx(1)
    stream = directory.stream(Split(jnp.arange(11.0), jnp.zeros(11)))
    normal, exponential, _ = draw(stream)
    np.testing.assert_array_equal(np.diff(normal), 1)
    np.testing.assert_array_equal(exponential[:2], abs(normal[2:]) ** 2)
    unlisted = stream.derive(3).uniform(jnp.arange(10, 20_000))
    assert stats.kstest(unlisted, "uniform").pvalue > 0.01


@slow
@pytest.mark.parametrize("name", TAILS)
def test_thresholds_have_their_rates(name):
    rates = np.array([0.1, 1e-5, 1e-9])
    roc = engine.roc(Chosen(list(TAILS).index(name)), BAND, rates)
    np.testing.assert_allclose(TAILS[name](roc.threshold[0]), rates, 0.2)
    low, high = (TAILS[name](roc.threshold[0] + n * roc.threshold_se[0]) for n in (4, -4))
    assert np.all((low < rates) & (rates < high))
    assert (roc.estimator, roc.stopped) == ("splitting", "precision") and roc.pd_se.max() <= 0.005


@slow
def test_intervals_cover_and_include_the_threshold():
    exact = engine.roc(detectors.energy(), BAND, 1e-6)
    runs = [engine.roc(Chosen(), BAND, 1e-6, realizations=200_000, seed=n) for n in range(12)]
    for name in ("pd", "threshold"):
        scores = [
            (getattr(x, name) - getattr(exact, name)) / getattr(x, f"{name}_se") for x in runs
        ]
        assert abs(np.mean(scores)) < 0.9 and 0.5 < np.std(scores) < 1.5
    assert min(x.pd_se for x in runs) > 1.3 * np.sqrt(exact.pd * (1 - exact.pd) / 200_000)


@slow
def test_rare_rates_at_a_threshold_or_a_pd():
    levels = ENERGIES.isf([1e-8, 0.1, 1e-30])
    roc = engine.roc(Chosen(), BAND, thresholds=levels)
    assert np.all(abs(roc.pfa - ENERGIES.sf(levels)) < 4 * roc.pfa_se)
    assert roc.pfa_se[0, 0] < 1e-9 and roc.pfa_se[0, 2] < 1e-12
    exact, found = (engine.roc(x, BAND, pd=[0.5, 0.9]) for x in (detectors.energy(), Chosen()))
    assert exact.pfa[0, 0] < 1e-8 and np.all(abs(found.pfa - exact.pfa) < 4 * found.pfa_se)
    assert np.all(found.pfa_se < 0.11 * found.pfa)


class Coincidence(engine.GaussianNoise):
    def power(self, stream, index):
        return jnp.where((stream.uniform() < 1e-4) & (stream.fork("hop").uniform() < 1e-3), 100, 1)


def test_a_noise_that_may_hide_a_rare_event_is_refused():
    with pytest.raises(engine.InputError, match="rare event in Coincidence"):
        engine.roc(Energy(), BAND.replace(noise=Coincidence()), 1e-8)


class TopTail(engine.GaussianNoise):
    has_smooth_tails = True

    def power(self, stream, index):
        return jnp.where(stream.uniform(index) > 1 - 2.0**-21, 1001, 1)


@slow
@pytest.mark.parametrize(
    ("noise", "chance"),
    [({"impulse_probability": 1.25e-8, "impulse_db": 30}, 1.25e-8), ({"noise": TopTail()}, 4.5e-7)],
    ids=["built in", "in the upper tail"],
)
def test_an_impulse_that_no_gradual_climb_finds(noise, chance):
    # Without it the threshold would be 37.
    level = engine.roc(Energy(), BAND.replace(**noise), 1e-8).threshold.item()
    rate = SAMPLES * chance * np.exp(-level / 1001) * (1 - 1 / 1001) ** -(SAMPLES - 1)
    assert rate == pytest.approx(1e-8, 0.2)


@slow
def test_votes_with_steep_steps():
    band = engine.Band(samples=2, snr_db=7, gains_db=[0] * 4)
    votes = stats.gamma(2).isf(1e-3), [0.9] * 4, [1e-3] * 4
    exact, found = (
        engine.roc(detectors.chair_varshney(x, *votes), band, [1e-6, 1e-9])
        for x in (detectors.energy(), Energy())
    )
    assert np.all(abs(found.pd - exact.pd) < 4 * found.pd_se) and found.pd_se.max() <= 0.005


@slow
def test_a_short_recording_is_refused():
    samples = np.random.default_rng(0).standard_normal((300, 2)).view(complex)[:, 0]
    band = BAND.replace(noise=hardware.RecordedNoise.of(samples))
    with pytest.raises(engine.InputError, match=r"nothing rarer than 0.00"):
        engine.roc(Energy(), band, 1e-5, estimator="splitting")


class Hashed(engine.BlockScenario):
    """Its one number comes from bits, which no small move changes by little."""

    size = 1
    has_smooth_tails = True

    def draw(self, stream, stratum, needs_iq):
        return detectors.Block(1, -stream.bits(0).astype(jnp.float32))


@slow
def test_chains_that_cannot_mix_are_found_out():
    with pytest.raises(engine.InputError, match=r"stop mixing.*estimator=plain"):
        engine.roc(Energy(), Hashed(), 1e-7)


@slow
def test_a_threshold_for_a_recording_may_be_split():
    assert ENERGIES.sf(threshold_at(Chosen(), BAND.absent(), 1e-8, 0)) == pytest.approx(1e-8, 0.3)


@slow
def test_it_resumes_after_ctrl_c(tmp_path):
    def run(name, stop_at=None):
        reports = []

        def report(progress):
            reports.append(progress)
            if len(reports) == stop_at:
                raise KeyboardInterrupt

        with checkpointing(tmp_path / name):
            return engine.roc(Chosen(), BAND, 1e-6, max_se=0.002, progress=report), len(reports)

    whole, count = run("whole")
    with pytest.warns(Interrupted):
        assert run("cut", 50)[0].stopped == "interrupted"
    resumed, rest = run("cut")
    assert rest <= count - 50 and (resumed.threshold, resumed.pd) == (whole.threshold, whole.pd)
