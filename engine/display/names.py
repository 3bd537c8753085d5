"""Readable names and units of the results' columns and the config's keys, for tables and axes."""

import re
from typing import NamedTuple


class Quantity(NamedTuple):
    name: str
    unit: str = ""
    short: str = ""
    """What heads a column, if the name is too long for that."""


_SAMPLES, _TIME_SHARE, _FREQUENCY = "samples", "share of the time", "cycles/sample"

QUANTITIES = {
    # What is compared.
    "detector": Quantity("Detector"),
    "scenario": Quantity("Scenario"),
    "fusion": Quantity("Fusion rule"),
    "solver": Quantity("Solver"),
    "matrix": Quantity("Matrix"),
    "rule": Quantity("Rule"),
    "task": Quantity("Task"),
    "method": Quantity("Method"),
    "estimator": Quantity("Estimator"),
    "scheme": Quantity("Scheme"),
    "rank": Quantity("Rank"),
    "seed": Quantity("Seed"),
    "realizations": Quantity("Realizations"),
    "precision": Quantity("Relative precision"),
    # Change detection.
    "threshold": Quantity("Threshold"),
    "thresholds": Quantity("Threshold"),
    "gp": Quantity("Global penalty GP", "bits", "GP"),
    "dd": Quantity("Detection delay DD", _SAMPLES, "DD"),
    "dfa": Quantity("False-alarm duration DFA", _SAMPLES, "DFA"),
    "pfa": Quantity("False-alarm probability Pfa", "", "Pfa"),
    "pd": Quantity("Detection probability Pd", "", "Pd"),
    "conditional_delay": Quantity("Conditional delay", _SAMPLES),
    "censored": Quantity("Share of runs with no alarm", "", "No alarm"),
    "excess": Quantity("Above the best"),
    "measure": Quantity("Measure"),
    "target": Quantity("Target"),
    "target_s": Quantity("Target", "s"),
    "target.dfa": Quantity("Target DFA", _SAMPLES),
    "target.pfa": Quantity("Target Pfa"),
    "target.mtfa": Quantity("Target ARL", _SAMPLES),
    "target_mtfa": Quantity("Target ARL", _SAMPLES),
    "mtfa": Quantity("Mean time to false alarm, ARL", _SAMPLES, "ARL"),
    "zero_state": Quantity("Zero-state delay", _SAMPLES, "Zero-state"),
    "steady_state": Quantity("Steady-state delay", _SAMPLES, "Steady-state"),
    "worst_case": Quantity("Worst-case delay", _SAMPLES, "Worst-case"),
    "deadline": Quantity("Deadline", _SAMPLES),
    "assumed_p": Quantity("Assumed p"),
    "time": Quantity("Sample"),
    "lower": Quantity("Lower bound"),
    "upper": Quantity("Upper bound"),
    "pmd": Quantity("Miss probability Pmd", "", "Pmd"),
    "samples_h0": Quantity("Mean length under H0", _SAMPLES, "Length under H0"),
    "samples_h1": Quantity("Mean length under H1", _SAMPLES, "Length under H1"),
    # Frames.
    "t_se": Quantity("Sensing time Tse", _SAMPLES, "Tse"),
    "t_tr": Quantity("Transmission time Ttr", _SAMPLES, "Ttr"),
    "t_int": Quantity("Interference time Tint", _SAMPLES, "Tint"),
    "t_sow": Quantity("Wasted time Tsow", _SAMPLES, "Tsow"),
    "resume_threshold": Quantity("Threshold to resume", "", "To resume"),
    "resume_thresholds": Quantity("Threshold to resume", "", "To resume"),
    "gc": Quantity("Global cost GC", "bits", "GC"),
    "throughput": Quantity("Throughput"),
    "interfering": Quantity("Interfering share of the time", "", "Interfering"),
    "max_interfering": Quantity("Limit on interference", _TIME_SHARE),
    "behind": Quantity("Behind the best"),
    "frame": Quantity("Frame size", _SAMPLES),
    "guard": Quantity("Guard time", _SAMPLES),
    "max_t_tr": Quantity("Longest transmission", _SAMPLES),
    "sample": Quantity("Sample"),
    "energy": Quantity("Energy"),
    "busy": Quantity("Primary user on"),
    "sending": Quantity("Sending"),
    # Blocks and compressive sensing.
    "pe": Quantity("Error probability Pe", "", "Pe"),
    "pd_theory": Quantity("Pd in theory"),
    "samples": Quantity("Block length", _SAMPLES),
    "wall_db": Quantity("SNR wall", "dB"),
    "measurements": Quantity("Measurements M", "", "M"),
    "error": Quantity("Recovery error"),
    "mse": Quantity("Mean squared error", "", "MSE"),
    "coherence": Quantity("Coherence"),
    "spike_errors": Quantity("Share of spikes missed", "", "Spikes missed"),
    "success": Quantity("Share recovered"),
    "capped": Quantity("Share capped"),
    "ratio": Quantity("Compression ratio"),
    "spikes": Quantity("Spikes K"),
    "bin": Quantity("Bin"),
    "truth": Quantity("True value"),
    "recovered": Quantity("Recovered value"),
    "channel": Quantity("Channel"),
    "nyquist": Quantity("Alarm rate at the Nyquist rate", "", "Alarms, Nyquist"),
    "compressed": Quantity("Alarm rate after compression", "", "Alarms, compressed"),
    # Recordings.
    "segment": Quantity("Segment"),
    "start": Quantity("Start", _SAMPLES),
    "stop": Quantity("Stop", _SAMPLES),
    "alarm": Quantity("Alarm", _SAMPLES),
    "release": Quantity("Release", _SAMPLES),
    "low": Quantity("Lower edge", _FREQUENCY),
    "high": Quantity("Upper edge", _FREQUENCY),
    "centre": Quantity("Centre", _FREQUENCY),
    "bandwidth": Quantity("Bandwidth", _FREQUENCY),
    "frequency": Quantity("Frequency", "Hz"),
    "onset": Quantity("Onset", _SAMPLES),
    "outcome": Quantity("Outcome"),
    "delay": Quantity("Delay", _SAMPLES),
    "coverage": Quantity("Coverage"),
    "arrivals": Quantity("Arrivals"),
    "departures": Quantity("Departures"),
    "power": Quantity("Power"),
    "impulsiveness": Quantity("Impulsiveness"),
    "colour": Quantity("Correlation"),
    "clipped": Quantity("Share clipped"),
    "min_gap": Quantity("Shortest gap", _SAMPLES),
    "min_length": Quantity("Shortest burst", _SAMPLES),
    # Scenarios.
    "snr_db": Quantity("SNR", "dB"),
    "p": Quantity("Change probability p", "", "p"),
    "p_off": Quantity("Departure probability"),
    "horizon": Quantity("Horizon N", _SAMPLES, "N"),
    "change": Quantity("Change time", _SAMPLES),
    "duration": Quantity("Burst length", _SAMPLES),
    "rate": Quantity("Sample rate", "Hz"),
    "signal": Quantity("Signal"),
    "samples_per_symbol": Quantity("Samples per symbol"),
    "subcarriers": Quantity("Subcarriers"),
    "prefix": Quantity("Cyclic prefix", _SAMPLES),
    "fading": Quantity("Fading"),
    "k_factor": Quantity("Rician K-factor"),
    "m": Quantity("Nakagami m"),
    "doppler": Quantity("Doppler shift", _FREQUENCY),
    "shadowing_db": Quantity("Shadowing", "dB"),
    "speed_kmh": Quantity("Speed", "km/h"),
    "distance_m": Quantity("Distance", "m"),
    "frequency_mhz": Quantity("Frequency", "MHz"),
    "bandwidth_mhz": Quantity("Bandwidth", "MHz"),
    "noise": Quantity("Noise"),
    "noise_db": Quantity("Noise power", "dB"),
    "noise_dbm": Quantity("Noise power", "dBm"),
    "noise_correlation": Quantity("Noise correlation"),
    "noise_uncertainty_db": Quantity("Noise uncertainty", "dB"),
    "impulse_probability": Quantity("Impulse probability"),
    "impulse_db": Quantity("Impulse power", "dB"),
    "gains_db": Quantity("Receiver gains", "dB"),
    "antennas": Quantity("Antennas"),
    "relays": Quantity("Relays"),
    "channels": Quantity("Channels"),
    "length": Quantity("Length", _SAMPLES),
    # Detectors and penalties.
    "detector.snr_db": Quantity("Design SNR", "dB"),
    "detector.p": Quantity("Design p"),
    "detector.window": Quantity("Window", _SAMPLES),
    "detector.ratio": Quantity("Compression ratio"),
    "fusion.k": Quantity("Votes needed k"),
    "penalties.interference": Quantity("Penalty of interference", "bits/sample"),
    "penalties.waste": Quantity("Penalty of waste", "bits/sample"),
    "link_snr_db": Quantity("Link SNR", "dB"),
    "bands": Quantity("Bands"),
}

