"""The signal model and the evaluations as plain NumPy, with no shortcut of the engine's."""

import numpy as np
from scipy import signal as filters, stats


def normal(rng, *shape):
    return rng.standard_normal((*shape, 2)).view(complex)[..., 0] / np.sqrt(2)


def received(rng, source, is_on, noise=None):
    """Samples of shape (realizations, receivers, samples). `noise(rng, shape)` is a user's own."""
    count, length = is_on.shape
    shape, each = (count, source.receivers, length), (count, source.receivers, 1)
    sent = normal(rng, *((count, 1, length) if source.shares_waveform else shape))
    if source.signal == "bpsk":
        symbol = (np.arange(length) + rng.integers(8, size=(*sent.shape[:2], 1))) // 8
        sent = np.take_along_axis(np.sign(sent.real), symbol, 2)
    gain = normal(rng, *each)
    if source.doppler:
        gain = 0
        for _ in range(32):
            shift = source.doppler * np.cos(2 * np.pi * rng.random(each))
            turns = np.broadcast_to(np.exp(2j * np.pi * shift), shape).cumprod(2)
            gain += normal(rng, *each) * turns / np.sqrt(32)
    phase, k = np.exp(2j * np.pi * rng.random(each)), source.k_factor
    gain = {
        "none": 1,
        "rayleigh": gain,
        "rician": (gain + np.sqrt(k) * phase) / np.sqrt(k + 1),
        "nakagami": np.sqrt(rng.gamma(source.m, 1 / source.m, each)) * phase,
    }[source.fading]
    snr_db = source.snr_db + source.gains[:, None] + source.shadowing_db * rng.normal(size=each)
    background = normal(rng, *shape) if noise is None else noise(rng, shape)
    if rho := source.noise_correlation:
        background[..., 1:] *= np.sqrt(1 - rho**2)
        background = filters.lfilter([1], [1, -rho], background)
    level_db = source.noise_db + source.noise_uncertainty_db * rng.uniform(-1, 1, each)
    impulses = (rng.random(shape) < source.impulse_probability) * normal(rng, *shape)
    noise = 10 ** (level_db / 20) * background + 10 ** (source.impulse_db / 20) * impulses
    return noise + is_on[:, None] * 10 ** (snr_db / 20) * gain * sent


def log_ratios(samples, snr_db):
    snr = 10 ** (snr_db / 10)
    return np.abs(samples) ** 2 * snr / (1 + snr) - np.log1p(snr)


def cusum(steps):
    walk = np.cumsum(steps, -1)
    return walk - np.minimum(np.minimum.accumulate(walk, -1), 0)


def summed_cusum(samples, snr_db=0):
    return cusum(log_ratios(samples, snr_db).sum(1))


def first_alarms(statistics, threshold):
    """Counted from 1, and one past the end where there is none."""
    return np.column_stack([statistics >= threshold, np.ones(len(statistics), bool)]).argmax(1) + 1


def curve(scenario, statistic, threshold, count=20_000, noise=None):
    """Each realization's part in some columns of a delay curve."""
    rng, horizon, stay = np.random.default_rng(0), scenario.horizon, scenario.duration or np.inf
    change = np.minimum(rng.geometric(scenario.p, count) - 1, horizon)
    since = np.arange(1, horizon + 1) - change[:, None]
    samples = received(rng, scenario, (since > 0) & (since <= stay), noise)
    alarm = first_alarms(statistic(samples), threshold)
    late = np.minimum(alarm, horizon) - change
    dd, dfa = np.clip(late, 0, stay), np.maximum(-late, 0)
    detected = ((alarm <= horizon) & (late <= stay))[late > 0]
    pfa = (alarm <= horizon) & (late <= 0)
    return {"dd": dd, "dfa": dfa, "gp": 0.5 * dd + 0.14 * dfa, "pfa": pfa, "pd": detected}


def occupancy(rng, scenario, count):
    is_on, stayed = np.zeros((count, scenario.horizon), bool), np.zeros(count)
    for n in range(1, scenario.horizon):
        chance, was_on = rng.random(count), is_on[:, n - 1]
        stayed = (stayed + 1) * was_on
        stays = stayed < scenario.duration if scenario.duration else chance >= scenario.leaving
        is_on[:, n] = np.where(was_on, stays, chance < scenario.p)
    return is_on


def frames(scenario, t_se, t_tr, levels, vacate=None, count=8000, noise=None):
    """Each realization's GC. `vacate(state, block)` gives a state, which starts at 0, and its
    statistic. By default it is CUSUM, like the reversed one that ends sensing-only mode."""
    rng, frame, snr_db = np.random.default_rng(0), t_se + t_tr + 2, scenario.receiver_snr_db
    is_on = occupancy(rng, scenario, count)
    samples = received(rng, scenario, is_on, noise)

    def usual(state, block):
        state = np.maximum(state + log_ratios(block, snr_db).sum((1, 2))[:, None], 0)
        return state, state[:, 0]

    is_free, is_sending = np.ones(count, bool), np.zeros_like(is_on)
    state, reverse = np.zeros((count, scenario.receivers)), np.zeros(count)
    for start in range(0, scenario.horizon, frame):
        is_sending[:, start : start + t_tr] = is_free[:, None]
        whole = samples[..., start : start + frame]
        state, statistic = (vacate or usual)(state, whole[..., t_tr + 1 : frame - 1])
        reverse = np.maximum(reverse - log_ratios(whole, snr_db).sum((1, 2)), 0)
        is_free ^= np.where(is_free, statistic >= levels[0], reverse >= levels[1])
        # A mode that has just begun, or is not running, holds its first state.
        state = state * (is_free & is_sending[:, start])[:, None]
        reverse *= ~is_free & ~is_sending[:, start]
    return 0.5 * (is_on & is_sending).sum(1) + 0.14 * (~is_on & ~is_sending).sum(1)


def agrees(value, error, plain):
    """Whether an estimate is within four combined standard errors of the mean of `plain`."""
    gap = np.abs(np.ravel(value)[0] - np.mean(plain))
    return gap <= 4 * np.hypot(np.ravel(error)[0], stats.sem(np.asarray(plain, float)))
