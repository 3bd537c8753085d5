import jax
import numpy as np
import pytest
from sklearn.linear_model import orthogonal_mp

from quicksense import detectors, engine, hardware, optim

SPIKES = engine.Spikes()


def recover(solver, matrix, ys, noise_variance):
    def one(y):
        measured = detectors.Measured(y, noise_variance, len(matrix))
        return solver.recover(solver.prepare(jax.numpy.asarray(matrix)), measured)

    return jax.device_get(jax.jit(lambda ys: jax.lax.map(one, ys))(np.asarray(ys)))


def problems(count, measurements=60, length=120, spikes=10):
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((measurements, length)) / measurements**0.5
    truths = rng.permuted(
        rng.standard_normal((count, length)) * (np.arange(length) < spikes), axis=1
    )
    matrix /= np.linalg.norm(matrix, axis=0)
    return matrix, truths, truths @ matrix.T + 0.01 * rng.standard_normal((count, measurements))


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([1.2, 1, -0.8], [0, 0, 0, 1.97411, -0.97178]),
        ([1.2 + 0.5j, 1 + 0.7j, -0.8], [0, 0, 0, 1.98250 + 0.85140j, -0.97920 + 0.01118j]),
    ],
)
def test_the_fast_laplace_test_case(y, expected):
    matrix = np.array([[1, 0, 0, 0.6, 0], [0, 1, 0, 0.8, 0.6], [0, 0, 1, 0, 0.8]])
    found, capped = recover(detectors.fast_laplace(tolerance=1e-7), matrix, [y], 0.01)
    np.testing.assert_allclose(found[0], expected, atol=1e-4)
    assert not capped


def test_omp_agrees_with_scikit_learn():
    matrix, _, ys = problems(200)
    theirs = orthogonal_mp(matrix, ys.T, n_nonzero_coefs=10).T
    gaps = np.abs(recover(detectors.omp(10), matrix, ys, 0)[0] - theirs).max(1)
    # In this one problem, two columns match the residual equally well to within 7e-8.
    assert np.delete(gaps, 38).max() < 2e-5


def test_basis_pursuit_meets_the_conditions_of_its_optimum():
    matrix, _, ys = problems(50)
    found, capped = recover(detectors.basis_pursuit(1e-6, 20_000), matrix, ys, 1e-4)
    residuals = ys - found @ matrix.T
    pull = residuals @ matrix / np.abs(residuals @ matrix).max(1, keepdims=True)
    np.testing.assert_allclose((residuals**2).sum(1), 60e-4, 5e-3)
    np.testing.assert_allclose(pull[found != 0], np.sign(found[found != 0]), atol=0.01)
    assert not capped.any()


def test_limits_are_counted():
    matrix, _, ys = problems(5)
    assert recover(detectors.fast_laplace(capacity=6), matrix, ys, 1e-4)[1].all()
    assert recover(detectors.basis_pursuit(steps=3), matrix, ys, 1e-4)[1].all()


