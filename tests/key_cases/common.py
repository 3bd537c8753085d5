"""Cases that several tasks share."""

SMALL = "realizations=1000"
SPARSE = "scenario.length=32 scenario.spikes=3"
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
