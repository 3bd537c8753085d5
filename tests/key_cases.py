"""For every key of the command: a change that must alter the results, or that must be refused.

A case is some overrides. The last is the change, and those before it are its setting.
"""

SMALL = "realizations=1000"
CAPTURE = "capture.path=a.npy"
SPARSE = "scenario.length=32 scenario.spikes=3"
SITE = (
    "scenario=site scenario.path=near.csv scenario.latitude=0 scenario.longitude=0 "
    "scenario.frequency_mhz=570 scenario.loss_db=60"
)
COMMANDS = {
    "curve": f"detector=cusum thresholds=[3] {SMALL}",
    "tune": "precision=0.05",
    "false_alarms": "thresholds=[2]",
    "adaptive": f"detector=glr_cusum true_snr_db=[3] table_snr_db=[3] scenario.horizon=64 {SMALL}",
    "misjudged": f"detector=cusum assumed_p=[0.01] {SMALL}",
    "sprt": SMALL,
    "joint": f"t_se=2 t_tr=9 thresholds=1 scenario.horizon=300 {SMALL}",
    "capture": CAPTURE,
    "replay": f"{CAPTURE} thresholds=[3] {SMALL}",
    "record": "usrp.frequency=1e9 usrp.rate=80 usrp.settle=10",
    "roc": "pfa=0.1",
    "recovery": f"solver=omp {SPARSE} measurements=16 {SMALL}",
    "scan": "length=64 channels=12 pfa=0.1",
}

LIMITS = ["seed=1", "realizations=1100", "realizations=null precision=0.1 precision=0.002"]
TIMING = ["scenario.snr_db=1", "scenario.p=0.01", "scenario.horizon=50"]
PENALTIES = ["penalties=bands", "penalties.interference=0.9", "penalties.waste=0.3"]
LINK = [
    "scenario.signal=bpsk",
    "scenario.fading=rician",
    "scenario.noise_uncertainty_db=1",
    "scenario.fading=rician scenario.k_factor=1",
    "scenario.signal=bpsk scenario.samples_per_symbol=2",
    "scenario.signal=ofdm scenario.subcarriers=20",
    "scenario.signal=ofdm scenario.prefix=3",
]
SOURCE = [
    "scenario.fading=nakagami scenario.m=1",
    "scenario.fading=rayleigh scenario.doppler=0.01",
    "scenario.shadowing_db=3",
    "+scenario.channel._target_=my_parts.Weak",
    "scenario.noise=b.npy",
    "scenario.noise_correlation=0.5",
    "scenario.noise_db=1",
    "scenario.impulse_probability=0.1",
    "scenario.impulse_probability=0.1 scenario.impulse_db=3",
    "scenario.duration=5",
]
FUSION = "scenario.gains_db=[0,0] fusion=or"
UNUSED_LINK = [
    "scenario.m=1",
    "scenario.impulse_db=3",
    "scenario.shared_waveform=false",
    "scenario.k_factor=1",
    "scenario.samples_per_symbol=2",
    "scenario.subcarriers=20",
    "scenario.prefix=3",
]
DETECTOR = ["detector=shiryaev", "detector.snr_db=2"]
DELAYS = [*TIMING, *PENALTIES, *DETECTOR, "scenario=rayleigh"]
FILE = [
    "capture.path=b.npy",
    "capture=other",
    "capture.noise=[0,2000]",
    "capture.path=a.dat capture.trust_format=true capture.format=ci16_le capture.format=ci8",
    "capture.path=a.ci16 capture.channel=0 capture.channels=2",
    "capture.path=a.ci16 capture.channels=2 capture.channel=0 capture.channel=1",
    "capture.path=a.mat capture.variable=a capture.variable=b",
    "capture.path=pairs.npy capture.channel=0 capture.streams=columns",
]
UNUSED_FILE = [
    "capture.channels=2",
    "capture.streams=rows",
    "capture.variable=a",
    "capture.trust_format=true",
]
GRADIENT = "method=gradient steps=30 scenario.p=0.05"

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
        f"{GRADIENT} steps=31",
        f"{GRADIENT} step_realizations=1000",
        f"{GRADIENT} learning_rate=0.1",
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
    "capture": [
        *FILE,
        "capture.rate=1e6",
        "capture.path=a.sigmf-meta capture.rate=1e6",
        *DETECTOR,
        "seed=1",
        "mtfa=1e4",
        "threshold=20",
        "resume_threshold=3",
        "detector=energy mtfa=1e4 block=100",
        "scenario.snr_db=1",
        "detector=geolocation threshold=0 scenario.snr_db=1",
        "detector=shiryaev scenario.p=0.01",
        "onsets.path=onsets.csv",
        "onsets.path=a.sigmf-meta onsets.label=first onsets.label=second",
    ],
    "replay": [
        *LIMITS,
        *TIMING,
        *PENALTIES,
        *DETECTOR,
        *FILE,
        "capture.rate=1e6",
        "scenario.fading=rayleigh",
        "signal=[3000,4000]",
        "signal=[3000,4000] scenario.snr_db=0",
        "thresholds=[4]",
    ],
    "record": [
        "output=elsewhere",
        "usrp.frequency=2e9",
        "usrp.rate=160",
        "usrp.seconds=2",
        "usrp.gain=20",
        "usrp.channels=1",
        "usrp.antenna=RX2",
        "usrp.lo_offset=5",
        "usrp.settle=20",
    ],
    "roc": [
        *(f"{SMALL} {case}" for case in LIMITS),
        *(f"{SMALL} detector=covariance {case}" for case in LINK),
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
    "scan": [
        *LIMITS,
        *(f"{CAPTURE} {case}" for case in (*FILE, "seed=1", "realizations=50", "floor=white")),
        CAPTURE,
        "solver=basis_pursuit",
        "matrix=toeplitz",
        "solver.spikes=4",
        "channels=16",
        "ratio=0.25",
        "length=96",
        "pfa=0.2",
        "scenario.occupied=[2]",
        "scenario.snr_db=0",
        "scenario.spikes=4",
    ],
}

