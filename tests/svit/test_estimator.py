import copy
import dataclasses
import io
import json
import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import judder
from benchmarks.accuracy import add_noise
from benchmarks.svit_cwru import compute_accuracy, draw_training_set, label_windows, load_halves
from judder import SViTClassifier
from judder.cli import app
from judder.datasets.simulator import simulate
from judder.svit.augmentation import SNR_RANGES_DB
from tests import machines

TONE_FREQUENCIES = {"a": 0.08, "b": 0.2, "c": 0.33, "new": 0.14}  # cycles per sample
SUPPORTS_PER_CLASS = 1 + len(SNR_RANGES_DB)  # the clean support is first


def make_tones(names="abc", per_class=10, length=256, seed=0):
    rng, y = np.random.default_rng(seed), np.repeat(list(names), per_class)
    cycles = np.outer([TONE_FREQUENCIES[name] for name in y], np.arange(length)) + rng.random(
        (len(y), 1)
    )
    return (np.sin(2 * np.pi * cycles) + rng.normal(0, 0.5, cycles.shape)).astype(np.float32), y


def corrupt_sample(X, value):
    X = X.copy()
    X[4, 100] = value
    return X


def make_estimator(**settings):
    return SViTClassifier(**{"max_steps": 3, "patience": None, "random_state": 0} | settings)


@cache
def fit_cached_model():
    return SViTClassifier(random_state=0).fit(*make_tones())


@pytest.fixture
def model():
    return copy.copy(fit_cached_model())


