"""The keys of the tasks that evaluate sequential detectors."""

from .common import (
    DELAYS,
    DETECTOR,
    FUSION,
    LIMITS,
    LINK,
    PENALTIES,
    SMALL,
    SOURCE,
    TIMING,
    UNUSED_LINK,
)

COMMANDS = {
    "curve": f"detector=cusum thresholds=[3] {SMALL}",
    "false_alarms": "thresholds=[2]",
    "adaptive": f"detector=glr_cusum true_snr_db=[3] table_snr_db=[3] scenario.horizon=64 {SMALL}",
    "misjudged": f"detector=cusum assumed_p=[0.01] {SMALL}",
    "sprt": SMALL,
}
ACTS = {
    "curve": [
        *LIMITS,
        *DELAYS,
        *LINK,
        *SOURCE,
        "scenario.rate=1e6",
        "scenario.gains_db=[0,0]",
        "scenario.gains_db=[0,0] scenario.shared_waveform=true",
        FUSION,
        "thresholds=[4]",
        "estimator=plain",
    ],
    "false_alarms": [
        *(f"method=simulation {SMALL} {case}" for case in LIMITS[:2]),
        "method=simulation precision=0.05",
        "estimator=plain",
        FUSION,
        *DETECTOR,
        "scenario.snr_db=1",
        "detector=shiryaev scenario.p=0.01",
        "scenario.noise_uncertainty_db=1",
        "thresholds=[3]",
        "method=simulation",
    ],
    "adaptive": [
        *LIMITS,
        *TIMING,
        *PENALTIES,
        "detector=lc_glr_shiryaev",
        "scenario=mobile",
        "true_snr_db=[4]",
        "table_snr_db=[0]",
        "change=10",
    ],
    "misjudged": [*LIMITS, *DELAYS, *LINK, "assumed_p=[0.02]"],
    "sprt": [*LIMITS, "scenario.snr_db=1", "pfa=0.01", "pmd=0.01"],
}
REFUSED = {
    "curve": [*UNUSED_LINK, "fusion=or", "realizations=null estimator=exact realizations=2000"],
    "false_alarms": [
        *UNUSED_LINK,
        "realizations=1000",
        "scenario=rayleigh",
        "scenario.shadowing_db=3",
        "scenario.duration=5",
        "scenario.p=0.01",
        "scenario.horizon=50",
        "scenario.signal=bpsk",
        "scenario.fading=rayleigh",
    ],
    "adaptive": [
        *UNUSED_LINK,
        "scenario.fading=rician",
        "scenario=rayleigh",
        "scenario.shadowing_db=3",
    ],
    "misjudged": [*UNUSED_LINK, "detector=shiryaev detector.p=0.1"],
    "sprt": ["+scenario.p=0.01"],
}
