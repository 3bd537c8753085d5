import dataclasses
import shutil

import matplotlib
import numpy as np
import pytest
from hypothesis import given, strategies as st
from matplotlib import pyplot
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from recordings import BURSTS, bursty, joined

from quicksense import detectors, engine, hardware, optim, sweeps
from quicksense.engine.display.tabular import Tabular
from quicksense.engine.figures import panels, sheets, style
from quicksense.engine.frames import figures as frame_figures
from quicksense.engine.sequential import figures as curve_figures

LEVELS = np.linspace(0.5, 12, 24)


@pytest.fixture(autouse=True)
def closed_figures():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def curve(levels=LEVELS, name="cusum", unit=1, offset=0):
    """Shaped like a CUSUM's, with a least GP near 10."""
    dd, dfa = 3.2 * levels, 200 / (1 + np.exp(levels - 3))
    columns = {"dd": dd, "dfa": dfa, "gp": dd / 2 + 0.14 * dfa, "pfa": dfa / 200}
    columns |= dict.fromkeys(("conditional_delay", "censored", "pd"), 0 * dd)
    errors = {f"{key}_se": 0 * dd + 0.1 for key in columns}
    run = 1000, "realizations", 0, "CPU", 1.0
    return engine.DelayCurve(*run, name, "plain", unit * levels + offset, **columns, **errors)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_every_table_has_a_documented_plot():
    def leaves(kind):
        return [x for each in kind.__subclasses__() for x in leaves(each)] or [kind]

    assert sweeps.Results in (kinds := leaves(Tabular)) and len(kinds) > 30
    assert all(x.plot.__doc__ for x in kinds if x.__module__.startswith("quicksense"))


def test_a_line_and_its_band_hold_the_results_numbers():
    shuffled = curve(np.random.default_rng(0).permutation(LEVELS))
    ax, ordered = shuffled.plot(kind="dd"), curve()
    assert np.array_equal(ax.lines[0].get_xydata(), np.column_stack([LEVELS, ordered.dd]))
    edge = ax.collections[0].get_paths()[0].vertices
    assert np.abs(edge[:, 1] - 3.2 * edge[:, 0]) == pytest.approx(0.196)
    assert ax.get_ylabel() == "Detection delay DD (samples)" and pyplot.gcf() is ax.figure


@pytest.mark.parametrize("is_own", [True, False])
def test_results_share_axes_in_different_styles(is_own):
    ax = curve().plot(None if is_own else Figure().subplots())
    assert curve(name="_mine").plot(ax) is ax
    curve().plot(ax, label=r"$\alpha$", c="k", lw=3)
    assert legend_of(ax) == ["CUSUM", "mine", r"$\alpha$"]
    assert len({to_hex(x.get_color()) for x in ax.lines}) == 3
    assert len({x.get_linestyle() for x in ax.lines}) == 3
    assert (ax.lines[2].get_color(), ax.lines[2].get_linewidth()) == ("k", 3)


def test_two_kinds_on_one_axes_are_both_named_and_the_users_label_stays():
    ax = curve().plot(kind="dd")
    ax.set_xlabel("h")
    curve().plot(ax, kind="dfa")
    curve().plot(ax, kind="dd", label=3, marker=None)
    assert ax.get_xlabel() == "h" and "DD" in ax.get_ylabel() and "DFA" in ax.get_ylabel()
    assert legend_of(ax) == ["CUSUM", "CUSUM, False-alarm duration DFA (samples)", "3"]


def test_results_of_different_rates_share_no_scale_in_seconds():
    fast, slow = (dataclasses.replace(curve(), rate=rate) for rate in (1e6, 1e3))
    ax = fast.plot(fast.plot(kind="dd"), kind="dd")
    assert len(ax.child_axes) == 1
    assert not fast.plot(slow.plot(ax, kind="dd"), kind="dd").child_axes


def test_bad_arguments_are_named():
    with pytest.raises(engine.InputError, match="dd_against_dfa"):
        curve().plot(kind="delay")
    with pytest.raises(engine.InputError, match="kind= by name"):
        curve().plot("dd")