REFUSED = {
    "curve": [*UNUSED_LINK, "fusion=or", "realizations=null estimator=exact realizations=2000"],
    "tune": [
        *UNUSED_LINK,
        "estimator=bogus",
        "method=exact estimator=plain",
        "method=exact realizations=1000",
        "method=grid steps=3",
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
    "joint": ["realizations=null estimator=exact realizations=2000", "robust.tolerance=5"],
    "capture": [
        *UNUSED_FILE,
        "realizations=1000",
        "precision=0.01",
        "block=100",
        "scenario.p=0.01",
        "+scenario.fading=rayleigh",
        "detector=glr_cusum scenario.snr_db=1",
        "detector=energy scenario.snr_db=1",
        "detector=energy resume_threshold=3",
        "threshold=20 seed=1",
        "threshold=20 resume_threshold=3 mtfa=1e4",
        "onsets.label=first",
        "onsets.path=onsets.csv onsets.label=first",
    ],
    "replay": [
        *UNUSED_FILE,
        "scenario.noise=b.npy",
        "scenario.noise_correlation=0.5",
        "signal=[3000,4000] scenario.fading=rayleigh",
        "signal=[3000,4000] detector=glr_cusum scenario.snr_db=1",
    ],
    "record": ["seed=1", "realizations=1000", "precision=0.01"],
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
    "scan": [
        *(f"{CAPTURE} {case}" for case in UNUSED_FILE),
        *UNUSED_FILE,
        "capture.format=ci8",
        "capture.noise=[0,2000]",
        "capture.channel=0",
        "capture.rate=1e6",
        f"{CAPTURE} capture.rate=1e6",
        f"{CAPTURE} precision=0.01",
        "floor=white",
        f"{CAPTURE} capture.noise=[0,2000] floor=white",
        f"{CAPTURE} scenario.occupied=[2]",
        f"{CAPTURE} scenario.snr_db=0",
        "solver=basis_pursuit scenario.spikes=4",
    ],
}

_ROC = f"roc {SMALL} scenario.signal=qpsk scenario.samples=32 scenario.snr_db=0"
_VOTES = "roc scenario=cooperative detector=matched_filter"
_NEURAL = f"{_VOTES} {SMALL} fusion=neural fusion.examples=512 fusion.epochs=2"
_COMPRESSED = "ratio=0.25 matrix=toeplitz solver=omp"
# The keys of each option that is no task's default: a task and a setting, then the changes.
# An & joins a change to a setting of its own.
OPTIONS = {
    "detector=shiryaev": ("curve", "snr_db=1 p=0.1 already_changed=0.5"),
    "detector=m_shiryaev": ("curve", "snr_db=[0,1] p=0.1"),
    "detector=weighted_shiryaev": (
        "curve thresholds=[100]",
        "snr_db=[0,1] p=0.1 snr_db=[0,1]&log_weights=[0,2]",
    ),
    "detector=lc_glr_shiryaev": ("curve scenario.horizon=64", "p=0.1"),
    "detector=windowed_glr_shiryaev": ("curve thresholds=[100]", "p=0.1 window=4"),
    "detector=saved": ("curve", "path=0.json&path=3.json"),
    "detector=frame_energy": ("joint thresholds=2", "frames=2"),
    "detector=matched_filter": ("roc", "coherent=false"),
    "detector=covariance": (_ROC, "lags=4"),
    "detector=eigenvalue": (_ROC, "lags=4"),
    "detector=cyclostationary": (_ROC, "lag=2 period=9 harmonics=0"),
    "detector=pilot_search": (
        f"{_ROC} detector.pilot.path=pilot.dat detector.pilot.format=ci8",
        "pilot.path=other.dat pilot.format=ci16_le",
    ),
    "detector=geolocation": (
        "roc pfa=null own_thresholds=true scenario.fading=rayleigh scenario.admissible_db=-15",
        "rule=minimum_error",
    ),
    "detector=taylor_geolocation": (f"roc {SMALL}", "terms=6"),
    "detector=laplace": (f"roc {SMALL} scenario=relay", "iterations=1"),
    "detector=compressed_energy": (_ROC, f"{_COMPRESSED} whiten=false"),
    "detector=compressed_covariance": (_ROC, f"{_COMPRESSED} whiten=false then.lags=4"),
    "detector=recovered_energy": (
        f"{_ROC} detector.solver=omp",
        "ratio=0.25 matrix=toeplitz solver=null whiten=true",
    ),
    "detector=recovered_covariance": (
        f"{_ROC} detector.solver=omp",
        "ratio=0.25 matrix=toeplitz solver=null whiten=true then.lags=4",
    ),
    **{f"fusion={name}": (_VOTES, "k=3") for name in ("and", "or", "majority", "k_out_of_n")},
    "fusion=chair_varshney": (_VOTES, "local_pfa=0.2"),
    "fusion=clamped_hopfield": (_VOTES, "local_pfa=0.2 examples=1000"),
    "fusion=hopfield": (_VOTES, "local_pfa=0.2"),
    "fusion=one_bit": ("curve scenario.gains_db=[0,0]", "level=1"),
    "fusion=soft": (f"{_VOTES} {SMALL}", "weights=[1,2,3,4]"),
    "fusion=neural": (
        _NEURAL,
        "local_pfa=0.1 units=4 examples=256 epochs=3 learning_rate=0.1 seed=1",
    ),
    "matrix=chebyshev": ("recovery", "r=4 start=0.4 centred=true"),
    "matrix=logistic": ("recovery", "r=3.95 start=0.4 centred=true"),
    "matrix=quadratic": ("recovery", "r=1.95 start=0.4 centred=true"),
    "solver=basis_pursuit": ("recovery", "tolerance=0.1 steps=10"),
    "solver=fast_laplace": ("recovery", "noise=estimated tolerance=1 steps=2 capacity=2"),
    "penalties=bands": ("curve", "bands=10 link_snr_db=3"),
    "scenario=rayleigh": ("curve", "fading=rician"),
    "scenario=mobile": (
        "curve",
        "snr_db=1 p.speed_kmh=60 p.distance_m=40 p.period_s=0.1 horizon=50",
    ),
    "scenario=cooperative": ("roc fusion=or", "snr_db=-5 gains_db=[0,3] samples=9 signal=gaussian"),
    "scenario=relay": (
        f"roc {SMALL} detector=mismatched",
        "snr_db=-3 relays=2 antennas=2 pilots=2 f_error=0.1 g_error=0.1",
    ),
    "scenario=site": (
        f"roc {SITE}",
        "path=far.csv latitude=0.01 longitude=0.01 frequency_mhz=580 bandwidth_mhz=30 "
        "noise_dbm=-100 loss_db=65 samples=50",
    ),
    "scenario=sparse": (
        f"roc {SMALL} detector=compressed_energy {SPARSE}",
        "snr_db=-3 length=40 spikes=2 noise=spikes_only noise=spikes_only&noise_std=1",
    ),
}
for option, (setting, changes) in OPTIONS.items():
    task, _, setting = setting.partition(" ")
    group = option.partition("=")[0]
    for change in changes.split():
        words = " ".join(f"{group}.{word}" for word in change.split("&"))
        ACTS[task].append(f"{option} {setting} {words}")
