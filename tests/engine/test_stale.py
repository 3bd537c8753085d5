"""No change to a user's code, or to what it reads, may bring back the old numbers."""

import functools
import sys
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from quicksense import detectors, engine, optim
from quicksense.detectors.support.fingerprint import fingerprint

SOURCE = """
import collections, dataclasses, functools, pathlib, types
import numpy as np
from quicksense import detectors

GAIN, TABLE, options = 1.0, np.ones(3), {"gain": 1.0}
settings, module = types.SimpleNamespace(gain=1.0), types.ModuleType("my_settings")
module.gain, UNUSED = 1.0, 1.0

@dataclasses.dataclass(slots=True)
class Slotted:
    gain: float = 1.0

class Table:
    def __array__(self, *_, **__):
        return np.array([_private.gain])

slotted, queue, _private = Slotted(), collections.deque([1.0]), types.SimpleNamespace(gain=1.0)
table = Table()

def helper(x, gain=1.0):
    import my_imported

    gain *= slotted.gain * queue[0] * helper.gain * my_imported.gain * np.asarray(table)[0]
    return gain * x * options["gain"] * np.loadtxt("gain.txt")

helper.gain = 1.0

def closing(gain):
    return lambda x: gain * x

closed, bound = closing(1.0), functools.partial(helper, gain=1.0)

class Base(detectors.Detector):
    inherited = 1.0
    held = types.SimpleNamespace(gain=1.0)

    def init(self):
        return 0.0

class Count(Base):
    own = 1.0

    @property
    def gain(self):
        return GAIN * self.own * self.inherited * self.held.gain

    def step(self, state, observation):
        state += bound(closed(self.gain * TABLE[0] * settings.gain * module.gain))
        return state, state
"""
DOUBLINGS = [
    "GAIN = 2.0",
    "TABLE[0] = 2",
    "options['gain'] = 2.0",
    "settings.gain = 2.0",
    "module.gain = 2.0",
    "closed = closing(2.0)",
    "bound = functools.partial(helper, gain=2.0)",
    "Count.own = 2.0",
    "Base.inherited = 2.0",
    "Base.held.gain = 2.0",
    "Count.gain = 2.0",
    "slotted.gain = 2.0",
    "queue[0] = 2.0",
    "helper.gain = 2.0",
    "_private.gain = 2.0",
    "import my_imported; my_imported.gain = 2.0",
    "pathlib.Path('gain.txt').write_text('2')",
    SOURCE.replace("state +=", "state += 1 +"),
]


@pytest.fixture(autouse=True)
def surroundings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gain.txt").write_text("1")
    for name in ("my_notebook", "my_imported"):
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
    sys.modules["my_imported"].gain = 1.0


def notebook():
    cells = {"__name__": "my_notebook"}
    exec(SOURCE, cells)
    return cells


def samples_to_count_to_ten(detector):
    scenario = engine.FixedChange(change=0, horizon=20)
    return engine.delay_curve(detector, scenario, 10, realizations=1000).dd[0]


@pytest.mark.parametrize("edit", DOUBLINGS, ids=lambda edit: edit.strip()[:20])
def test_every_edit_shows_in_the_next_run(edit):
    cells = notebook()
    assert detectors.trajectory(cells["Count"](), np.ones(2))[0][-1] == 2
    exec(edit, cells)
    assert detectors.trajectory(cells["Count"](), np.ones(2))[0][-1] == 4


def test_the_same_code_has_the_same_fingerprint_whatever_else_changes():
    one, other = notebook(), notebook()
    other["UNUSED"] = 5
    assert fingerprint(one["Count"]()) == fingerprint(other["Count"]())


def test_a_checkpoint_is_kept_for_the_same_code_alone(tmp_path, compilations):
    cells = notebook()
    with engine.checkpointing(tmp_path / "saved.npz"):
        assert samples_to_count_to_ten(cells["Count"]()) == 10
        compilations.clear()
        assert samples_to_count_to_ten(notebook()["Count"]()) == 10
        assert not compilations
        exec("GAIN = 2.0", cells)
        assert samples_to_count_to_ten(cells["Count"]()) == 5


class Derived(detectors.Detector):
    half: float = 0.5
    gain = 100.0
    slots = 1

    def __post_init__(self):
        object.__setattr__(self, "gain", 2 * self.half)
        object.__setattr__(self, "slots", 2)
        object.__setattr__(self, "notes", {"made by": types.SimpleNamespace()})

    def init(self):
        return jnp.zeros(self.slots)

    def step(self, state, observation):
        return state + self.gain, state.sum() + self.gain * self.slots


def test_what_post_init_derives_reaches_the_kernel():
    assert samples_to_count_to_ten(Derived(0.5)) == 5
    last = functools.partial(detectors.trajectory, energies=np.ones(3))
    assert last(Derived(2.0))[0][-1] == 24
    assert jax.grad(lambda half: Derived(half).step(jnp.zeros(2), None)[1])(1.0) == 4
    with pytest.raises(engine.InputError, match="works out gain in __post_init__"):
        optim.tune(Derived(), engine.Appearance(), parameters=["half"])
