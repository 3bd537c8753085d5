"""Every key of every task either changes the results or is refused."""

import hashlib
import json
import re
import shutil
import sys
from pathlib import Path
from unittest import mock

import hydra
import numpy as np
import pytest
import scipy
import scripted_uhd
from hasty import hasty_kernels
from key_cases import ACTS, COMMANDS, REFUSED
from omegaconf import OmegaConf
from recordings import BURSTS, bursty, joined, write_sigmf

from quicksense import detectors, engine, hardware, optim
from quicksense.sweeps import tasks
from quicksense.sweeps.runs import launch

CONF = Path(__file__).parents[2] / "conf"
# No task sees these keys, and `test_the_reporting_keys_act` and test_figures.py cover them.
REPORTING = {"figures", "titles"}
REPORTING |= {f"wandb.{key}" for key in ("mode", "project", "entity", "group", "tags")}
# A real run would compile ten kernels for each of these.
ADAPTIVE_LINK = {"signal": "ofdm", "noise_uncertainty_db": 1, "subcarriers": 20, "prefix": 3}
SOURCE_KEYS = {f"scenario.{key}" for key in OmegaConf.load(CONF / "source.yaml")}
# Each of the source's keys acts in task=curve. Other tasks hand them all to this function.
ENTRIES = {
    "tune": (optim, "best_threshold"),
    "false_alarms": (engine, "mean_time_to_false_alarm"),
    "operating": (optim, "operating_curves"),
    "adaptive": (engine, "snr_error"),
    "misjudged": (optim, "misjudged_p"),
    "joint": (optim, "joint_search"),
    "roc": (engine, "roc"),
    "replay": (hardware, "replayed_curve"),
    "scan": (engine, "wideband_scan"),
}
INTERCEPTED = {
    **dict.fromkeys(ENTRIES, SOURCE_KEYS),
    "record": {"usrp.args"},
}
_outputs = {}


def cases(table):
    return [pytest.param(task, case, id=f"{task} {case}") for task in table for case in table[task]]


def key_of(case):
    return case.split()[-1].lstrip("+").partition("=")[0].removesuffix("._target_")


def overrides(task, case):
    """The task's command and the case, where a later value of a key replaces an earlier one."""
    words = f"task={task} figures=false {COMMANDS[task]} {case}".split()
    return sorted({word.partition("=")[0]: word for word in words}.values())


def leaves(node, prefix=""):
    for key, value in node.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        elif key not in ("_target_", "defaults"):
            yield prefix + key