def run_python(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_training_is_skipped_if_initial_validation_accuracy_is_1(model):
    X, y = make_tones(seed=1)
    probabilities = model.predict_proba(X)
    assert model.validation_scores_ == [(0, 1)]
    assert model.predict(X).tolist() == y.tolist()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities.max(axis=1).min() > 0.9


@pytest.mark.parametrize(
    "ablation", [{}, {"siamese": False, "mask": None}, {"depth": 1, "loss": "cross_entropy"}]
)
def test_the_paper_and_its_ablations_learn_from_random_weights(rng, ablation):
    y = np.arange(60) % 3
    textures = np.array([np.zeros(2048), np.sin(np.arange(2048)), 9 * (np.arange(2048) % 500 == 0)])
    X = textures[y] + rng.normal(0, 0.1, (60, 2048))
    model = SViTClassifier.paper(max_steps=50, random_state=0, **ablation).fit(X[:30], y[:30])
    assert model.score(X[30:], y[30:]) > 0.9
    assert len(model.model_.encoder.attention) == ablation.get("depth", 2)


@pytest.mark.parametrize("image", ["quantiles", "spectrogram"])
@pytest.mark.parametrize("length", [128, 129, 1000, 20_000])
def test_accepts_window_lengths_from_128(image, length):
    X, y = make_tones(per_class=2, length=length)
    embeddings = make_estimator(image=image, max_steps=1).fit(X, y).transform(X)
    assert embeddings.shape == (6, 32)
    assert len(np.unique(embeddings, axis=0)) == 6


def test_fit_uses_low_amplitude_channel(rng):
    def add_distractor_channels(X, y):
        return np.stack([1e3 * rng.standard_normal(X.shape), 0 * X, 1e-6 * X], axis=1), y

    assert (
        make_estimator()
        .fit(*add_distractor_channels(*make_tones()))
        .score(*add_distractor_channels(*make_tones(seed=1)))
        == 1
    )


def test_fit_finds_the_informative_channel_among_noise_channels(rng):
    def add_noise_channels(X, y):
        return np.hstack([rng.standard_normal((len(X), 15, 1024)), X[:, None]]), y

    model = make_estimator().fit(*add_noise_channels(*make_tones(per_class=3, length=1024)))
    assert model.score(*add_noise_channels(*make_tones(length=1024, seed=1))) == 1


def test_separates_100_classes(rng):
    y = np.arange(600) % 100
    X = np.sin(np.outer(0.1 + y / 35, np.arange(1024))) + rng.normal(0, 0.3, (600, 1024))
    assert make_estimator(max_steps=100).fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.9


def test_fit_is_robust_to_an_outlier_sample():
    X, y = make_tones(per_class=20)
    assert make_estimator().fit(corrupt_sample(X, 1e12), y).score(*make_tones(seed=1)) == 1


def test_fits_one_window_per_class():
    model = make_estimator().fit(*make_tones(per_class=1))
    assert model.validation_scores_ == []
    assert model.score(*make_tones(seed=1)) == 1


def test_embedding_is_independent_of_batch_and_memory_layout(model):
    X, _ = make_tones(per_class=200)
    expected = model.transform(X)
    np.testing.assert_array_equal(model.transform(X[-1:]), expected[-1:])
    np.testing.assert_array_equal(model.transform(np.asfortranarray(X, float)), expected)


def test_held_out_groups_never_reach_a_training_step():
    X, y = make_tones()
    groups = np.tile(["left"] * 6 + ["right"] * 4, 3)
    changed = np.where(groups[:, None] == "right", make_tones(seed=1)[0], X)
    first, second = (make_estimator().fit(windows, y, groups=groups) for windows in (X, changed))
    np.testing.assert_array_equal(first.transform(X), second.transform(X))


def test_confidence_is_low_for_random_labels(rng):
    X, y = rng.standard_normal((400, 256)), np.arange(200) % 2
    model = make_estimator(max_steps=100).fit(X[:200], y)
    assert model.predict_proba(X[200:]).max(axis=1).mean() < 0.65


def test_a_support_is_the_mean_embedding_of_its_shots():
    X, y = make_tones(per_class=2)
    one_shot, two_shot = (make_estimator(shots=shots).fit(X, y) for shots in (1, 2))
    embeddings = one_shot.transform(X).reshape(3, 2, 32)
    np.testing.assert_allclose(
        two_shot.model_.supports[::SUPPORTS_PER_CLASS], embeddings.mean(axis=1), atol=1e-4
    )
    distances = np.abs(embeddings - one_shot.model_.supports[::SUPPORTS_PER_CLASS, None]).max(
        axis=2
    )
    assert distances.min(axis=1).max() < 1e-4


def test_add_supports_adds_a_class_without_training(model):
    model.add_supports(*make_tones(["new"], per_class=3))
    assert model.model_.encoder is fit_cached_model().model_.encoder
    assert model.classes_.tolist() == ["a", "b", "c", "new"]
    assert model.score(*make_tones(TONE_FREQUENCIES, seed=1)) == 1


@pytest.mark.filterwarnings("error")
def test_many_single_window_classes_emit_no_warning():
    X, _ = make_tones()
    model = make_estimator().fit(X, np.arange(30)).add_supports(X, np.arange(30, 60))
    assert model.classes_.tolist() == list(range(60))


def test_add_supports_appends_or_replaces_supports(model):
    (X, y), (shifted, _) = make_tones(seed=1), make_tones(["new"])
    model.add_supports(shifted[:3], ["c"] * 3)
    assert set(model.predict(shifted)) == {"c"}
    assert model.score(X, y) == 1

    model.add_supports(shifted[:1], ["c"], replace=True)
    assert model.model_.support_classes.tolist() == sorted([0, 1, 2] * SUPPORTS_PER_CLASS)
    np.testing.assert_array_equal(
        model.model_.supports[-SUPPORTS_PER_CLASS], model.transform(shifted[:1])[0]
    )


def test_cwru_three_shot_class_generalises_to_another_load(data, rng):
    X, y = draw_training_set("B", 600, rng)
    model = SViTClassifier(random_state=0).fit(X[y != 4], y[y != 4])
    assert compute_accuracy(model, "C") <= 90
    assert compute_accuracy(model.add_supports(X[y == 4][::20], [4] * 3), "C") >= 97.2


@pytest.mark.parametrize("snr_db", [-4, 10, 25])
def test_trained_and_added_classes_are_robust_to_unseen_noise(snr_db):
    def simulate_windows(faults, seed):
        samples = [simulate(fault, duration=4, seed=seed).samples[0, :40960] for fault in faults]
        return np.reshape(samples, (-1, 2048)), np.repeat(faults, 20)

    model = SViTClassifier(random_state=0).fit(*simulate_windows(["healthy", "inner", "outer"], 0))
    model.add_supports(*(part[:3] for part in simulate_windows(["gear"], 0)))
    assert model.score(*add_noise(simulate_windows(model.classes_, 1), snr_db)) > 0.9


def test_cwru_accuracy_under_noise_and_at_zero_load(data, rng):
    model = SViTClassifier(random_state=0).fit(*draw_training_set("C", 600, rng))
    assert model.score(*add_noise(label_windows(load_halves("C")[1]), -4)) > 0.9
    assert compute_accuracy(model, "O") > 95


def test_the_same_windows_give_the_same_supports(model):
    first, second = (
        copy.copy(model).add_supports(*make_tones(["new"], per_class=2)) for _ in range(2)
    )
    np.testing.assert_array_equal(first.model_.supports, second.model_.supports)


def test_spectrogram_image_has_no_noisy_supports():
    model = (
        make_estimator(image="spectrogram").fit(*make_tones()).add_supports(*make_tones(["new"]))
    )
    assert model.model_.support_classes.tolist() == [0, 1, 2, 3]


def test_training_learns_xor_classes():
    def make_xor_windows(seed):
        """Two tones, each on or off. The class is their XOR."""
        rng, is_on = (
            np.random.default_rng(seed),
            np.resize([[0, 0], [0, 1], [1, 0], [1, 1]], (160, 2)),
        )
        X = is_on @ np.sin(np.outer([0.5, 2], np.arange(256))) + rng.normal(0, 0.2, (160, 256))
        return X, is_on.sum(axis=1) % 2

    model = SViTClassifier(random_state=0).fit(*make_xor_windows(0))
    assert model.validation_scores_[0][0] == 100
    assert model.score(*make_xor_windows(1)) > 0.95


@pytest.mark.parametrize("gpu", ["cuda"], indirect=True)
@pytest.mark.parametrize("image", ["quantiles", "spectrogram"])
def test_gpu_training_equals_cpu_training(gpu, image):
    X, y = make_tones()
    on_cpu, on_gpu = (
        make_estimator(image=image, device=device, learning_rate=1e-4).fit_transform(X, y)
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(on_gpu, on_cpu, atol=0.02)


def test_seeded_fit_is_reproducible_and_preserves_global_random_state():
    X, y = make_tones()
    torch_state, numpy_state = torch.get_rng_state(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    first, second, other = (
        make_estimator(random_state=seed).fit_transform(X, y) for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, second)
    assert not np.allclose(first, other)
    assert torch.equal(torch.get_rng_state(), torch_state)
    assert pickle.dumps(np.random.get_state()) == numpy_state  # noqa: NPY002


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_trains_the_same_inside_the_callers_torch_mode(mode):
    X, y = make_tones()
    with mode():
        embeddings = make_estimator().fit_transform(X, y)
    np.testing.assert_array_equal(embeddings, make_estimator().fit_transform(X, y))


def test_verbose_draws_a_bar_on_a_terminal(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    make_estimator().fit(*make_tones())
    assert not terminal.getvalue()
    make_estimator(verbose=True).fit(*make_tones())
    assert "Training" in terminal.getvalue()


def test_clones_and_pickles(model):
    X, _ = make_tones()
    assert clone(SViTClassifier.paper(depth=3)).get_params()["depth"] == 3
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).transform(X), model.transform(X)
    )
    with pytest.raises(NotFittedError):
        clone(model).predict(X)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("image", "wavelet"),
        ("depth", 0),
        ("depth", None),
        ("mask", 0.5),
        ("mask", (0.9, 0.5)),
        ("loss", "hinge"),
        ("siamese", "no"),
        ("pairs", 32),
        ("shots", 0),
        ("learning_rate", 0),
        ("max_steps", 1.5),
        ("patience", -1),
        ("validation_fraction", 1),
        ("device", "tpu"),
    ],
)
def test_invalid_parameter_error_names_the_parameter(name, value):
    with pytest.raises(ValueError, match=name):
        make_estimator(**{name: value}).fit(*make_tones())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X, y: model.fit(X[:, :127], y), "at least 128 samples"),
        (lambda model, X, y: model.fit(X[:10], y[:10]), "1 class"),
        (lambda model, X, y: model.fit(X, y, groups=[0, 1]), "inconsistent"),
        (lambda model, X, y: model.fit(corrupt_sample(X, np.nan), y), "NaN"),
        (
            lambda model, X, y: model.fit(corrupt_sample(X / 10, 9.9e37), y),
            "Window 4 of X is too large",
        ),
        (
            lambda model, X, y: model.predict(corrupt_sample(X, 3.4e38)),
            "Window 4 of X is too large",
        ),
        (
            lambda model, X, y: model.add_supports(corrupt_sample(X, 3.4e38), y),
            "Window 4 of X is too",
        ),
        (lambda model, X, y: model.predict(X[:, :200]), r"takes \(n, 1, 256\)"),
        (lambda model, X, y: model.add_supports(X[:1], [7]), "Mix of label input types"),
        (
            lambda model, X, y: make_estimator(siamese=False).fit(X, y).add_supports(X, y),
            "siamese=True",
        ),
    ],
)
def test_invalid_input_raises_and_preserves_the_model(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model, *make_tones())
    assert model.model_ is fit_cached_model().model_


