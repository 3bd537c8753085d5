"""Everything that the package returns prints as a short table, and converts."""

import dataclasses
import decimal
import html.parser
import inspect
import io
import pickle
import re
import shutil
import subprocess
import sys
import typing
from pathlib import Path

import numpy as np
import pytest
import xarray
from hypothesis import given, strategies as st

from quicksense import detectors, engine, hardware, optim, sweeps
from quicksense.detectors.support.pytree import Pytree
from quicksense.engine.display import names
from quicksense.engine.display.cells import without_errors
from quicksense.engine.display.tabular import Tabular
from quicksense.engine.display.text import with_error
from quicksense.hardware.recording import Segment
from quicksense.sweeps.runs.loading import Job

LABEL = r"[a_b] <i>&amp; 5% $x$ #1 {~^\} λ≥"
RUN = {"realizations": 12_345, "stopped": "realizations", "seed": 3, "device": "CPU", "seconds": 1}
RECORDING = hardware.Recording(Path(LABEL), [Segment(list, 10**9)], 1e6)
# A detector with its threshold, a place in a file, a context, and a pair of numbers.
NOT_ANSWERS = {"Saved", "Stretch", "Checkpoint", "SnrEstimate"}


def filled(kind, rows, **own):
    """A result of about so many rows, with made-up values in the fields that are not given."""
    axes = own.pop("axes", None) or list(getattr(kind, "axes", {}).values())
    shape = (rows, *[1] * (len(axes) - 1))
    random = np.random.default_rng(0)
    usual = {int: 1, float: 0.5, bool: False, str: LABEL, list[str]: ["A note."] * rows}
    fields = RUN | {name: np.arange(size) for name, size in zip(axes, shape, strict=False)} | own

    def value(field):
        if field.name in fields:
            return fields[field.name]
        if field.default is not dataclasses.MISSING:
            return field.default
        if field.type is np.ndarray:
            return random.uniform(1, 2, shape) * (0.01 if field.name.endswith("_se") else 1)
        return usual.get(field.type)

    return kind(**{field.name: value(field) for field in dataclasses.fields(kind)})


def job(rows):
    points = [{"detector": LABEL, "threshold": n, "gp": 1.0, "gp_se": 0.1} for n in range(rows)]
    return Job(Path(), {"scenario.snr_db": 0}, {"config": {"task": "curve"}}, points)