@pytest.mark.parametrize(
    ("solver", "measurements", "errors", "their_errors", "success"),
    [
        (
            detectors.omp(50),
            [130, 155, 200, 250],
            [0.391, 0.075, 0.0144, 0.0134],
            [0.017, 0.008, 2e-4, 1e-4],
            0.37,
        ),
        pytest.param(
            detectors.fast_laplace(),
            [130, 250],
            [0.363, 0.0208],
            [0.018, 2e-4],
            0.46,
            marks=pytest.mark.slow,
        ),
        (detectors.basis_pursuit(), [250], [0.0352], [3e-4], 1),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_recovery_errors(solver, measurements, errors, their_errors, success):
    found = engine.recovery_errors(solver, engine.Gaussian(), SPIKES, measurements)
    assert np.all(np.abs(found.error - errors) < 4 * np.hypot(found.error_se, their_errors))
    assert abs(found.success[0] - success) < 4 * np.hypot(found.success_se[0], 0.025)
    assert abs(found.coherence[-1] - 0.283) < 4 * np.hypot(found.coherence_se[-1], 0.003)
    assert not found.capped.any()


@pytest.mark.slow
def test_fast_laplace_stays_sound_on_a_coherent_matrix():
    found = engine.recovery_errors(detectors.fast_laplace(), engine.Logistic(), SPIKES, 130)
    assert abs(found.error - 0.38) < 4 * np.hypot(found.error_se, 0.02) and found.error_se < 0.02


def test_the_chebyshev_orbit_is_the_same_bit_for_bit():
    orbit = engine.Chebyshev().orbit(125_000) * 2**52
    assert orbit[[0, 1, -1]].tolist() == [-4491441271663570, -3683176971054032, 3915957342538990]
    assert engine.coherence(engine.sensing_matrix(engine.Chebyshev(), 250, 500)) == pytest.approx(
        0.31299, abs=1e-5
    )


@pytest.mark.parametrize(
    ("kind", "step"),
    [
        (engine.Chebyshev(4), lambda v: np.cos(4 * np.arccos(v))),
        (engine.Chebyshev(2.5), lambda v: np.cos(2.5 * np.arccos(v))),
        (engine.Logistic(), lambda v: 3.9 * v * (1 - v)),
        (engine.Quadratic(), lambda v: 1.9 - v * v),
    ],
)
def test_integer_maps_follow_their_formulas(kind, step):
    for value in (0.125, 0.75):
        assert kind.map()(int(value * 2**96)) / 2**96 == pytest.approx(step(value), abs=1e-14)
    assert engine.coherence(engine.sensing_matrix(kind.replace(centred=True), 60, 120)) < 0.65


def test_recovery_fails_with_slightly_wrong_parameters():
    small, right = engine.Spikes(length=120, spikes=8, is_complex=True), engine.Chebyshev()
    errors = [
        engine.recovery_errors(
            detectors.omp(8), right, small, 60, assumed=right.replace(start=start)
        ).error
        for start in (0.3, 0.3 + 1e-15)
    ]
    assert errors[0] < 0.02 and errors[1] > 1


def test_toeplitz_rows_are_shifts():
    entries = engine.sensing_matrix(engine.Toeplitz(), 20, 30)
    np.testing.assert_array_equal(np.sign(entries[1:, 1:]), np.sign(entries[:-1, :-1]))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: engine.sensing_matrix(engine.Quadratic(1.2), 250, 500), "cycle, with 2 different"),
        (lambda: engine.sensing_matrix(engine.Logistic(4), 250, 500), "cycle, with 1 different"),
        (lambda: engine.sensing_matrix(engine.Chebyshev(), 4000, 8000), "may have 4,194,304"),
        (lambda: engine.Chebyshev(3.4), "Twice r must be a whole number"),
        (
            lambda: engine.sensing_matrix(engine.Gaussian(), 501, 500),
            "more than the signal's length",
        ),
        (lambda: engine.Spikes(spikes=501), "spikes must be a whole number from 1 to 500"),
        (lambda: engine.Scanner.of([[0.1, 0.1001]]), "holds none of the 512"),
    ],
)
def test_impossible_matrices_and_sizes(build, message):
    with pytest.raises(engine.InputError, match=message):
        build()


def test_detection_on_whitened_measurements():
    band = engine.SparseBand()
    roc = engine.roc(
        optim.compressed_for(band), band, 0.01, snr_db=[-10, -8, -5], realizations=10_000
    )
    assert np.all(np.abs(roc.pd[:, 0] - [0.113, 0.269, 0.799]) < 4 * roc.pd_se[:, 0] + 0.004)


def test_covariance_detection_on_compressed_samples():
    band = engine.Band(samples=512, signal="bpsk", snr_db=0)
    detector = optim.compressed_for(band, detectors.covariance(), 0.125, "toeplitz")
    roc = engine.roc(detector, band, 0.1, realizations=2000)
    assert abs(roc.pd - 0.61) < 4 * np.hypot(roc.pd_se, 0.03)


@pytest.mark.slow
def test_fusion_over_recovery():
    band = engine.SparseBand(length=64, spikes=4, snr_db=-3, gains_db=[0, 0, 0])
    local = optim.compressed_for(band, solver="omp")
    alone = engine.roc(local, band.replace(gains_db=None), 0.1, realizations=3000)
    fused = engine.roc(
        detectors.k_out_of_n(local, "or"), band, thresholds=alone.threshold, realizations=3000
    )
    assert abs(fused.pfa - (1 - 0.9**3)) < 4 * np.hypot(fused.pfa_se, 0.014) and fused.pd > alone.pd


def test_a_wideband_scan_in_simulation_and_of_a_recording(tmp_path):
    scanner = engine.Scanner.of(8, 0.5, 128)
    simulated = engine.wideband_scan(scanner, [2], 10, pfa=0.05)
    spectra = np.random.default_rng(0).standard_normal((600, 256)).view(complex)
    spectra[100:] *= np.sqrt(1 + 10 * scanner.members[:, 2])
    np.save(tmp_path / "a.npy", 3 + 1e-3 * np.fft.ifft(spectra).ravel())
    recording = hardware.open_recording(tmp_path / "a.npy")
    scans = [
        hardware.scan_recording(scanner, recording, noise=noise, pfa=0.05)
        for noise in (None, [0, 12_800])
    ]
    for scan, share in zip((simulated, *scans), (1, 5 / 6, 5 / 6), strict=True):
        assert (
            scan.nyquist[2] == pytest.approx(share, abs=0.03) and scan.compressed[2] > 0.8 * share
        )
        assert scan.occupied(0.05)["nyquist"] == [2] and np.delete(scan.nyquist, 2).mean() < 0.065
        assert scan.snr_db == pytest.approx(10 * np.log10(share * 10 / 8), abs=0.4)
    assert engine.estimate_snr(spectra[:100]).snr_db == -np.inf
