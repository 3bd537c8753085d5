"""Which rows of a saved job are its answer, and what a loaded job or sweep prints."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...engine.display.cells import Table
from ...engine.display.listing import Best, Layout, best_by
from ...engine.display.names import axis_label, heading
from ...engine.display.text import counted, how_it_ran
from .grids import SERIES, columns_of, task_of
from .storage import Row

if TYPE_CHECKING:
    from .loading import Job

CHOOSING_TASKS = ("curve", "tune", "joint", "replay")
_CURVE = ("threshold", "gp", "dd", "dfa")
_MAIN_COLUMNS = {
    "curve": _CURVE,
    "replay": _CURVE,
    "tune": (*_CURVE, "measure", "target"),
    "adaptive": ("snr_db", *_CURVE),
    "misjudged": ("assumed_p", *_CURVE),
    "false_alarms": ("threshold", "mtfa"),
    "operating": ("threshold", "mtfa", "zero_state", "steady_state", "worst_case"),
    "joint": ("t_se", "t_tr", "threshold", "resume_threshold", "gc", "throughput"),
    "roc": ("snr_db", "pfa", "pd", "threshold", "samples"),
    "recovery": ("measurements", "error", "mse", "success"),
    "sprt": ("pfa", "pmd", "samples_h0", "samples_h1"),
    "scan": ("channel", "low", "high", "nyquist", "compressed"),
    "capture": ("segment", "start", "stop", "alarm", "snr_db"),
    "occupancy": ("segment", "start", "stop", "low", "high", "snr_db"),
    "traffic": ("p", "p_off", "snr_db", "arrivals", "departures"),
    "record": ("segment", "frequency", "start", "stop"),
}


def best_places(job: "Job") -> list[int]:
    """The row that the job reported for each detector. Other tasks than these choose none."""
    task, rows = task_of(job), job.rows
    if task not in CHOOSING_TASKS:
        return []
    if task in ("tune", "joint"):
        # They save only their winners, and after those of frames the timings that tie with them.
        return [place for place, row in enumerate(rows) if not row.get("rank")]
    curves: dict[tuple[Any, Any], list[int]] = {}
    for place, row in enumerate(rows):
        curves.setdefault((row["detector"], row.get("samples")), []).append(place)
    answers = job.summary.get("detectors", {})

    def order(place: int) -> tuple[bool, float]:
        # A threshold that was chosen on other samples need not have the least GP on these.
        row = rows[place]
        chosen = answers.get(str(row["detector"]), {}).get("threshold")
        return row["threshold"] != chosen, float("inf") if row["gp"] is None else row["gp"]

    return [min(places, key=order) for places in curves.values()]


def of_job(job: "Job") -> Layout:
    """All its rows, with the best of those that it chose marked."""
    layout = _layout([job], list(job.rows), [])
    places = best_places(job)
    best = _best([job], columns_of([job.rows[place] for place in places]), layout)
    swept = [f"{key}={value}" for key, value in job.swept.items() if key != "task"]
    return layout._replace(
        subject=" ".join([layout.subject, *swept]),
        best=best and Best(places[best.row], "The best row"),
    )


def of_jobs(
    jobs: Sequence["Job"], labelled: list[list[Row]], keys: list[str], failures: list[Row]
) -> Layout:
    """The best rows of each job that has some, and all the rows of the others."""
    notes = [f"Failed: {' '.join(x['overrides'])}: {x['error']}" for x in failures]
    count = counted(len(jobs), "job") + (f" and {len(failures):,} that failed" if failures else "")
    chosen = [best_places(job) for job in jobs]
    rows = [
        rows[place]
        for rows, places in zip(labelled, chosen, strict=True)
        for place in places or range(len(rows))
    ]
    layout = _layout(jobs, rows, keys)
    # The best of several seeds would only be the luckiest.
    if jobs and all(chosen) and "seed" not in keys:
        layout = layout._replace(best=_best(jobs, layout.table or {}, layout))
    if empty := [job.folder.name for job in jobs if not job.rows]:
        notes.insert(0, f"No rows from {counted(len(empty), 'job')}: {', '.join(empty)}")
    if len(rows) < (total := sum(map(len, labelled))):
        notes.insert(0, f"Only each job's best rows are listed, of {total:,} in all.")
    return layout._replace(facts=", ".join(filter(None, [count, layout.facts])), notes=notes)


def _layout(jobs: Sequence["Job"], rows: list[Row], keys: list[str]) -> Layout:
    table, tasks = columns_of(rows), list(dict.fromkeys(map(task_of, jobs)))
    own = [*SERIES, *(name for task in tasks for name in _MAIN_COLUMNS.get(task, table))]
    columns = [*keys, *(x for x in own if x in table and not _repeats_a_key(x, keys, rows))]
    if any(_merit(job) == "conditional_delay" for job in jobs):
        columns = [*(x for x in columns if x not in ("dd", "dfa")), "conditional_delay", "pfa"]
    headings = {key: f"{heading(key)} as set" for key in keys if key.startswith("swept.")}
    headings |= {"samples": "Samples"} if "replay" in tasks else {}
    # The headline names the user's measure, if one took the place of the penalty.
    labels = {_headline(job) for job in jobs if _merit(job) == "gp"}
    if any(label.startswith("Mean of") for label in labels):
        headings["gp"] = labels.pop() if len(labels) == 1 else "Penalty"
    subject = f"task={','.join(tasks)}" if any(tasks) else ""
    return Layout(columns, subject, facts=_effort(jobs, rows), headings=headings, table=table)


def _repeats_a_key(name: str, keys: list[str], rows: list[Row]) -> bool:
    """As the SNR of a ROC does in a sweep over the scenario's."""
    return any(
        all(row.get(key) == row.get(name) for row in rows)
        for key in keys
        if heading(key) == heading(name)
    )


def _effort(jobs: Sequence["Job"], rows: list[Row]) -> str:
    """The realizations of the rows, and why the jobs stopped if they agree on that."""
    counts = {row["realizations"] for row in rows if row.get("realizations") is not None}
    reasons = {job.summary.get("stopped") for job in jobs}
    stopped = reasons.pop() if len(reasons) == 1 else None
    if is_cut_short := any(job.summary.get("interrupted") for job in jobs):
        stopped = "interrupted"
    if not counts:
        return "stopped by Ctrl-C" if is_cut_short else ""
    simulated = counts - {0}
    start = "exact or " if simulated and 0 in counts else ""
    start += f"{min(simulated):,} to " if len(simulated) > 1 else ""
    return start + how_it_ran(max(counts), stopped)


def _headline(job: "Job") -> str:
    return job.summary.get("headline", {}).get("label", "")


def _merit(job: "Job") -> str:
    """The column by which a job of a task that chooses is judged."""
    config = job.summary["config"]
    if task_of(job) == "joint":
        is_limited = config.get("scheme") == "block" or config.get("max_interfering") is not None
        return "throughput" if is_limited else "gc"
    return "conditional_delay" if _headline(job) == axis_label("conditional_delay") else "gp"


def _best(jobs: Sequence["Job"], table: Table, layout: Layout) -> Best | None:
    """The best of the chosen rows, if the jobs are judged alike."""
    (name, _), *others = {(_merit(job), _headline(job)) for job in jobs}
    if others or name not in table:
        return None
    values = table[name].astype(float)
    if "replay" in map(task_of, jobs):
        values[table["samples"] == "simulated"] = float("nan")
    return best_by(name, values, layout.headings, most=name == "throughput")
