"""Training a neural fusion centre on simulated examples."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.block.contract import BlockDetector
from ...detectors.cooperative.fusion import KOutOfN, local_statistics
from ...detectors.cooperative.neural import NeuralFusion
from ...detectors.support import checks
from ...detectors.support.processor import map_trials
from ...engine.blocks.scenario import SensorBlocks
from ...engine.blocks.trials import check_pair
from ...engine.montecarlo.simulation import REPLICATE, as_float32
from ...engine.montecarlo.streams import Stream, derived_seed, seed_stream
from ...engine.montecarlo.workers import available_workers
from .blocks import local_roc

_BATCH = 256
_TRAINING = 7


def train_fusion(
    scenario: SensorBlocks,
    local: BlockDetector,
    *,
    local_pfa: float | None = None,
    units: int = 16,
    examples: int = 20_000,
    epochs: int = 30,
    learning_rate: float = 3e-3,
    seed: int = 0,
) -> NeuralFusion:
    """Fit the network by Adam and cross-entropy, on examples of which half hold the user.

    With `local_pfa` it sees one-bit reports at that rate, in place of the statistics. The examples
    are independent of those of any evaluation, whatever its seed.
    """
    check_pair(KOutOfN(local), scenario)
    units = checks.whole_number("units", units, 1, 4096)
    epochs = checks.whole_number("epochs", epochs, 1, 10_000)
    learning_rate = checks.number("learning_rate", learning_rate, 1e-9, 1)
    half = -(-checks.whole_number("examples", examples, _BATCH, 10**7) // _BATCH) * _BATCH // 2
    seed = derived_seed(seed, _TRAINING)
    # Traced as for a CPU, since a GPU would hold every example's samples at once.
    draw = available_workers()._replace(platform="cpu").kernel(_examples, "count")
    absent, present = (
        np.asarray(draw(*as_float32((local, each)), seed_stream(seed), count=half))
        for each in (scenario.absent(), scenario)
    )
    inputs, rng = np.concatenate([absent, present]), np.random.default_rng(seed)
    weights = {
        "input": rng.standard_normal((scenario.receivers, units)) / scenario.receivers**0.5,
        "hidden_bias": np.zeros(units),
        "output": rng.standard_normal(units) / units**0.5,
        "output_bias": np.zeros(()),
    }
    threshold = (
        None
        if local_pfa is None
        else local_roc(local, scenario, local_pfa, seed=seed).threshold[0, 0]
    )
    spread = absent.std(0, dtype=float)
    spread[spread == 0] = 1
    network = NeuralFusion(local, np.median(inputs, 0), spread, weights, threshold)
    key = jax.random.key(seed % 2**31)
    return network.replace(
        weights=jax.device_get(
            available_workers().kernel(_fit)(
                as_float32(network), inputs, learning_rate, epochs, key
            )
        )
    )


def _examples(local: BlockDetector, scenario: SensorBlocks, root: Stream, count: int) -> jax.Array:
    def one(number: jax.Array) -> jax.Array:
        blocks = scenario.draw(
            root.fork(number, scenario.is_occupied), number % REPLICATE, local.needs_iq
        )
        return local_statistics(local, blocks)[0]

    size = scenario.size if scenario.draws_iq(local.needs_iq) else scenario.receivers
    return map_trials(one, jnp.arange(count), size, local.in_lockstep)


def _fit(
    network: NeuralFusion, inputs: jax.Array, learning_rate: float, epochs: int, key: jax.Array
) -> dict[str, jax.Array]:
    import optax

    adam = optax.adam(learning_rate)

    def loss(weights: dict[str, jax.Array], rows: jax.Array) -> jax.Array:
        logits = jax.vmap(network.unchecked(weights=weights).fuse, (0, None))(inputs[rows], 0)
        return optax.sigmoid_binary_cross_entropy(logits, rows >= len(inputs) // 2).mean()

    def step(carry: tuple, rows: jax.Array) -> tuple[tuple, None]:
        updates, state = adam.update(jax.grad(loss)(carry[0], rows), carry[1])
        return (optax.apply_updates(carry[0], updates), state), None

    def epoch(number: jax.Array, carry: tuple) -> tuple:
        order = jax.random.permutation(jax.random.fold_in(key, number), len(inputs))
        return lax.scan(step, carry, order.reshape(-1, _BATCH))[0]

    return lax.fori_loop(0, epochs, epoch, (network.weights, adam.init(network.weights)))[0]