def test_every_key_has_a_case():
    assert COMMANDS.keys() == set(tasks.NAMES)
    assert launch.REPORTING_KEYS == ("wandb", "figures", "titles")
    covered, missing = {}, []
    with hydra.initialize_config_module("quicksense.conf", version_base="1.3"):
        for task in tasks.NAMES:
            config = hydra.compose("config", overrides(task, ""), return_hydra_config=True)
            choices = {k: x for k, x in config.hydra.runtime.choices.items() if "/" not in k}
            keys = {*leaves(OmegaConf.to_container(config)), *choices} - {"task", "experiment"}
            keys -= REPORTING | INTERCEPTED.get(task, set())
            for case in ACTS[task] + REFUSED[task]:
                keys.discard(key := key_of(case))
                group = key.partition(".")[0]
                chosen = dict(word.split("=", 1) for word in overrides(task, case))
                option = chosen.get(group, choices.get(group))
                covered.setdefault(f"{group}/{option}", set()).add(key)
            missing += [f"task={task} {key}" for key in keys if not key.startswith("hydra.")]
    for path in CONF.glob("*/*.yaml"):
        if (group := path.parent.name) not in ("task", "experiment"):
            keys = set(leaves(OmegaConf.to_container(OmegaConf.load(path)), f"{group}."))
            unseen = keys - covered.get(f"{group}/{path.stem}", set())
            missing += [f"{group}={path.stem} {key}" for key in unseen]
    assert not missing


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    a, b = bursty(), bursty(seed=1)
    np.save(folder / "a.npy", joined(a))
    np.save(folder / "b.npy", joined(b))
    np.save(folder / "pairs.npy", a)
    np.save(folder / "weak.npy", bursty(snr=1))
    scipy.io.savemat(folder / "a.mat", {"a": joined(a), "b": joined(b)})
    for name in ("a.dat", "a.ci16"):
        np.array([a, b], "<i2").tofile(folder / name)
    marks = [
        {"core:sample_start": start, "core:label": label}
        for (start, _), label in zip(BURSTS, ["first", "second"], strict=True)
    ]
    write_sigmf(folder / "a", a.astype("i1").tobytes(), "ci8", annotations=marks)
    a[:8].astype("i1").tofile(folder / "pilot.dat")
    b[:8].astype("i1").tofile(folder / "other.dat")
    for snr_db in (0, 3):
        optim.save_detector(folder / f"{snr_db}.json", detectors.cusum(snr_db))
    header = "latitude,longitude,frequency_mhz,power_dbm\n"
    texts = {
        "onsets.csv": "start\n3000\n",
        "my_parts.py": "from quicksense import engine\nclass Weak(engine.Channel):\n"
        "    def sample(self, stream, index): return 0.5\n",
        "near.csv": f"{header}0.1,0.1,570,50\n0.1,0.1,580,50\n",
        "far.csv": f"{header}0.2,0.2,570,50\n",
        "configs/capture/other.yaml": "defaults: [file, _self_]\nnoise: [0, 2000]\n",
        "configs/scenario/other_switching.yaml": "defaults: [switching, _self_]\np: 0.01\n",
        "configs/scenario/other_spikes.yaml": "defaults: [spikes, _self_]\nnoise_std: 0.1\n",
    }
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def radio(monkeypatch):
    """The stand-in for UHD. The list gets the settings that leave no trace in its samples."""
    settings, tune = [], scripted_uhd.TuneRequest.__init__
    monkeypatch.setitem(sys.modules, "uhd", scripted_uhd.MODULE)
    monkeypatch.setitem(sys.modules, "uhd.usrp", scripted_uhd.MODULE.usrp)
    monkeypatch.setattr(scripted_uhd.MultiUSRP, "_events", (500,))
    monkeypatch.setattr(scripted_uhd.MultiUSRP, "set_rx_antenna", lambda _, *x: settings.append(x))
    monkeypatch.setattr(
        scripted_uhd.TuneRequest, "__init__", lambda it, *x: settings.append(x) or tune(it, *x)
    )
    return settings


@pytest.fixture
def attempt(quicksense, samples, radio, tmp_path):
    def run(task, case):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
        radio.clear()
        with hasty_kernels():
            return quicksense(" ".join([*overrides(task, case), "hydra.run.dir=out"]))

    return run


@pytest.fixture
def output(attempt, radio, tmp_path):
    """What a run leaves behind, without the clock's readings and the echo of its settings."""

    def of(task, case):
        if (command := tuple(overrides(task, case))) not in _outputs:
            done = attempt(task, case)
            assert done.returncode == 0, done.stderr
            summary = json.loads((tmp_path / "out/summary.json").read_text())
            files = [*tmp_path.glob("out/*"), *tmp_path.glob("configs/detector/*")]
            contents = {
                path.name: hashlib.sha256(
                    re.sub(rb'"core:(datetime|description)": ".*"', b"", path.read_bytes())
                ).digest()
                for path in files
                if path.is_file() and path.name not in ("summary.json", "timing.csv")
            }
            robust = summary.get("robust_t_se")
            _outputs[command] = contents, robust, list(radio)
        return _outputs[command]

    return of


@pytest.mark.slow
@pytest.mark.parametrize(("task", "case"), cases(ACTS))
def test_the_key_changes_the_results(output, task, case):
    assert output(task, case.rpartition(" ")[0]) != output(task, case)


@pytest.mark.slow
@pytest.mark.parametrize(("task", "case"), cases(REFUSED))
def test_the_key_is_refused_where_it_cannot_act(attempt, tmp_path, task, case):
    done = attempt(task, case)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
    assert key_of(case).rpartition(".")[2] in done.stderr
    assert not (tmp_path / "out/summary.json").exists()


