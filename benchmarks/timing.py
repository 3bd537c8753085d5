"""What every benchmark shares: taking turns, using all cores, and printing a table."""

import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from quicksense.engine.montecarlo.workers import usable_cores


def fastest(
    contenders: Mapping[str, Callable[[], Any]], turns: int = 2
) -> dict[str, tuple[float, Any]]:
    """Each contender's least seconds and its answer. The first turn also compiles."""
    found: dict[str, tuple[float, Any]] = {}
    for _ in range(turns):
        for name, run in contenders.items():
            started, answer = time.perf_counter(), run()
            seconds = time.perf_counter() - started
            found[name] = min(seconds, found.get(name, (seconds,))[0]), answer
    return found


def on_all_cores(
    work: Callable[[np.random.Generator, int], Any], count: int, seed: int = 0
) -> list[Any]:
    """Share `count` trials among threads, each with its own generator."""
    cores = usable_cores()
    generators = [np.random.Generator(np.random.SFC64([seed, core])) for core in range(cores)]
    with ThreadPoolExecutor(cores) as pool:
        return list(pool.map(lambda rng: work(rng, count // cores), generators))


def header(*names: str) -> None:
    print()
    row(*names)
    print("|" + "---|" * len(names))


def row(*cells: object) -> None:
    """Print a line of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def figures(values: Iterable[float]) -> list[str]:
    return [f"{value:.3g}" if value < 1000 else f"{value:,.0f}" for value in values]
