"""The choice between an exact answer and a simulated one."""

from ..detectors.support import checks

ESTIMATORS = ("auto", "plain", "exact")
"""Those that every evaluation takes."""


def implied_method(method: str, estimator: str) -> str:
    """Resolve `method` and `estimator` to one of "auto", "exact" and "simulation"."""
    checks.choice("method", method, ("auto", "exact", "simulation"))
    implied = {"auto": method, "exact": "exact"}.get(estimator, "simulation")
    if method not in ("auto", implied):
        doing = "solves" if estimator == "exact" else "simulates"
        raise checks.InputError(f"estimator={estimator} {doing}, but method is {method}. Drop one.")
    return implied
