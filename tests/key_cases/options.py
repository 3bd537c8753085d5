"""The keys of each option that is no task's default."""

from .common import SMALL, SPARSE

SITE = (
    "scenario=site scenario.path=near.csv scenario.latitude=0 scenario.longitude=0 "
    "scenario.frequency_mhz=570 scenario.loss_db=60"
)
_ROC = f"roc {SMALL} scenario.signal=qpsk scenario.samples=32 scenario.snr_db=0"
_VOTES = "roc scenario=cooperative detector=matched_filter"
_NEURAL = f"{_VOTES} {SMALL} fusion=neural fusion.examples=512 fusion.epochs=2"
_COMPRESSED = "ratio=0.25 matrix=toeplitz solver=omp"
# A task and a setting, then the changes. An & joins a change to a setting of its own.
OPTIONS = {
    "detector=shiryaev": ("curve", "snr_db=1 p=0.1 already_changed=0.5"),
    "detector=shiryaev_roberts": ("curve", "snr_db=1"),
    "detector=ewma": ("curve", "time_constant=5"),
    "detector=clipped_cusum": ("curve", "snr_db=1 clip=2"),
    "detector=self_normalising": ("curve thresholds=[100]", "snr_db=1 window=20"),
    "detector=m_shiryaev": ("curve", "snr_db=[0,1] p=0.1"),
    "detector=weighted_shiryaev": (
        "curve thresholds=[100]",
        "snr_db=[0,1] p=0.1 snr_db=[0,1]&log_weights=[0,2]",
    ),
    "detector=lc_glr_shiryaev": ("curve scenario.horizon=64", "p=0.1"),
    "detector=windowed_glr_shiryaev": ("curve thresholds=[100]", "p=0.1 window=4"),
    "detector=recurrent": (
        "tune steps=4 learning_rate=1e-4 scenario.horizon=400",
        "units=3 memories=1",
    ),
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