@pytest.mark.parametrize(
    "invalid_fields",
    [
        {"image": "wavelet"},
        {"window": 2048},
        {"levels": np.zeros(1, np.float32)},
        {"head": np.full((1, 33), np.nan, np.float32)},
        {"supports": np.zeros((2, 32), np.float32)},
        {"support_classes": np.repeat([0, 2, 1], SUPPORTS_PER_CLASS)},
    ],
)
def test_transformer_rejects_inconsistent_fields(model, invalid_fields):
    with pytest.raises(ValueError, match=r"must|shape"):
        dataclasses.replace(model.model_, **invalid_fields)


def test_the_command_trains_a_model_that_serves_without_torch(tmp_path, capsys):
    path = str(tmp_path / "pump.judder")
    directory = machines.write_dataset(tmp_path, machines.simulate_recordings())
    app(["train", str(directory), "-o", path, "--model", "svit", "--json"], standalone_mode=False)
    assert json.loads(capsys.readouterr().out)["classes"] == list(machines.FAULTS)
    loaded = judder.load(path)
    assert type(loaded.model.classifier).__name__ == "Transformer"
    for fault in machines.FAULTS:
        assert loaded.diagnose(simulate(fault, duration=2, seed=99)).closest == fault

    process = run_python(
        "import sys, judder\n"
        "recording = judder.datasets.simulate('outer', duration=2, seed=99)\n"
        "print(judder.load(sys.argv[1]).diagnose(recording).closest)\n"
        "print({'torch', 'sklearn'} & set(sys.modules))",
        path,
    )
    assert process.stdout.split() == ["outer", "set()"], process.stderr


@pytest.mark.parametrize("name", ["SViTClassifier", "svit.dkld_loss"])
def test_without_torch_the_error_names_the_extra(name):
    result = run_python(f"import sys; sys.modules['torch'] = None; import judder; judder.{name}")
    assert "'torch' extra" in result.stderr.splitlines()[-1]
