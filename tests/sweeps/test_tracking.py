"""The real W&B client, offline, judged by the records that it writes."""

import json
import os
import re
import shlex
import struct
from pathlib import Path
from unittest import mock

import pytest
import wandb
import yaml
from wandb import wandb_agent
from wandb.proto.wandb_internal_pb2 import Record

from quicksense import sweeps

SMALL = "detector=cusum thresholds=[2,5] realizations=2000"
MANUAL = Path(__file__).parents[2] / "docs" / "sweeps.md"
BLOCK, FILE_HEADER, CHUNK_HEADER = 32_768, 7, struct.Struct("<IHB")


@pytest.fixture(autouse=True)
def fresh_client():
    yield
    wandb.teardown()


def records(folder, kind):
    """The records of one kind in the folder's only run, whose file is a LevelDB log."""
    (path,) = folder.glob("wandb/offline-run-*/*.wandb")
    data, at, pending, found = path.read_bytes(), FILE_HEADER, b"", []
    while at + CHUNK_HEADER.size <= len(data):
        if -at % BLOCK in range(1, CHUNK_HEADER.size):
            at += -at % BLOCK
            continue
        _, length, part = CHUNK_HEADER.unpack_from(data, at)
        at += CHUNK_HEADER.size + length
        pending += data[at - length : at]
        if part in (1, 4):
            found.append(Record.FromString(pending))
            pending = b""
    return [getattr(record, kind) for record in found if record.WhichOneof("record_type") == kind]


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def test_each_job_is_one_run_and_a_failed_job_shows_as_failed(quicksense, tmp_path):
    done = quicksense(f"-m {SMALL} scenario.snr_db=1,99 wandb.mode=offline hydra.sweep.dir=all")
    assert done.returncode == 1 and "W&B" not in done.stderr
    (good,), (bad,) = (list(tmp_path.glob(f"all/*snr_db_{value}_*")) for value in (1, 99))
    runs = [records(folder, "run")[0] for folder in (good, bad)]
    assert runs[0].run_id != runs[1].run_id and runs[0].run_group == runs[1].run_group != ""
    assert [records(folder, "exit")[0].exit_code for folder in (good, bad)] == [0, 1]
    assert values(runs[0].config.update)["detector"]["snr_db"] == 1

    summary = values(item for record in records(good, "summary") for item in record.update)
    assert summary["gp"] == sweeps.load(good).jobs[0].summary["gp"]
    history = values(item for record in records(good, "history") for item in record.item)
    assert history["cusum/realizations"] == 2000
    (files,) = good.glob("wandb/offline-run-*/files")
    assert (files / history["gp_against_threshold.path"]).is_file()
    assert len(json.loads((files / history["results.path"]).read_text())["data"]) == 2
    assert (files / "results.csv").read_bytes() == (good / "results.csv").read_bytes()
    told = {each.path for record in records(good, "files") for each in record.files}
    assert told >= {"results.csv", "summary.json", "gp_against_threshold.pdf"}
    assert all((files / name).is_file() for name in told)
    assert not any(path.is_symlink() for path in files.rglob("*"))
    staged = [
        entry.local_path
        for record in records(good, "artifact")
        for entry in record.manifest.contents
    ]
    assert staged and all(path.startswith(str(good)) for path in staged)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [("", ["p", "g", "a", "b"]), ("wandb.project=q wandb.group=h wandb.tags=[c]", ["q", "h", "c"])],
)
def test_wandbs_variables_act_unless_a_key_is_set(
    quicksense, tmp_path, monkeypatch, keys, expected
):
    for name, value in {"PROJECT": "p", "RUN_GROUP": "g", "TAGS": "a,b"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    done = quicksense(f"{SMALL} figures=false wandb.mode=offline {keys} hydra.run.dir=out")
    assert done.returncode == 0, done.stderr
    run = records(tmp_path / "out", "run")[0]
    assert [run.project, run.run_group, *run.tags] == expected


def test_the_manuals_variables_hide_the_machine(quicksense, tmp_path, monkeypatch):
    for name, value in re.findall(r"(WANDB_\w+)=(true|false|anonymous)", MANUAL.read_text()):
        monkeypatch.setenv(name, value)
    assert quicksense(f"{SMALL} figures=false wandb.mode=offline hydra.run.dir=out").returncode == 0
    run = records(out := tmp_path / "out", "run")[0]
    assert (run.host, run.project) == ("anonymous", "quicksense")
    assert not records(out, "environment") and not records(out, "stats")
    assert not list(out.rglob("requirements.txt"))


def test_the_manuals_recipe_gives_an_agent_its_metric(quicksense, tmp_path, monkeypatch):
    """W&B's agent builds the command and the environment, for a trial that the test chooses."""
    (text,) = re.findall(r"```yaml\n(# search.yaml.*?)```", MANUAL.read_text(), re.DOTALL)
    recipe = yaml.safe_load(text.replace("wandb.mode=online", "wandb.mode=offline"))
    trial = {"detector.snr_db": {"value": -2.5}}
    assert recipe["parameters"].keys() == trial.keys()
    agent = mock.MagicMock(_sweep_command=recipe["command"], _function=None, _in_jupyter=False)
    monkeypatch.setenv("WANDB_SWEEP_ID", "search1")
    monkeypatch.setenv("WANDB_PROJECT", "thesis")
    with mock.patch.dict(os.environ), mock.patch.object(wandb_agent, "AgentProcess") as process:
        order = {"run_id": "trial1", "program": recipe["program"], "args": trial}
        wandb_agent.Agent._command_run(agent, order)
        program, *words = process.call_args.kwargs["command"]
        done = quicksense(shlex.join([*words, "figures=false"]))
        assert (program, done.returncode, done.stderr) == ("quicksense", 0, "")
        assert "would get no result" in quicksense("detector=cusum").stderr
        assert "without -m" in quicksense(f"-m {SMALL} wandb.mode=offline").stderr

    (job,) = sweeps.load(*Path("search").iterdir()).jobs
    assert job.summary["config"]["detector"]["snr_db"] == -2.5
    run = records(job.folder, "run")[0]
    assert (run.sweep_id, run.run_id, run.project) == ("search1", "trial1", "thesis")
    history = values(item for record in records(job.folder, "history") for item in record.item)
    assert history[recipe["metric"]["name"]] == job.summary["gp"]


def test_tuning_curves_are_logged(quicksense, tmp_path):
    command = "task=tune method=gradient scenario.p=0.05 start=1 steps=30 figures=false"
    assert quicksense(f"{command} wandb.mode=offline hydra.run.dir=out").returncode == 0
    history = [values(record.item) for record in records(tmp_path / "out", "history")]
    thresholds = [
        row["tuning cusum/threshold"] for row in history if "tuning cusum/threshold" in row
    ]
    saved = (tmp_path / "out" / "convergence.csv").read_text().splitlines()[1:]
    assert 1 < len(thresholds) == len(saved) <= 30 and thresholds[0] == 1 > thresholds[-1]


@pytest.mark.parametrize("has_key", [False, True])
def test_a_missing_key_or_server_falls_back_to_offline(quicksense, tmp_path, monkeypatch, has_key):
    real_init = wandb.init

    def offline_only(**options):
        if options["settings"].mode != "offline":
            assert has_key
            raise wandb.errors.CommError("timed out")
        return real_init(**options)

    monkeypatch.setattr(wandb, "login", lambda verify, prompt: has_key and not (verify or prompt))
    monkeypatch.setattr(wandb, "init", offline_only)
    done = quicksense(f"{SMALL} figures=false wandb.mode=online hydra.run.dir=out")
    assert done.returncode == 0 and ("timed out" if has_key else "wandb login") in done.stderr
    assert records(tmp_path / "out", "exit")[0].exit_code == 0


def test_a_failed_upload_loses_no_result(quicksense, monkeypatch):
    monkeypatch.setattr(wandb, "Table", None)
    done = quicksense(f"{SMALL} figures=false wandb.mode=offline hydra.run.dir=out")
    assert done.returncode == 0 and "W&B could not take the results" in done.stderr
    assert len(sweeps.load("out").table) == 2


def test_nothing_is_tracked_unless_asked(quicksense, tmp_path, monkeypatch):
    monkeypatch.setattr(wandb, "init", None)
    done = quicksense(f"{SMALL} figures=false")
    assert done.returncode == 0 and not done.stderr and not list(tmp_path.rglob("wandb"))
