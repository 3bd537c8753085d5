import functools
import gc
import itertools
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

import hypothesis
import jax
import pytest
import threadpoolctl

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("seeded")
# Test workers fill every core already, and BLAS threads that wait on each other are very slow.
# The variable reaches SciPy's own BLAS, which loads later, and the processes that tests start.
threadpoolctl.threadpool_limits(1)
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# JAX's caches hold millions of objects, which each full collection would walk.
gc.set_threshold(50_000, 20, 100)
jax.config.update("jax_numpy_rank_promotion", "raise")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keep the tests off the network and out of the user's home, and share their compiled code."""
    root = tmp_path_factory.getbasetemp()
    cache = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_COMPILATION_CACHE_DIR", str(cache / "jax"))
        patch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        patch.setenv("XDG_CACHE_HOME", str(cache))
        patch.setenv("XDG_CONFIG_HOME", str(cache))
        patch.setenv("WANDB_MODE", "offline")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        jax.config.update("jax_compilation_cache_dir", str(cache / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        yield


_tests = itertools.count(1)
_MAPS = Path("/proc/self/maps")


@pytest.fixture(autouse=True)
def bounded_kernels():
    """Linux allows a process 65,530 memory maps, and each compiled kernel holds about a hundred."""
    if next(_tests) % 5 == 0 and _MAPS.exists() and _MAPS.read_bytes().count(b"\n") > 45_000:
        jax.clear_caches()
        gc.collect()


@pytest.fixture
def fresh_kernels(monkeypatch):
    """Call it to have the engine's kernels traced anew, while other tests keep theirs."""
    from quicksense.engine.montecarlo import workers

    compiled = workers.compiled.__wrapped__
    return lambda: monkeypatch.setattr(workers, "compiled", functools.cache(compiled))


@pytest.fixture
def compilations():
    """A list that gains an entry whenever JAX lowers a program."""
    events = []

    def listen(name, _seconds, **_):
        if name.endswith("jaxpr_to_mlir_module_duration"):
            events.append(name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def python(tmp_path):
    """Run a fresh interpreter in an empty folder."""

    def run(*arguments, **environment):
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )

    return run


@pytest.fixture
def quicksense(tmp_path, monkeypatch, capsys):
    """Run the command in an empty folder, within this process so that compiled code is shared."""
    from hydra._internal.hydra import Hydra

    from quicksense.sweeps.cli.command import main

    get_mode = Hydra.get_mode

    def run(command=""):
        # Hydra composes the config a second time to find its mode, which few commands can set.
        sets_mode = re.search(r"experiment|hydra\.mode|--config", command)
        monkeypatch.setattr(Hydra, "get_mode", get_mode if sets_mode else lambda *_, **__: None)
        monkeypatch.setattr(sys, "argv", ["quicksense", *shlex.split(command)])
        status, message = 0, ""
        try:
            with mock.patch.dict(os.environ):
                main()
        except SystemExit as stop:
            status, message = (
                (1, stop.code + "\n") if isinstance(stop.code, str) else (stop.code, "")
            )
        printed = capsys.readouterr()
        return subprocess.CompletedProcess(command, status, printed.out, printed.err + message)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return run


@pytest.fixture
def run(quicksense, tmp_path):
    """Run a command that must succeed, and load its job."""
    from quicksense import sweeps

    def finished_job(command):
        done = quicksense(f"{command} hydra.run.dir=out")
        assert done.returncode == 0, done.stderr
        return sweeps.load(tmp_path / "out").jobs[0]

    return finished_job
