"""The keys of task=joint."""

from .common import DETECTOR, FUSION, LIMITS, PENALTIES, SMALL, TIMING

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
    ],
}
REFUSED = {
    "joint": ["realizations=null estimator=exact realizations=2000", "robust.tolerance=5"],
}
