"""The keys of task=joint."""

from .common import DETECTOR, FUSION, LIMITS, PENALTIES, SMALL, TIMING

_FREED = "t_se=null t_tr=null"
_ADAPTIVE = f"scheme=adaptive {_FREED} thresholds=-2 resume_thresholds=-3"

COMMANDS = {
    "joint": f"t_se=2 t_tr=9 thresholds=1 scenario.horizon=300 {SMALL}",
}
ACTS = {
    "joint": [
        *LIMITS,
        *TIMING,
        *PENALTIES,
        *DETECTOR,
        "scenario=other_switching",
        "scenario.p_off=0.1",
        f"resume_thresholds=1 {FUSION}",
        "t_tr=[8,9,30] method=exhaustive",
        "estimator=plain",
        "t_se=3",
        "t_tr=10",
        "thresholds=2",
        "resume_thresholds=2",
        "t_tr=null frame=13 frame=14",
        "guard=2",
        "resume_thresholds=2 sample_by_sample=true",
        "t_tr=null frame=13 robust.snr_db=[5]",
        "t_se=2..5 t_tr=null frame=13 robust.snr_db=[5] robust.tolerance=0",
        "t_se=5 two_thresholds=true",
        "t_tr=[9,60] max_interfering=0.25",
        *(f"{_ADAPTIVE} {x}" for x in (*LIMITS, *PENALTIES[1:], "guard=2", "max_t_tr=5")),
        f"{_ADAPTIVE} thresholds=-1",
        f"{_ADAPTIVE} resume_thresholds=-4",
        f"{_ADAPTIVE} thresholds=[-4,-2] max_interfering=0.01",
    ],
}
REFUSED = {
    "joint": [
        "realizations=null estimator=exact realizations=2000",
        "robust.tolerance=5",
        "resume_thresholds=2 two_thresholds=true",
        "max_t_tr=5",
        "schedule=0.json",
        "pd=0.5",
        f"{_ADAPTIVE} scheme=other",
        *(f"{_ADAPTIVE} {x}" for x in ("t_se=3", "detector=shiryaev", "method=exhaustive")),
    ],
}
