"""Each detector, solver and fusion rule documents itself, with an example that is run."""

import dataclasses
import doctest
import inspect
import re

import pytest

from quicksense import detectors
from quicksense.detectors.cooperative.neural import NeuralFusion

BASES = (detectors.Detector, detectors.BlockDetector, detectors.Fusion, detectors.Solver)
PUBLIC = [getattr(detectors, name) for name in detectors.__all__]
RULES = [x for x in PUBLIC if inspect.isclass(x) and issubclass(x, BASES) and x not in BASES]
each_rule = pytest.mark.parametrize(
    "rule", [*RULES, detectors.Schedule, NeuralFusion], ids=lambda x: x.__name__
)


def section(text, title):
    found = re.search(rf"^{title}:\n((?:    .*\n?)+)", text, re.MULTILINE)
    return found[1] if found else ""


@each_rule
def test_the_docstring_has_an_equation_arguments_a_source_and_an_example(rule):
    text = inspect.cleandoc(rule.__doc__)
    assert re.search(r"::\n\n    .*(=|<-)|::\n\n    .*\n    .*<-", text), "no equation"
    described = re.findall(r"^    (\w+): ", section(text, "Args"), re.MULTILINE)
    assert sorted(described) == sorted(field.name for field in dataclasses.fields(rule))
    assert re.search(r'\d{4}|".+"|our own', " ".join(section(text, "References").split()))
    examples = doctest.DocTestParser().get_examples(section(text, "Example"))
    assert any(example.want for example in examples), "no example with an answer"


@pytest.mark.slow
@pytest.mark.filterwarnings("error::UserWarning")
@each_rule
def test_the_example_prints_what_it_says(rule):
    example = doctest.DocTestParser().get_doctest(rule.__doc__, {}, rule.__name__, None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted and not failed
