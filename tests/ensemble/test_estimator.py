"""The default model, through its public interface."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.special
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info

import judder
from benchmarks import accuracy
from judder import SCNEnsembleClassifier
from judder.backend import cpu
from judder.datasets import simulate

FAULTS = ("healthy", "inner", "outer", "gear")


def fit_default_model(X, y, **arguments):
    return SCNEnsembleClassifier(random_state=0).fit(X, y, **arguments)


def simulate_windows(seed):
    samples = [simulate(fault, seed=seed).samples[0, : 40 * 1024] for fault in FAULTS]
    return np.reshape(samples, (-1, 1024)), np.repeat(FAULTS, 40)


def make_tones(frequencies, rng, length=256):
    """Return a noisy sine with a random phase for each frequency, in cycles per sample."""
    phase = np.multiply.outer(frequencies, np.arange(length)) + rng.random((len(frequencies), 1))
    return np.sin(2 * np.pi * phase) + 0.1 * rng.standard_normal(phase.shape)


@pytest.fixture(scope="module")
def model():
    return fit_default_model(*simulate_windows(0))


def test_accuracy_on_new_recordings(model):
    X, y = simulate_windows(1)
    assert model.score(X, y) > 0.98
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("slope", [0, 1, 2])
@pytest.mark.parametrize(("snr_db", "min_accuracy"), [(20, 0.98), (10, 0.98), (0, 0.85)])
def test_accuracy_under_unseen_noise(model, slope, snr_db, min_accuracy):
    assert model.score(*accuracy.add_noise(simulate_windows(1), snr_db, slope)) > min_accuracy


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 9.81), (np.float64, 100)])
def test_result_is_invariant_to_offset(model, dtype, offset):
    (X, y), (X_test, _) = simulate_windows(0), simulate_windows(1)
    shifted = fit_default_model(X.astype(dtype) - offset, y).predict_proba(
        X_test.astype(dtype) + offset
    )
    np.testing.assert_allclose(shifted, model.predict_proba(X_test), atol=2e-3)


def test_prediction_is_independent_of_batch(model):
    X = np.lib.stride_tricks.sliding_window_view(simulate_windows(1)[0].ravel(), 1024)[::271]
    expected = model.predict_proba(X)
    for rows in (slice(1), slice(3, 10), slice(520, None)):
        np.testing.assert_array_equal(model.predict_proba(X[rows].copy()), expected[rows])


def test_same_seed_and_pickle_give_identical_predictions(model):
    X, y = simulate_windows(0)
    restored = pickle.loads(pickle.dumps(fit_default_model(X, y)))
    np.testing.assert_array_equal(restored.predict_proba(X), model.predict_proba(X))


def test_concurrent_fits_are_identical_and_restore_blas_limits(rng):
    y = np.arange(20) % 2
    X = make_tones(0.1 + 0.002 * y, rng, 64)
    original_count, limits = cpu.num_threads(), threadpool_info()

    def fit_and_predict(thread_count):
        judder.set_num_threads(thread_count)
        return fit_default_model(X, y).predict_proba(X)

    with ThreadPoolExecutor(2) as pool:
        results = [fit_and_predict(1), *pool.map(fit_and_predict, (3, 3))]
    judder.set_num_threads(original_count)
    assert threadpool_info() == limits
    np.testing.assert_array_equal(results[1:], results[:2])


@pytest.mark.slow
def test_scikit_learn_estimator_checks():
    failures = {"check_sample_weight_equivalence_on_dense_data": "Repeats change the random draws."}
    check_estimator(
        SCNEnsembleClassifier(max_nodes=8), expected_failed_checks=failures, on_skip=None
    )


def test_fit_rejects_huge_values_and_one_sample_windows(rng):
    X, y = rng.standard_normal((6, 64)), np.arange(6) % 2
    for invalid, message in (X * 1e37, "too large"), (X[:, :1], "time on the last axis"):
        with pytest.raises(ValueError, match=message):
            fit_default_model(invalid, y)


def test_each_parameter_takes_effect_or_is_rejected(rng):
    y = np.arange(12) % 2
    X = make_tones(0.1 + 0.02 * y, rng, 64)
    changes = [{}, {"max_nodes": 2}, {"penalty": "lasso"}, {"search": "sequential"}]
    changes += [{"combine": "vote"}, {"growth": "separate"}, {"members": ["image"]}]
    changes += [{"members": np.array(["image", "hybrid"])}]
    changes += [{"combine": "ncl"}, {"combine": "ncl", "correlation": 0.9}]
    base = {"max_nodes": 4, "random_state": 0}
    models = [SCNEnsembleClassifier(**base | change) for change in changes]
    assert len({model.fit(X, y).predict_proba(X).tobytes() for model in models}) == len(changes)
    with pytest.raises(ValueError, match=r"correlation .* combine='ncl'"):
        SCNEnsembleClassifier(correlation=0.9).fit(X, y)
    for name, value in ("members", 3), ("members", [["image"]]), ("correlation", "a"):
        with pytest.raises(ValueError, match=f"{name} must be"):
            SCNEnsembleClassifier(combine="ncl", **{name: value}).fit(X, y)


def test_zero_signal_is_scored_and_non_finite_input_is_rejected(model):
    np.testing.assert_allclose(model.predict_proba(np.zeros((1, 1024))).sum(), 1)
    for value in (np.nan, np.inf):
        with pytest.raises(ValueError, match="NaN or infinity"):
            model.predict(np.where(np.arange(1024) == 7, value, 0.0)[None])


@pytest.mark.parametrize("length", [8, 33, 100, 3600, 20_000])
def test_fit_accepts_any_window_length(rng, length):
    y = np.arange(24) % 2
    X, X_test = (make_tones(0.13 + 0.25 * y, rng, length) for _ in range(2))
    assert fit_default_model(X, y).score(X_test, y) == 1


@pytest.mark.parametrize(
    ("class_count", "windows_per_class", "min_accuracy"),
    [(1, 5, 1), (2, 1, 1), (3, 2, 1), (100, 6, 0.9)],
)
def test_fit_accepts_any_class_count_and_class_size(
    rng, class_count, windows_per_class, min_accuracy
):
    """With 100 classes, neighbouring tones are two bins apart."""
    y = np.arange(class_count).repeat(windows_per_class)
    X, X_test = (make_tones(0.05 + 0.004 * y * (100 // class_count), rng, 512) for _ in range(2))
    assert fit_default_model(X, y).score(X_test, y) >= min_accuracy


def test_single_window_class_is_learnt_beside_large_classes(rng):
    y = np.repeat([0, 1, 2], [300, 300, 1])
    X, X_test = (make_tones(0.1 + 0.1 * y, rng) for _ in range(2))
    assert fit_default_model(X, y).score(X_test, y) == 1


def test_fit_uses_every_informative_channel(rng):
    y = np.arange(80) % 4

    def make_windows():
        informative = [make_tones(0.1 + 0.2 * bit, rng) for bit in (y % 2, y // 2)]
        return np.stack([*informative, np.zeros((80, 256)), rng.normal(0, 1e3, (80, 256))], axis=1)

    assert fit_default_model(make_windows(), y).score(make_windows(), y) == 1


def make_xor_task(rng):
    """Return windows, the XOR of the presence of two tones, and which tones are present."""
    is_on = rng.integers(2, size=(2, 400, 1))
    low, high, steady = (make_tones(np.full(400, frequency), rng) for frequency in (0.1, 0.3, 0.45))
    X = np.stack([is_on[0] * low + steady, is_on[1] * high + steady], axis=1)
    return X, (is_on[0] != is_on[1]).ravel(), (2 * is_on[0] + is_on[1]).ravel()


def test_networks_learn_classes_that_are_not_linearly_separable(rng):
    train, test = make_xor_task(rng)[:2], make_xor_task(rng)[:2]
    assert fit_default_model(*train).score(*test) > 0.98
    assert accuracy.MODELS["no-nodes"](0).fit(*train).score(*test) < 0.8


def test_condition_with_a_single_group_is_learnt(rng):
    X, y, condition = make_xor_task(rng)
    assert fit_default_model(X, y, groups=condition).score(*make_xor_task(rng)[:2]) > 0.98


def test_level_separates_classes_only_in_distribution(rng):
    """Classes 0 and 1 differ only in level, so a new gain must not cause a confident error."""
    y = np.arange(300) % 3
    X, X_test = (make_tones(0.1 + y // 2 * 0.2, rng) * (1 + (y == 1))[:, None] for _ in range(2))
    model = fit_default_model(X, y)
    assert model.score(X_test, y) == 1
    probabilities = model.predict_proba(9.81 * X_test)
    assert (probabilities[y < 2, :2] < 0.8).all()
    assert (probabilities[y == 2, 2] > 0.9).all()


def test_identical_windows_give_uniform_probabilities():
    X = np.zeros((30, 64))
    np.testing.assert_allclose(
        fit_default_model(X, np.arange(30) % 3).predict_proba(X), 1 / 3, atol=1e-3
    )


def test_probabilities_match_the_true_posterior_of_overlapping_classes(rng):
    """The classes differ only in log level, which is drawn from two overlapping Gaussians."""

    def draw_sample():
        y = rng.random(3000) < 0.25
        level = rng.normal(y * 1.5 - 0.75)
        return np.exp(level)[:, None] * rng.standard_normal((3000, 256)), y, level

    X, _, level = draw_sample()
    posterior = scipy.special.expit(1.5 * level - np.log(3))
    assert (
        abs(fit_default_model(*draw_sample()[:2]).predict_proba(X)[:, 1] - posterior).mean() < 0.05
    )


def test_sample_weight_sets_the_prior_for_uninformative_windows(rng):
    X, y = rng.standard_normal((600, 128)), np.arange(600) % 3
    model = fit_default_model(X, y, sample_weight=np.array([3, 0, 1])[y])
    probabilities = model.predict_proba(rng.standard_normal((200, 128))).mean(axis=0)
    np.testing.assert_allclose(probabilities, [0.75, 0.25], atol=0.05)
    assert model.classes_.tolist() == [0, 2]


def test_groups_prevent_leakage_between_duplicates(rng):
    groups = np.tile(np.arange(100), 8)
    X, y = rng.standard_normal((100, 128))[groups], groups % 2
    unseen = rng.standard_normal((200, 128))
    assert fit_default_model(X, y, groups=groups).predict_proba(unseen).max(axis=1).mean() < 0.65
    assert fit_default_model(X, y).predict_proba(unseen).max(axis=1).mean() > 0.7
    with pytest.raises(ValueError, match="groups"):
        fit_default_model(X, y, groups=groups[1:])


@pytest.mark.parametrize(
    ("task", "min_accuracy", "max_error"),
    [
        ("jnu", 99.5, 0.03),
        ("cross-load", 99.8, 0.05),
        ("few-shot", 99.8, 0.05),
        ("white-noise", 98.7, 0.03),
        ("cross-speed", 92.5, 0.06),
        ("cross-load-noise", 90, 0.06),
        ("jnu-mixed", 97, 0.03),
    ],
)
def test_accuracy_and_calibration_on_real_recordings(data, task, min_accuracy, max_error):
    """The bounds allow for the variance of one seed and for another processor's rounding."""
    runs = [
        accuracy.fit_and_score(SCNEnsembleClassifier(random_state=0), *split)
        for split in accuracy.DEVELOPMENT[task]()
    ]
    score, calibration_error = np.mean(runs, axis=0)[:2]
    assert score >= min_accuracy
    assert calibration_error <= max_error
