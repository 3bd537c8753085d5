"""The keys of the tasks that evaluate blocks."""

from .common import LIMITS, LINK, SMALL, SPARSE, UNUSED_LINK

COMMANDS = {
    "roc": "pfa=0.1",
    "recovery": f"solver=omp {SPARSE} measurements=16 {SMALL}",
}
ACTS = {
    "roc": [
        *(f"{SMALL} {case}" for case in LIMITS),
        *(f"{SMALL} detector=covariance {case}" if "signal" in case else case for case in LINK),
        "detector=matched_filter",
        "scenario=sparse",
        "scenario=sparse fusion=or scenario.gains_db=[0,0] scenario.gains_db=[0,3]",
        "scenario=cooperative fusion=or fusion=and",
        "scenario.snr_db=-5",
        "scenario.samples=50",
        "fusion=or scenario.gains_db=[0,0] scenario.gains_db=[0,3]",
        "scenario.fading=rayleigh scenario.admissible_db=-15",
        "scenario.fading=rayleigh scenario.admissible_db=-15 scenario.weak_signal=false",
        "pfa=0.2",
        "pfa=null thresholds=110",
        "detector=[energy,geolocation] own_thresholds=true",
        "detector=[energy,geolocation] own_thresholds=true pfa=0.2",
        "snr_db=[-5]",
        "scenario.noise_uncertainty_db=1 worst_case=true",
        "estimator=plain",
        "max_se=0.01",
        "method=simulation",
    ],
    "recovery": [
        *LIMITS[:2],
        "realizations=5000 precision=0.5",
        "solver=basis_pursuit",
        "matrix=toeplitz",
        "scenario=other_spikes",
        "solver.spikes=2",
        "scenario.length=33",
        "scenario.spikes=2",
        "scenario.noise_std=0.1",
        "scenario.is_complex=true",
        "measurements=17",
        "matrix=logistic assumed.r=3.91",
        "matrix=logistic assumed.start=0.4",
    ],
}
REFUSED = {
    "roc": [
        *UNUSED_LINK,
        "scenario.weak_signal=false",
        "scenario=sparse scenario.noise_std=0.1",
        "snr_db=[-5] scenario.snr_db=-3",
        "method=exact realizations=1000",
        "method=exact precision=0.01",
        "estimator=exact max_se=0.01",
        "worst_case=true",
        "own_thresholds=true",
        "detector=geolocation own_thresholds=true pfa=0.2",
        "detector=geolocation own_thresholds=true pfa=null thresholds=1",
        "scenario=cooperative fusion=likelihood detector=covariance",
    ],
    "recovery": ["assumed.r=3.91"],
}
