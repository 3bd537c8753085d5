"""The keys of task=tune."""

from .common import DELAYS, FUSION, LINK, PENALTIES, UNUSED_LINK

GRADIENT = "method=gradient scenario.p=0.05"
TUNED = f"{GRADIENT} parameters=[snr_db]"
ACROSS = f"{GRADIENT} across.values=[1,3]"
COMMANDS = {
    "tune": "precision=0.05",
}
ACTS = {
    "tune": [
        *DELAYS,
        *LINK,
        FUSION,
        "method=grid seed=1",
        "realizations=1000",
        "method=grid precision=0.002",
        "method=grid",
        "estimator=plain",
        "save_as=mine",
        "target.dfa=0.5",
        "target.pfa=0.1",
        "target.pfa=0.1 realizations=5000",
        "target.mtfa=100",
        "target.mtfa=100 estimator=plain",
        "target.mtfa=100 scenario.snr_db=1",
        "target.mtfa=100 scenario.noise_uncertainty_db=1",
        f"{GRADIENT} start=0.7",
        f"{GRADIENT} parameters=[snr_db]",
        f"{GRADIENT} steps=2",
        f"{GRADIENT} step_realizations=1000",
        f"{GRADIENT} steps=30 learning_rate=0.1",
        f"{TUNED} target.pfa=0.1",
        f"{TUNED} target.mtfa=100",
        f"{TUNED} scenario.noise=a.npy held_out=0.5",
        ACROSS,
        f"{ACROSS} across.key=noise_db",
        f"{ACROSS} across.over=worst",
    ],
}
REFUSED = {
    "tune": [
        *UNUSED_LINK,
        "estimator=bogus",
        "method=exact estimator=plain",
        "method=exact realizations=1000",
        "method=grid steps=3",
        f"{GRADIENT} held_out=0.5",
        f"{TUNED} target.dfa=1",
        f"{TUNED} target.mtfa=1e13",
        "across.key=p",
        "across.over=worst",
        "across.values=3",
        "across.values=[1,3] across.key=bogus",
        *(f"target.pfa=0.1 {case}" for case in PENALTIES),
        *(
            f"target.mtfa=100 {case}"
            for case in (
                "realizations=1000",
                "detector.snr_db=0 scenario.snr_db=1",
                "scenario.p=0.01",
                "scenario.horizon=50",
                "scenario.signal=bpsk",
                "scenario.fading=rayleigh",
            )
        ),
    ],
}
