"""The adaptive radio in plain NumPy, with probabilities in float64 and samples of its own."""

import numpy as np

SEND, GUARD, SENSE = range(3)


def channel(rng, count, horizon, p, p_off, snrs, impulses=0.0, fading=False):
    """Whether the user is on, and the samples on the axes (sample, receiver, realization)."""
    busy = np.zeros((horizon, count), bool)
    for n in range(1, horizon):
        busy[n] = busy[n - 1] ^ (rng.random(count) < np.where(busy[n - 1], p_off, p))
    shape = horizon, len(snrs), count
    gains = np.array(snrs)[:, None] * (rng.exponential(size=shape[1:]) if fading else 1)
    power = 1 + busy[:, None] * gains + 100 * (rng.random(shape) < impulses)
    return busy, np.sqrt(power / 2) * (rng.normal(size=shape) + 1j * rng.normal(size=shape))


def actions(samples, schedule, snrs, impulses=0.0):
    def density(energy, signal):
        parts = ((1 - impulses, 1 + signal), (impulses, 101 + signal))
        return sum(share * np.exp(-energy / power) / power for share, power in parts).prod(0)

    count = samples.shape[-1]
    on, wants_to_send = np.zeros(count), np.ones(count, bool)
    waiting, sent, done = np.zeros(count, int), np.zeros(count, int), []
    stop, resume = 1 / (1 + np.exp([-schedule.threshold, -schedule.resume_threshold]))
    for energy in np.abs(samples) ** 2:
        action = np.where(waiting > 0, GUARD, np.where(wants_to_send, SEND, SENSE))
        busy, free = on * density(energy, np.array(snrs)[:, None]), (1 - on) * density(energy, 0)
        on = np.where(action == SENSE, busy / (busy + free), on)
        sent = np.where(action == SEND, sent + 1, 0)
        turns = (action == SEND) & ((on >= stop) | (sent == schedule.max_t_tr))
        turns |= (action == SENSE) & (on <= resume)
        wants_to_send, waiting = wants_to_send ^ turns, np.where(turns, schedule.guard, waiting - 1)
        on = on * (1 - schedule.p_off) + (1 - on) * schedule.p
        done.append(action)
    return np.array(done)


def agrees(costs, busy, done):
    sends = done == SEND
    values = {"interfering": busy & sends, "throughput": ~busy & sends}
    values = {name: x.mean(0) for name, x in values.items()} | {"t_sow": (~busy & ~sends).sum(0)}
    return all(
        abs(getattr(costs, name)[0] - x.mean())
        < 4 * np.hypot(getattr(costs, f"{name}_se")[0], x.std() / len(x) ** 0.5)
        for name, x in values.items()
    )
