"""Operations whose fastest form differs between a CPU and a GPU. Both forms give the same values.

The engine says which processor it is tracing for, so a detector's mathematics names neither.
"""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from .split import Split

Carry = TypeVar("Carry")

WIDEST_VECTOR = 128
_SAMPLES_IN_CACHE = 2**14
_LARGEST_BATCHED = 2**18
_MOST_WRITTEN_OUT = 32

_platform = contextvars.ContextVar[str | None]("platform", default=None)


@contextlib.contextmanager
def tracing_for(platform: str | None) -> Iterator[None]:
    token = _platform.set(platform)
    try:
        yield
    finally:
        _platform.reset(token)


@contextlib.contextmanager
def on_host() -> Iterator[None]:
    """Keep work on the CPU, which is the faster on a few long streams, such as a recording's."""
    chosen = jax.default_device.value
    if getattr(chosen, "platform", None) != "cpu":
        # JAX_PLATFORMS may leave JAX without a CPU.
        with contextlib.suppress(RuntimeError):
            chosen = jax.local_devices(backend="cpu")[0].platform
    with jax.default_device(chosen):
        yield


def current_platform() -> str | None:
    """One of "cpu", "gpu" and "fused" in the engine's kernels. Elsewhere a CPU's forms serve."""
    return _platform.get()


def is_gpu() -> bool:
    return _platform.get() not in ("cpu", None)


def vector_width() -> int:
    """How many terms a loop should take in each pass. A GPU pays more for a pass."""
    return WIDEST_VECTOR if is_gpu() else 32


def total(values: jax.Array) -> jax.Array:
    """The sum over the last axis. A CPU vectorises it only if it is written as a product."""
    if is_gpu():
        return values.sum(-1)
    return jnp.matmul(values, jnp.ones(values.shape[-1], values.dtype), precision="highest")


def running(
    combine: Callable[[Any, Any], Any], none: Any, term: Callable[..., Any], *tables: jax.Array
) -> jax.Array:
    """Join `term(*row)` of each row of the tables to all before it: in one pass, or as a tree.

    A term is a tuple of like arrays, which come out stacked on the second axis. `combine` must be
    associative, and the tuple of numbers `none` must change nothing.
    """
    if is_gpu():
        return jnp.stack(lax.associative_scan(combine, jax.vmap(term)(*tables)), 1)

    def add(so_far: Any, row: tuple[jax.Array, ...]) -> tuple[Any, jax.Array]:
        so_far = combine(so_far, term(*row))
        return so_far, jnp.stack(so_far)

    like = jax.eval_shape(term, *(table[0] for table in tables))
    first = tuple(jnp.full(x.shape, start, x.dtype) for x, start in zip(like, none, strict=True))
    return lax.scan(add, first, tables)[1]


def short_total(rows: jax.Array) -> jax.Array:
    """The sum over the first axis. A CPU fuses and vectorises it only if it is written out."""
    return rows.sum(0) if len(rows) > _MOST_WRITTEN_OUT else functools.reduce(jnp.add, list(rows))


def kept(values: jax.Array, one: jax.Array) -> jax.Array:
    """Real `values`, worked out once inside a loop where `stored` cannot go. `one` is a traced 1.

    The CPU's compiler stores a quotient, where it would work out a product again for every use.
    """
    return values if is_gpu() else values / one


def repeat(count: Any, step: Callable[[jax.Array, Carry], Carry], first: Carry) -> Carry:
    """`lax.fori_loop` that stays a while loop, which the engine maps with its lanes last."""
    return lax.while_loop(
        lambda carry: carry[0] < count,
        lambda carry: (carry[0] + 1, step(*carry)),
        (jnp.int32(0), first),
    )[1]


def total_over(count: int, term: Callable[[jax.Array], jax.Array]) -> jax.Array:
    """The sum of `term(n)` for each n below `count`: in one pass, or all at once."""
    if is_gpu():
        return jax.vmap(term)(jnp.arange(count, dtype=jnp.int32)).sum(0)
    none = jnp.zeros_like(jax.eval_shape(term, jnp.int32(0)))
    return repeat(count, lambda n, so_far: so_far + term(n), none)


def map_trials(function: Callable[..., Any], inputs: Any, size: int, in_lockstep: bool) -> Any:
    """Map over the first axis. A CPU takes as many trials of `size` samples as fit its cache."""
    if is_gpu():
        return jax.vmap(function)(inputs)
    if not in_lockstep or size > _LARGEST_BATCHED:
        return lax.map(function, inputs)
    count = len(jax.tree.leaves(inputs)[0])
    # XLA vectorises a product with a vector only if the other side has several rows.
    together = max(n for n in range(1, max(_SAMPLES_IN_CACHE // size, 8) + 1) if count % n == 0)
    return lax.map(function, inputs, batch_size=together)


def stored(make: Callable[[], Any], always: jax.Array) -> Any:
    """Compute `make()` once, where XLA would repeat it for every use.

    The CPU's compiler drops barriers before it fuses, but cannot see into a branch that is taken
    on the traced truth `always`.
    """

    def parts() -> Any:
        return jax.tree.map(lambda x: Split.of(x) if jnp.iscomplexobj(x) else x, make())

    if is_gpu():
        found = lax.optimization_barrier(parts())
    else:
        found = lax.cond(always, parts, lambda: jax.tree.map(jnp.zeros_like, jax.eval_shape(parts)))
    return jax.tree.map(
        lambda x: x.joined() if isinstance(x, Split) else x,
        found,
        is_leaf=lambda x: isinstance(x, Split),
    )