def test_the_users_settings_win_and_are_left_alone():
    cycle = matplotlib.cycler(color=["r", "g"], linestyle=[":", "-"])
    chosen = {"font.size": 10, "figure.figsize": (5, 2), "lines.linewidth": 2.5}
    with matplotlib.rc_context(chosen | {"axes.prop_cycle": cycle}):
        before = dict(matplotlib.rcParams)
        ax = curve().plot(curve().plot())
        assert dict(matplotlib.rcParams) == before
    assert [(x.get_color(), x.get_linestyle()) for x in ax.lines] == [("r", ":"), ("g", "-")]
    assert ax.lines[0].get_linewidth() == 2.5 and tuple(ax.figure.get_size_inches()) == (5, 2)
    assert {x.get_fontsize() for x in (ax.xaxis.label, *ax.get_xticklabels())} == {10}
    assert curve().plot().xaxis.label.get_fontsize() == 8


def test_the_users_limits_stay_and_their_lines_show():
    ax = Figure().subplots()
    ax.set_ylim(-1, 99)
    assert curve().plot(ax).get_ylim() == (-1, 99)
    ax = Figure().subplots()
    ax.plot([1e-5, 1], [50, 20])
    assert curve().plot(ax, kind="dd_against_dfa").get_xlim()[0] < 1e-5


def test_a_far_threshold_does_not_hide_the_minimum():
    many, few = curve(np.linspace(0.5, 230, 300)), curve(np.array([2, 5, 230]))
    ax = many.plot(Figure().subplots())
    assert many.gp.max() > 360 and ax.get_ylim()[1] == pytest.approx(3 * many.gp.min())
    assert 20 < ax.get_xlim()[1] < 25
    assert few.plot(Figure().subplots()).get_yscale() == "log"


@pytest.mark.parametrize("most", [2.1, 9, 30, 250])
def test_a_short_log_axis_has_plain_ticks(most):
    line = panels.Line("", np.geomspace(1.9, most, 20), np.arange(20.0))
    ax = panels.Panel("", "", [line], x_scale="log").plot(Figure().subplots(), None, {})
    texts = [x.get_text() for x in ax.get_xticklabels(which="both") if x.get_text()]
    assert len(texts) > 3 and all(float(text) > 0 for text in texts)


def test_durations_within_their_errors_of_0_are_left_out():
    found = curve()
    ax = found.plot(Figure().subplots(), kind="dd_against_dfa")
    assert ax.get_xscale() == "log"
    assert np.array_equal(ax.lines[0].get_xdata(), found.dfa[found.dfa > 0.3])


def test_thresholds_in_other_units_get_their_own_panels():
    curves = [curve(), curve(unit=0.4, offset=-105), curve(unit=3e-14), curve(unit=0.8)]
    curves.append(dataclasses.replace(curves[0], thresholds=np.exp(LEVELS)))
    found = panels.by_units(curve_figures.curve(x.to_table(), "gp", "") for x in curves)
    assert [[line.position for line in x.lines] for x in found] == [[0, 3], [1], [2], [4]]


def test_a_legend_with_no_free_place_goes_below():
    lines = [panels.Line(f"line {y}", np.arange(2), np.full(2, y)) for y in range(8)]
    ax = panels.Panel("x", "y", lines).plot(None, None, {})
    box = ax.get_legend().get_window_extent()
    assert 0 <= box.y0 < box.y1 <= ax.xaxis.label.get_window_extent().y0


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=30))
def test_the_frontier_is_concave_and_no_point_lies_above_it(points):
    x, y = np.array(points, float).T
    table = {"interfering": x, "throughput": y}
    (line,) = frame_figures.schedule(table, "throughput", "").lines
    slopes = np.diff(line.y) / np.diff(line.x)
    assert set(zip(line.x, line.y, strict=True)) <= set(points)
    assert (slopes > 0).all() and (np.diff(slopes) < 0).all()
    assert (y <= np.interp(x, line.x, line.y) + 1e-9).all()


