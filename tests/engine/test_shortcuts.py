"""A subclass that changes behaviour is simulated plainly, unless it restates its theory."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from quicksense import detectors, engine

CUSUM, ENERGY = detectors.cusum(0), detectors.energy()


class Clipped(detectors.cusum):
    def step(self, state, observation):
        energy = jnp.minimum(observation.energy, 2)
        return super().step(state, observation._replace(energy=energy))


class Halved(detectors.energy):
    def statistic(self, block):
        return block.energy / 2


class Loud:
    def noise_power(self, stream):
        return 2 * super().noise_power(stream)


class LoudBand(Loud, engine.Band):
    pass


class Impulsive(engine.Appearance):
    def observe(self, lanes, truth, index, iq):
        seen = super().observe(lanes, truth, index, iq)
        impulses = 30 * (lanes.stream.fork(9).uniform(index) < 0.01)
        return seen._replace(energy=seen.energy + impulses)


def test_a_detector_loses_its_chain_and_mirror():
    class Linear(detectors.cusum):
        scale = "linear"

    class Renamed(Clipped):
        name = "renamed"

    for detector in (Clipped(0), Linear(0), Renamed(0)):
        assert detector.chain() is None and detector.mirror() is None
    with pytest.raises(engine.InputError, match="does not inherit"):
        engine.exact_curve(Clipped(0), engine.Appearance(), 2)


def test_defaults_names_and_additions_keep_the_theory():
    class Mine(detectors.cusum):
        snr_db: float = 3
        note: str = ""
        name = "mine"

        def describe(self):
            return self.note

    class Short(engine.Appearance):
        horizon: float = 100

    mine = engine.exact_curve(Mine(), Short(), 2)
    built_in = engine.exact_curve(detectors.cusum(3), engine.Appearance(horizon=100), 2)
    assert mine.gp == built_in.gp and Short().has_posterior
    costs = [
        engine.frame_costs(each, engine.Switching(), 3, 18, 1, estimator="exact").gc
        for each in (Mine(), detectors.cusum(3))
    ]
    assert costs[0] == costs[1]


def test_a_restated_shortcut_lasts_until_the_next_change():
    class Restated(Clipped):
        mirror = detectors.cusum.mirror

    class Mirrors:
        def mirror(self):
            return self

    class Mixed(Mirrors, Clipped):
        pass

    for kind in (Restated, Mixed):
        same, changed = type("Same", (kind,), {}), type("Changed", (kind,), {"init": lambda _: 1})
        assert isinstance(kind(0).mirror(), kind) and kind(0).chain() is None
        assert same(0).mirror() is not None and changed(0).mirror() is None


@pytest.mark.parametrize(
    ("detector", "method"),
    [
        (detectors.geolocation(0), "log_odds"),
        (detectors.matched_filter(), "statistic"),
        (detectors.k_out_of_n(ENERGY), "fuse"),
        (detectors.soft_fusion(ENERGY), "fuse"),
        (detectors.hopfield(ENERGY, 100), "decide"),
        (detectors.Compressed.of(np.eye(2)), "measure"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_block_detectors_lose_their_tails(detector, method):
    law = engine.Band(gains_db=[0] if detector.observes == "receivers" else None).absent().law()
    changed = type("Changed", (type(detector),), {method: lambda *_: 0})(**vars(detector))
    assert detector.tail(np.ones(1), law) is not None and changed.tail(np.ones(1), law) is None


def test_fusion_has_no_theory_of_a_changed_local_detector():
    law = engine.Band(gains_db=[0, 0]).absent().law()
    for rule in (detectors.k_out_of_n, detectors.soft_fusion):
        assert rule(Halved()).tail(np.ones(1), law) is None
    with pytest.raises(engine.InputError, match="coherent matched filters only"):
        detectors.likelihood_fusion([0, 0], local=ENERGY)


@pytest.mark.parametrize(
    ("detector", "band", "unit"),
    [
        (Halved(), engine.Band(samples=8), 0.5),
        (ENERGY, LoudBand(samples=8), 2),
    ],
    ids=["detector", "band"],
)
@pytest.mark.slow
def test_changed_blocks_are_calibrated(detector, band, unit):
    roc = engine.roc(detector, band, 0.1)
    assert abs(roc.threshold - unit * stats.gamma(8).isf(0.1)) < 4 * roc.threshold_se < 0.5 * unit


def test_changed_scenarios_state_nothing():
    class Slow(engine.Switching):
        def draw(self, stream):
            return engine.Switching(p=self.p / 10).draw(stream)

    band = LoudBand(snr_db=-7)
    assert band.law() is None and band.draws_iq(False) and band.absent().snr_db == -7
    assert not Impulsive().has_posterior and Slow().known_means() is None
    with pytest.raises(engine.InputError, match="restates has_fixed_snr"):
        engine.exact_curve(CUSUM, Impulsive(), 2)
    with pytest.raises(engine.InputError, match="no exact cost"):
        engine.frame_costs(CUSUM, Slow(), 3, 18, 1, estimator="exact")


@pytest.mark.slow
def test_a_bands_own_waveform_reaches_the_energy_detector():
    class Silent(engine.Band):
        def waveform(self, stream, index):
            return 1e-6 * super().waveform(stream, index)

    roc = engine.roc(ENERGY, Silent(samples=8, snr_db=10), thresholds=10)
    assert abs(roc.pd - stats.gamma(8).sf(10)) < 4 * roc.pd_se


class LoudAppearance(Loud, engine.Appearance):
    pass


class Shadowed(engine.Appearance):
    def gain(self, stream, scattered):
        return jnp.full_like(scattered, 4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "noise", "signal", "impulse"),
    [(Impulsive, 1, 1, 30), (LoudAppearance, 2, 1, 0), (Shadowed, 1, 4, 0)],
)
def test_a_changed_appearance_matches_a_numpy_loop(kind, noise, signal, impulse):
    rng, shape = np.random.default_rng(0), (20_000, 300)
    change = np.minimum(rng.geometric(0.01, shape[0]) - 1, 300)
    energy = rng.exponential(noise + signal * (np.arange(300) >= change[:, None]))
    walk = np.cumsum((energy + impulse * (rng.random(shape) < 0.01)) / 2 - np.log(2), 1)
    alarms = walk - np.minimum(np.minimum.accumulate(walk, 1), 0) >= 5
    late = np.where(alarms.any(1), alarms.argmax(1) + 1, 300) - change
    penalty = np.where(late > 0, 0.5 * late, -0.14 * late)
    curve = engine.delay_curve(CUSUM, kind(p=0.01, horizon=300), 5, realizations=20_000)
    assert abs(curve.gp - penalty.mean()) < 4 * np.hypot(curve.gp_se, stats.sem(penalty))
