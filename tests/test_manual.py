"""The examples in the manual. Blocks marked `python` and `sh` are run; `py` and `text` are not."""

import importlib
import re
import shlex
import tomllib
from pathlib import Path

import pytest
import yaml

from quicksense.sweeps import tasks

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# test_tutorial.py runs the tutorial, as a notebook.
EXAMPLES = [page for page in PAGES if page.name != "tutorial.md"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    words = [shlex.split(line, comments=True) for line in lines]
    return [each[1:] for each in words if each[:1] == ["quicksense"] and "--help" not in each]


def run_python(page):
    namespace = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", [x for x in EXAMPLES if blocks(x, "python")], ids=lambda x: x.name)
def test_python_examples_print_their_answers(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_python(page)
    printed = capsys.readouterr().out
    assert re.search(r"\d", printed) and "nan" not in printed


@pytest.mark.parametrize("page", [x for x in EXAMPLES if commands(x)], ids=lambda x: x.name)
def test_commands_name_real_keys(page, quicksense):
    for words in commands(page):
        if "-m" not in words:
            done = quicksense(shlex.join([*words, "--cfg", "job"]))
            assert done.returncode == 0 and "seed: " in done.stdout, (words, done.stderr)
        # Later commands use the config that this one would have written.
        if any(word.startswith("save_as=") for word in words):
            break


@pytest.mark.slow
@pytest.mark.parametrize("page", [x for x in EXAMPLES if commands(x)], ids=lambda x: x.name)
def test_commands_run(page, quicksense):
    run_python(page)
    for words in commands(page):
        done = quicksense(shlex.join(words))
        assert done.returncode == 0 and "Results are in" in done.stdout, (words, done.stderr)


def test_the_reference_lists_every_task_and_scenario_with_real_functions():
    text = (ROOT / "docs" / "reference.md").read_text()
    scenarios = [path.stem for path in (ROOT / "conf" / "scenario").glob("*.yaml")]
    assert [name for name in (*tasks.NAMES, *scenarios) if f"\n| `{name}` |" not in text] == []
    functions = re.findall(r"`(engine|optim|hardware)\.(\w+)", text)
    assert len(functions) > len(tasks.NAMES)
    for package, name in functions:
        assert name in importlib.import_module(f"quicksense.{package}").__all__


def test_the_contents_list_every_page():
    index = ROOT / "docs" / "index.md"
    listed = re.findall(r"^- \[.*?\]\((.*?)\)", index.read_text(), re.MULTILINE)
    assert set(PAGES) - {(index.parent / path).resolve() for path in listed} == {index}


def test_the_citation_is_of_this_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    assert (citation["version"], citation["license"]) == (project["version"], project["license"])


@pytest.mark.parametrize("page", PAGES, ids=lambda x: x.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.is_file(), path
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
        assert not anchor or anchor in slugs, (path, anchor)
