import shutil
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from recordings import bursty, joined

from quicksense import detectors, engine, optim, sweeps

OLD = Path(__file__).parent / "written_by_0_2_0"
ROC = "task=roc detector=energy"


@pytest.fixture(autouse=True)
def small_figures():
    with matplotlib.rc_context({"savefig.dpi": 40}):
        yield


def drawn(folder, **keywords):
    return sweeps.load(folder).plot(Figure().subplots(), **keywords)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def pictures(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.png")}


def test_files_of_one_name_keep_their_own_lines(quicksense):
    for name, snr_db in (("low", -3), ("high", 3)):
        Path("tuned", name).mkdir(parents=True)
        optim.save_detector(f"tuned/{name}/detector.json", detectors.cusum(snr_db))
    keys = "scenario.snr_db=0,3 thresholds=[4] estimator=exact hydra.sweep.dir=out"
    quicksense(f"-m detector=tuned/low/detector.json,tuned/high/detector.json {keys}")
    ax = drawn("out")
    assert [list(line.get_xdata()) for line in ax.lines] == [[0, 3], [0, 3]]
    assert [x.split()[-1] for x in legend_of(ax)] == ["low/detector.json", "high/detector.json"]


@pytest.mark.slow
def test_figures_and_titles_do_not_make_a_job_run_again(run, quicksense):
    first = run(f"{ROC} figures=false")
    assert run(ROC).summary["started"] == first.summary["started"]
    titled = pictures("out")
    assert titled.keys() == {"roc.png", "complementary_roc.png"}
    assert imread("out/roc.png").shape[:2] == (112, 140)
    done = quicksense(f"{ROC} titles=false hydra.run.dir=out")
    assert "Nothing has changed" in done.stdout and pictures("out") != titled
    bare = pictures("out")
    Path("out/roc.png").unlink()
    assert "roc.png" in quicksense("--redraw out").stdout and pictures("out") == titled
    assert quicksense("--redraw out titles=false").returncode == 0 and pictures("out") == bare
    assert "Nothing has changed" in quicksense(f"{ROC} hydra.run.dir=out").stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("titles=no", "titles must be true or false"),
        ("--redraw", "needs the folder"),
        ("--redraw nowhere", "holds no finished run"),
        ("--redraw nowhere seed=1", "seed=1 has no effect"),
    ],
)
def test_mistakes_get_a_sentence(quicksense, command, message):
    assert message in quicksense(command).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "task=tune detector=cusum method=exact precision=0.1 scenario.p=0.05 scenario.rate=1e6",
        f"{ROC} pd=0.9 pfa=[0.1,0.01] solve=snr_db",
        "task=joint t_se=[2,3] t_tr=[9,12] thresholds=1 scenario.horizon=300 realizations=500",
        "task=capture capture.path=a.npy",
        "task=occupancy capture.path=a.npy",
    ],
)
def test_a_redraw_gives_the_commands_own_figures(run, command):
    np.save("a.npy", joined(bursty()))
    run(command)
    written = pictures("out")
    Path("a.npy").unlink()
    for name in written:
        Path("out", name).unlink()
    assert len(sweeps.redraw("out")) == 2 * len(written) > 0
    assert pictures("out") == written


@pytest.mark.slow
def test_a_figure_whose_data_was_not_stored_takes_a_new_run(run):
    np.save("a.npy", joined(bursty()))
    run("task=capture capture.path=a.npy figures=false")
    with pytest.raises(engine.InputError, match="figures=true"):
        drawn("out", kind="intervals")
    assert "intervals.png" in run("task=capture capture.path=a.npy").summary["files"]


@pytest.mark.slow
def test_a_roc_sweep_shows_curves_or_names_its_pfa(quicksense):
    assert quicksense(f"-m {ROC} scenario.snr_db=-10,-5 hydra.sweep.dir=a").returncode == 0
    ax, jobs = drawn("a"), sweeps.load("a").jobs
    assert legend_of(ax) == ["Energy, SNR = -10 dB", "Energy, SNR = -5 dB"]
    for line, job in zip(ax.lines, jobs, strict=True):
        assert line.get_xydata().tolist() == [[row["pfa"], row["pd"]] for row in job.rows]
    swept = "pfa=0.05 scenario.snr_db=-10,-5,-7 scenario.samples=50,100 hydra.sweep.dir=b"
    assert quicksense(f"-m {ROC} {swept}").returncode == 0
    ax, table = drawn("b"), sweeps.load("b").table.sort_values("snr_db")
    assert ax.get_xlabel() == "SNR (dB)" and ax.get_ylabel().endswith("Pd,\nat Pfa 0.05")
    assert legend_of(ax)[0] == "Energy, Block length = 50 samples"
    assert ax.lines[0].get_ydata().tolist() == table.pd[table["scenario.samples"] == 50].tolist()


def test_a_sweep_of_0_2_0_is_drawn_from_its_tables(tmp_path):
    ax = drawn(OLD / "sweep", kind="gp_against_threshold", label="Old")
    lines = [line for line in ax.lines if line.get_label().startswith("Old")]
    assert [y for line in lines for y in line.get_ydata()] == list(
        sweeps.load(OLD / "sweep").table.gp
    )
    folder = shutil.copytree(OLD / "sweep", tmp_path / "sweep")
    assert [path.name for path in sweeps.redraw(folder)] == ["comparison.png", "comparison.pdf"]


def test_a_run_of_0_2_0_says_what_it_cannot_redraw(tmp_path):
    folder = shutil.copytree(OLD / "run", tmp_path / "run")
    with pytest.warns(UserWarning, match="data of gp_against_threshold"):
        assert sweeps.redraw(folder) == []
    (job,) = sweeps.load(folder).jobs
    assert drawn(folder).lines[0].get_ydata() == [job.summary["gp"]]