@pytest.mark.slow
def test_trusting_the_format_lets_odd_bytes_through(attempt):
    case = "capture.path=a.dat capture.format=ci16_be"
    assert "trust_format" in attempt("capture", case).stderr
    assert attempt("capture", f"{case} capture.trust_format=true").returncode == 0


@pytest.mark.slow
def test_the_reporting_keys_act(quicksense, monkeypatch, tmp_path):
    import wandb

    started = []

    def init(**options):
        started.append(options)
        raise wandb.errors.UsageError("That is all that this test needs.")

    monkeypatch.setattr(wandb, "init", init)
    keys = "wandb.project=a wandb.entity=b wandb.group=c wandb.tags=[d] hydra.run.dir=out"
    command = f"{COMMANDS['curve']} {keys}"
    assert "wandb.project=a has no effect" in quicksense(command).stderr
    assert quicksense(f"{command} wandb.mode=disabled figures=false").returncode == 0
    assert not started and not list(tmp_path.glob("out/*.png"))
    assert quicksense(f"{command} wandb.mode=offline figures=true").returncode == 0
    (options,) = started
    assert [options[key] for key in ("project", "entity", "group", "tags")] == [*"abc", ["d"]]
    assert options["settings"].mode == "offline" and list(tmp_path.glob("out/*.png"))


def test_a_key_in_a_users_experiment_counts_as_set(quicksense, tmp_path):
    (tmp_path / "configs/experiment").mkdir(parents=True)
    (tmp_path / "configs/experiment/mine.yaml").write_text(
        "# @package _global_\ndefaults:\n  - override /task: scan\ncapture:\n  format: ci8\n"
    )
    assert "capture.format=ci8 has no effect" in quicksense("experiment=mine").stderr


@pytest.mark.slow
def test_a_sweep_may_set_a_key_for_some_of_its_jobs(quicksense):
    command = "-m task=roc pfa=0.1 scenario.k_factor=10"
    assert quicksense(f"{command} scenario.fading=none,rician").returncode == 0
    done = quicksense(f"{command} scenario.snr_db=0,1")
    assert done.returncode == 1 and done.stderr.count("k_factor=10 has no effect") == 2


def test_every_part_of_the_adaptive_study_gets_the_scenarios_link(quicksense, monkeypatch):
    scenarios = []

    def stop(_, scenario, *__, **___):
        scenarios.append(scenario)
        raise engine.InputError("That is all that this test needs.")

    monkeypatch.setattr(
        engine, "snr_error", lambda _, scenario, **__: scenarios.append(scenario) or mock.Mock()
    )
    monkeypatch.setattr(optim, "threshold_table", stop)
    keys = " ".join(f"scenario.{key}={value}" for key, value in ADAPTIVE_LINK.items())
    assert "all that this test needs" in quicksense(f"task=adaptive {keys}").stderr
    assert {type(each) for each in scenarios} == {engine.FixedChange, engine.Appearance}
    assert all(vars(each).items() >= ADAPTIVE_LINK.items() for each in scenarios)


@pytest.mark.parametrize("task", ENTRIES)
def test_the_sources_keys_reach_the_engine(attempt, monkeypatch, task):
    def stop(*arguments, **keywords):
        sources = [x for x in (*arguments, *keywords.values()) if isinstance(x, engine.Source)]
        found.append(vars(sources[0]) if sources else keywords)
        raise engine.InputError("That is all that this test needs.")

    found, keys = [], {"noise_db": 1, "impulse_probability": 0.1, "impulse_db": 3, "rate": 5}
    monkeypatch.setattr(*ENTRIES[task], stop)
    done = attempt(task, " ".join(f"scenario.{key}={value}" for key, value in keys.items()))
    assert "all that this test needs" in done.stderr
    assert found[0].items() >= keys.items()
    assert {f"scenario.{key}" for key in found[0]} >= SOURCE_KEYS - {
        "scenario.noise",
        "scenario.signal",
    }


def test_the_device_arguments_reach_the_recorder(quicksense, monkeypatch):
    def record(_, **keywords):
        raise engine.InputError(f"It got {keywords['args']}.")

    monkeypatch.setattr(hardware, "record", record)
    assert "It got type=b200." in quicksense("task=record usrp.frequency=1e9").stderr