def example(kind, rows):
    def within(other):
        return example(other, rows)

    grid = np.arange(rows)[:, None] / rows
    captures = [{"core:sample_start": n, "core:frequency": 1e9} for n in range(rows)]
    labels = np.array([f"{LABEL}{n}" for n in range(rows)])
    own = {
        engine.Roc: lambda: {"axes": ["snr_db", "given"], "given": "pfa", "pfa": grid},
        engine.Requirement: lambda: {"solved": "samples", "notes": tuple(labels)},
        engine.Comparison: lambda: {"ranked_by": "gp", "detectors": labels, "measure": LABEL},
        engine.Scan: lambda: {"notes": ("A note.", "Another.")},
        engine.Timeline: lambda: dict.fromkeys(["busy", "sending"], np.arange(rows) % 3 > 0),
        optim.FrameRanking: lambda: {"by": "throughput", "detector": labels},
        optim.OperatingCurves: lambda: {"quantiles": {"delay_99_9": grid}},
        optim.SensingTradeoff: lambda: {"best": rows // 2},
        optim.TargetThreshold: lambda: {"measure": "mtfa"},
        optim.JointOptimum: lambda: {"ties": within(engine.FramePoints)},
        optim.AdaptiveOptimum: lambda: {"costs": within(engine.ScheduleCosts)},
        optim.Optimum: lambda: {
            "detector": detectors.cusum(0),
            "curve": within(engine.DelayCurve),
            "limit": "upper",
            "constraint": within(optim.TargetThreshold),
            "parameters": dict.fromkeys(labels, 1.0),
        },
        hardware.BusyBands: lambda: {
            "recording": RECORDING,
            "segment": np.zeros(rows, int),
            "tunings": [],
            "interrupted": True,
        },
        hardware.Noise: lambda: {"samples": np.exp(1j * np.arange(4096) ** 2), "dc": 0},
        hardware.Recorded: lambda: {"path": Path(LABEL), "captures": captures},
        hardware.Recording: lambda: {"path": Path(LABEL), "segments": [Segment(list, 9)] * rows},
        hardware.Score: lambda: {"outcome": np.full(rows, "detected")},
        sweeps.Results: lambda: {"jobs": [job(rows)], "failures": []},
    }
    if kind is engine.compressive.recovery.Recovered:
        return kind(*np.ones((2, rows)))
    if kind is Job:
        return job(rows)
    if kind is hardware.BusyIntervals:
        found = filled(kind, rows, recording=RECORDING, segment=np.zeros(rows, int))
        # In place of reading the recording.
        vars(found)["_measures"] = hardware.scanning.measures.Measures(*np.ones((3, rows)))
        return found
    return filled(kind, rows, **own.get(kind, dict)())


def classes_in(annotation):
    if arguments := typing.get_args(annotation):
        return [kind for each in arguments for kind in classes_in(each)]
    return [annotation] if inspect.isclass(annotation) else []


def public_answers():
    """The package's own classes that public functions return, and the public tabular ones."""
    found = {Job}
    for module in (engine, optim, hardware, sweeps):
        for each in (getattr(module, name) for name in module.__all__):
            if inspect.isfunction(each):
                found.update(classes_in(inspect.signature(each).return_annotation))
            elif inspect.isclass(each) and issubclass(each, Tabular) and each is not engine.Result:
                found.add(each)
    own = [x for x in found if x.__module__.startswith("quicksense") and not issubclass(x, Pytree)]
    return sorted((x for x in own if x.__name__ not in NOT_ANSWERS), key=lambda x: x.__name__)


every_answer = pytest.mark.parametrize("kind", public_answers(), ids=lambda kind: kind.__name__)


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(text)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@every_answer
def test_every_answer_prints_briefly(kind):
    result = example(kind, 2000)
    text, page = repr(result), Page(result._repr_html_())
    assert text == str(result) and text.startswith(kind.__name__)
    assert 3 <= len(text.splitlines()) <= 22 and len(text) < 2500
    if isinstance(result, engine.Result):
        assert "12,345 realizations, stopped at the limit" in text.splitlines()[0]
    assert page.tags <= {"div", "b", "span", "table", "thead", "tbody", "tr", "th", "td"}
    assert "".join(page.text.split()) == "".join(text.split())


@every_answer
def test_changing_an_export_leaves_the_result_alone(kind):
    result = example(kind, 3)
    before = result.to_pandas()
    for column in (*result.to_table().values(), *(x.data for x in result.to_xarray().values())):
        if column.dtype.kind in "fi":
            column += 1
    assert result.to_pandas().equals(before)


@every_answer
def test_every_answer_converts(kind, tmp_path):
    result = example(kind, 3)
    table, frame, dataset = result.to_table(), result.to_pandas(), result.to_xarray()
    assert list(frame) == list(table) and len(frame) in (1, 3)
    for name, column in table.items():
        np.testing.assert_array_equal(frame[name], column)
        np.testing.assert_array_equal(dataset.to_dataframe().reset_index()[name], column)
    dataset.to_netcdf(tmp_path / "result.nc", engine="scipy")
    assert xarray.load_dataset(tmp_path / "result.nc", engine="scipy").equals(dataset)
    assert result.to_latex().count(r"\\" + "\n") == 1 + (kind is sweeps.Results or len(frame))
    assert [name for name in without_errors(table) if names.heading(name) == name] in ([], ["p"])
    assert set(result._layout().columns) - set(table) <= {"t_se", "t_tr", "pd", "dd", "dfa"}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_every_table_compiles(tmp_path):
    tables = "\n\n".join(example(kind, 3).to_latex() for kind in public_answers())
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(start + tables + r"\end{document}", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stdout[-2000:]


@pytest.mark.slow
def test_printing_loads_no_large_library(python, tmp_path):
    (tmp_path / "all").write_bytes(pickle.dumps([example(x, 30) for x in public_answers()]))
    script = """
import pickle, sys
for result in pickle.load(open("all", "rb")):
    print(result, result._repr_html_().isascii(), result.to_latex().isascii())
assert not {"matplotlib", "pandas", "xarray"} & set(sys.modules)
"""
    done = python("-c", script, PYTHONIOENCODING="ascii")
    assert done.returncode == 0 and " +- " in done.stdout, done.stderr


@pytest.mark.parametrize("encoding, sign", [("ascii", "+-"), ("cp1252", "±"), ("utf-8", "±")])
def test_any_console_can_print(encoding, sign, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", console)
    print(example(optim.FrameRanking, 3), flush=True)
    _, header, first, *_ = console.buffer.getvalue().decode(encoding).splitlines()
    assert first[header.index("Behind") :].split()[1] == sign


def test_a_long_table_keeps_its_ends_and_its_best_row():
    gc = np.abs(np.arange(19_200.0) - 7000).reshape(40, 30, 16) + 5
    gc[0, 0, 1] = np.nan
    axes = {"t_se": np.arange(40), "t_tr": np.arange(30), "threshold": np.arange(16)}
    costs = {field.name: gc * 0 + 0.25 for field in dataclasses.fields(engine.FrameCosts)}
    surface = engine.FrameCosts(**costs | RUN | axes | {"gc": gc, "detector": "x", "rate": None})
    lines = [line.split() for line in str(surface).splitlines()]
    (best,) = (line for line in lines[2:-2] if line[-1] == "*")
    assert best[:7] == ["14", "17", "8", "0.25", "5.00", "±", "0.25"]
    assert lines[2][:3] == ["0", "0", "0"] and lines[-3][:3] == ["39", "29", "15"]
    assert lines.count(["..."]) == 2 and lines[-1][:3] == ["11", "of", "19,200"]


def test_a_million_intervals_print_without_their_recording():
    start = np.arange(10**6) * 1000
    edges = {"segment": start * 0, "start": start, "stop": start + 250, "alarm": start + 3}
    found = filled(hardware.BusyIntervals, 1, recording=RECORDING, scanned=10**9, **edges)
    title, *_, last, _, _ = str(found).splitlines()
    assert title.endswith("1,000,000 intervals in 1,000,000,000 samples, 25.00% busy")
    assert last.split()[:4] == ["0", "999999000", "999999250", "999999003"]
    assert [float(x) for x in last.split()[4:]] == [999.999, 999.99925]


def test_close_thresholds_stay_apart():
    curve = filled(engine.DelayCurve, 2, thresholds=np.array([-100.00001, -100.00002]))
    assert "-100.00001 " in str(curve) and "-100.00002 " in str(curve)


def test_exact_and_interrupted_results_say_so():
    def title(**run):
        return str(filled(engine.DelayCurve, 1, detector="x", **run)).splitlines()[0]

    assert title(realizations=0, stopped="precision") == "DelayCurve of x: exact"
    assert title(realizations=0, stopped="cells").endswith("short of the precision")
    assert title(stopped="interrupted").endswith("12,345 realizations, stopped by Ctrl-C")


@pytest.mark.parametrize(
    "value, error, text",
    [
        (9.7543, 0.0112, "9.754 +- 0.011"),
        (1, 0.0998, "1.00 +- 0.10"),
        (-1e-4, 0.5, "0.00 +- 0.50"),
        (56_789, 1234, "56800 +- 1200"),
        (1.4312e-4, 4.4e-6, "(1.431 +- 0.044)e-04"),
        (0, 3e-5, "(0.0 +- 3.0)e-05"),
        (0.25, 0, "0.25"),
        (2, np.inf, "2 +- inf"),
        (np.inf, 1, "inf"),
    ],
)
def test_values_with_errors(value, error, text):
    assert with_error(value, error) == text


@given(st.floats(-1e4, 1e4), st.floats(0.1, 10), st.integers(-300, 300))
def test_an_error_has_two_digits_and_its_value_matches(value, error, power):
    value, error = value * 10.0**power, error * 10.0**power
    *pair, exponent = re.fullmatch(
        r"\(?(\S+) \+- ([\d.]+)\)?(.*)", with_error(value, error)
    ).groups()
    shown = [decimal.Decimal(x + exponent) for x in pair]
    assert float(shown[1]) == float(f"{error:.1e}")
    assert abs(float(shown[0]) - value) <= 0.051 * float(shown[1])
    assert shown[0].as_tuple().exponent == shown[1].as_tuple().exponent


def test_latex_has_the_chosen_columns_and_escapes_labels():
    estimates = {"gp": [9.7543, np.nan, 1], "gp_se": [0.0112, 0, 0], "pfa": [1.4312e-4, 1e-5, 1]}
    estimates |= {"pfa_se": [4.4e-6, 0, 0], "threshold": [-3.5, np.inf, 1]}
    estimates |= {"detectors": [LABEL, "*b", "c"]}
    arrays = {name: np.array(x) for name, x in estimates.items()}
    ranked = filled(engine.Comparison, 3, ranked_by="gp", measure="my_loss", **arrays)
    columns = ["detector", "threshold", "gp", "pfa"]
    assert ranked.to_latex(columns, rows=slice(2), headings={"pfa": "$P_f$"}).splitlines() == [
        r"\begin{tabular}{lrrr}",
        r"\toprule",
        r"Detector & Threshold & Mean of my\_loss & $P_f$ \\",
        r"\midrule",
        r"{[}a\_b] \textless{}i\textgreater{}\&amp; 5\% \$x\$ \#1 "
        r"\{\textasciitilde{}\textasciicircum{}\textbackslash{}\} $\lambda$$\ge$ "
        r"& $-3.5$ & $9.754 \pm 0.011$ & $(1.431 \pm 0.044) \times 10^{-4}$ \\",
        r"{*}b & $\infty$ & -- & $10^{-5}$ \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"columns": ["GP"]}, "Did you mean gp"),
        ({"columns": []}, "needs a column"),
        ({"rows": [3]}, "the table's 3 rows"),
        ({"headings": {"pd": "x"}}, "Each key of headings"),
        ({"headings": ["x"]}, "headings must be"),
    ],
)
def test_latex_refuses_what_the_table_lacks(options, message):
    with pytest.raises(engine.InputError, match=message):
        example(engine.DelayCurve, 3).to_latex(**options)


@pytest.mark.parametrize(
    "key, label",
    [
        ("scenario.snr_db", "SNR (dB)"),
        ("detector.snr_db", "Design SNR (dB)"),
        ("swept.pfa", "False-alarm probability Pfa"),
        ("t_se", "Sensing time Tse (samples)"),
        ("t_se_s", "Sensing time Tse (s)"),
        ("dd_s_se", "Detection delay DD, error (s)"),
        ("low_hz", "Lower edge (Hz)"),
        ("delay_99_9", "99.9% delay quantile (samples)"),
        ("detector.my_gain_s", "detector.my_gain_s"),
    ],
)
def test_readable_names(key, label):
    assert names.axis_label(key) == label
