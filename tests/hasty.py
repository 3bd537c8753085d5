"""Compiling with less effort, for tests of what the engine traces and not of what XLA emits."""

import functools
from unittest import mock

import jax

from quicksense.engine.kernels import compiler
from quicksense.engine.montecarlo import workers

_OPTIONS = {"xla_backend_optimization_level": 1, "xla_llvm_disable_expensive_passes": True}
if jax.__version_info__ < (0, 11):
    _OPTIONS["xla_cpu_use_fusion_emitters"] = False


@functools.cache
def _compiled(_label, *arguments):
    with mock.patch.dict(compiler.OPTIONS["cpu"], _OPTIONS):
        return compiler.compiled.__wrapped__(*arguments)


def hasty_kernels(label=""):
    """A context whose kernels are shared only with others of the same label."""
    return mock.patch.object(workers, "compiled", functools.partial(_compiled, label))