def test_text_is_escaped_for_tex():
    assert style.plain("$5 a_b") == r"\$5 a_b"
    with matplotlib.rc_context({"text.usetex": True}):
        assert style.plain("95% a_b & $") == r"95\% a\_b \& \$"
        assert style.with_mathematics("5% of $x_1$") == r"5\% of $x_1$"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("dvipng"), reason="TeX is not installed")
def test_tex_sets_any_name(tmp_path):
    odd = "a_b & 5% #1 {x} ^~ \\ $5 <>"
    panel = curve_figures.curve(curve().to_table(), "gp", odd)
    # The smallest installation of TeX has only this font.
    font = {"font.family": "serif", "font.size": 10}
    with matplotlib.rc_context({"text.usetex": True, "savefig.dpi": 50} | font):
        sheets.save([panel], f"{odd} \N{CYRILLIC SMALL LETTER ZHE}", tmp_path / "a")
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def shown(result, **keywords):
    """The points of the result's first line, on axes that are then drawn."""
    ax = result.plot(label="mine", **keywords)
    ax.figure.draw_without_rendering()
    pyplot.close(ax.figure)
    return ax.lines[0].get_xydata().T if ax.lines else None


@pytest.mark.slow
def test_simulated_results_draw_their_own_columns():
    cusum, few = detectors.cusum(0), {"realizations": 500}
    appearance, band = engine.Appearance(p=0.05, horizon=100), engine.Band(snr_db=-5)
    best = optim.best_threshold(cusum, appearance, **few)
    assert [[best.threshold, best.gp]] == best.plot().lines[1].get_xydata().tolist()
    roc = engine.roc(detectors.energy(), band, pfa=[0.01, 0.1], snr_db=[-9, -7, -5])
    assert np.array_equal(shown(roc), [roc.snr_db, roc.pd[:, 0]])
    assert np.array_equal(shown(roc, kind="complementary_roc"), [roc.pfa[0], 1 - roc.pd[0]])
    needed = engine.required_snr(detectors.energy(), band, 0.9, [0.01, 0.1])
    assert np.array_equal(shown(needed), [needed.pfa, needed.snr_db])
    assert np.interp(0.9, *shown(needed, kind="search")[::-1]) == pytest.approx(
        needed.snr_db[0], abs=0.1
    )
    switching = engine.Switching(snr_db=5, p=0.01, horizon=300)
    grid = engine.frame_costs(cusum, switching, [2, 4], [10, 20, 30], [1, 2], **few)
    assert np.array_equal(grid.plot().collections[0].get_array(), grid.gc.min(2))
    assert np.array_equal(shown(grid, kind="t_tr"), [grid.t_tr, grid.gc.min((0, 2))])
    run = engine.frame_timeline(cusum, switching, 2, 10, 1, 1)
    tracks = [sum(x.get_extents().width for x in c.get_paths()) for c in run.plot().collections]
    assert tracks == [x.sum() for x in (run.waste, run.interference, run.sending, run.busy)]


@pytest.mark.slow
def test_recordings_draw_where_their_bursts_are(tmp_path):
    np.save(tmp_path / "a.npy", joined(bursty()))
    recording = hardware.open_recording(tmp_path / "a.npy")
    found = hardware.busy_intervals(recording)
    for x, power in (shown(recording), shown(found)):
        is_busy = np.any([(start <= x) & (x < stop) for start, stop in BURSTS], 0)
        assert np.median(power[is_busy]) > np.median(power[~is_busy]) + 3
    assert set(shown(found, kind="bands")[0][::6]) == set(found.start)
    bands = hardware.busy_bands(recording)
    assert set(shown(bands)[0][::6]) == set(bands.start)
    energy, share = shown(hardware.estimate_noise(recording)[0])
    assert share[energy < 3] == pytest.approx(np.exp(-energy[energy < 3]), rel=0.2)
