"""Ranking detectors on equal terms."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...detectors.contract import Detector, check_detector
from ...detectors.support import checks
from ...detectors.support.labels import labelled
from ...engine.measures import Cost
from ...engine.models.scenarios import Scenario, check_scenario
from ...engine.montecarlo.driver import stopping_rule
from ...engine.montecarlo.progress import Report, parts, stage
from ...engine.montecarlo.streams import derived_seed
from ...engine.penalties import DEFAULT_PENALTIES
from ...engine.sequential.paired import Comparison, Entry, paired_comparison
from .grid import best_threshold
from .target import threshold_for

_SEARCH = 4
_SEARCH_SHARE = 0.7


@stage()
def compare(
    detectors: Sequence[Detector] | Mapping[str, Detector],
    scenario: Scenario,
    thresholds: Any = None,
    *,
    mtfa: float | None = None,
    pfa: float | None = None,
    dfa: float | None = None,
    penalties: Cost = DEFAULT_PENALTIES,
    estimator: str = "auto",
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    progress: bool | Report = True,
) -> Comparison:
    """Rank detectors on the same samples, with paired differences and their errors.

    By default each has its own best threshold, and they are ranked by GP, as they are with one of
    `thresholds` for each. With one of `mtfa`, `pfa` and `dfa`, each has the threshold that meets
    that target, and they are ranked by `conditional_delay`, whose error includes the threshold's.
    Thresholds are chosen on other samples. The other keywords are those of `engine.delay_curve`.
    """
    named = labelled(detectors, check_detector)
    check_scenario(scenario)
    checks.choice("estimator", estimator, ("auto", "plain", "posterior"))
    stopping_rule(realizations, precision)
    target = {k: x for k, x in {"mtfa": mtfa, "pfa": pfa, "dfa": dfa}.items() if x is not None}
    search: dict[str, Any] = {"seed": derived_seed(0, _SEARCH), "progress": progress}

    def entry(detector: Detector) -> Entry:
        if target:
            met = threshold_for(detector, scenario, **target, **search).finished()
            return Entry(detector, met.threshold, met.threshold_se)
        options = {"penalties": penalties, "precision": precision, "rare_alarms": False}
        best = best_threshold(detector, scenario, realizations=realizations, **options, **search)
        best.curve.finished()
        return Entry(detector, best.threshold)

    if thresholds is None:
        with stage(0, _SEARCH_SHARE):
            entries = [entry(detector) for detector in parts(named.values(), progress)]
    else:
        levels = checks.number_list("thresholds", thresholds, -1e30, 1e30, 4096)
        if target or len(levels) != len(named):
            raise checks.InputError(
                f"thresholds must hold one value for each of the {len(named)} detectors, and takes "
                f"the place of a target, but it is {thresholds!r}."
            )
        entries = list(map(Entry, named.values(), levels))
    with stage(_SEARCH_SHARE * (thresholds is None), 1):
        return paired_comparison(
            dict(zip(named, entries, strict=True)),
            scenario,
            "conditional_delay" if target else "gp",
            penalties,
            estimator,
            realizations=realizations,
            precision=precision,
            seed=seed,
            progress=progress,
        )
