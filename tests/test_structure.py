import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["sweeps", "optim", "hardware", "engine", "detectors"]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    for path in (ROOT / layer).rglob("*.py"):
        depth = len(path.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == depth:
                for name in [node.module] if node.module else [each.name for each in node.names]:
                    assert name.partition(".")[0] in LAYERS[LAYERS.index(layer) :], path


def test_the_library_imports_without_side_effects(python):
    script = """
import sys, jax
before = dict(jax.config.values)
from quicksense import detectors, engine, hardware, optim
detectors.m_shiryaev(p=0.1), engine.Appearance()
assert dict(jax.config.values).items() >= before.items()
assert not jax._src.xla_bridge.backends_are_initialized()
assert not {"hydra", "wandb", "matplotlib", "xarray", "pandas", "tqdm", "uhd"} & set(sys.modules)
"""
    done = python("-c", script)
    assert done.returncode == 0, done.stderr


def test_a_job_that_draws_nothing_does_not_load_matplotlib():
    """Only the drawer, and the modules that are imported when it is needed, may import it."""
    drawers = {
        f"engine/figures/{x}.py" for x in ("drawing", "legends", "scales", "sheets", "style")
    }
    drawers |= {
        "sweeps/figures/plotting.py",
        "sweeps/figures/writing.py",
        "sweeps/cli/redrawing.py",
    }
    names = {"matplotlib", *(Path(each).stem for each in drawers)}
    for path in (path for layer in LAYERS for path in (ROOT / layer).rglob("*.py")):
        if path.relative_to(ROOT).as_posix() not in drawers:
            imports = re.findall(r"^(?:from|import) (\S+)", path.read_text(), re.MULTILINE)
            assert not names & {part for each in imports for part in each.split(".")}, path