_CONVERTED_UNITS = {"s": "s", "hz": "Hz"}
_QUANTILE = re.compile(r"delay_(\d+(?:_\d+)?)")


def quantity(key: str) -> Quantity:
    """What a column or a dotted config key holds. An unknown one is its own name."""
    own = key.removeprefix("swept.")
    stem, _, ending = own.rpartition("_")
    group, last = own.partition(".")[0], own.rpartition(".")[2]
    if group == "detector" != own:
        # The `rate` or `length` of a user's detector is not the scenario's.
        return QUANTITIES.get(f"detector.{last}", Quantity(own))
    if known := QUANTITIES.get(own) or QUANTITIES.get(last):
        return known
    if share := _QUANTILE.fullmatch(own):
        return Quantity(f"{share[1].replace('_', '.')}% delay quantile", _SAMPLES)
    if ending in (*_CONVERTED_UNITS, "se") and (base := quantity(stem)).name != stem:
        if ending == "se":
            return Quantity(f"{base.name}, error", base.unit, f"{base.short or base.name} error")
        return base._replace(unit=_CONVERTED_UNITS[ending])
    return Quantity(own)


def axis_label(key: str) -> str:
    """Such as "Global penalty GP (bits)"."""
    found = quantity(key)
    return _with_unit(found.name, found.unit)


def heading(key: str) -> str:
    """Such as "GP (bits)"."""
    found = quantity(key)
    return _with_unit(found.short or found.name, found.unit)


def measure_headings(measure: str | None) -> dict[str, str]:
    """A user's measure takes the place of the penalty in the column `gp`."""
    return {} if measure is None else {"gp": f"Mean of {measure}"}


def _with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name
