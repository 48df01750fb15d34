"""Files of every model format still open, give their stored results, and can be fitted again."""

import json
from pathlib import Path

import numpy as np
import pytest

import judder
from judder.diagnosis.serialization import VERSION
from scripts.model_fixtures import ESTIMATORS, simulate_training_recording

FIXTURES = Path(__file__).parent / "formats"
MODEL_PATHS = sorted(FIXTURES.glob("*/*.judder"))
each_model_path = pytest.mark.parametrize(
    "path", MODEL_PATHS, ids=[f"{path.parent.name}-{path.stem}" for path in MODEL_PATHS]
)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_each_format_has_a_fixture_of_each_kind(version):
    assert {path.stem for path in FIXTURES.glob(f"{version}/*.judder")} == set(ESTIMATORS)


@each_model_path
def test_stored_model_gives_its_stored_results(isa, path):
    model = judder.load(path)
    stored = json.loads(path.with_suffix(".json").read_text())
    assert stored["model"].items() <= model.describe().items()
    with np.load(path.with_name("signals.npz")) as signals:
        for name, signal in signals.items():
            samples = np.array([signal, signals["healthy"][::-1]][: len(stored["model"]["units"])])
            result = model.diagnose(judder.Recording(samples, 16_000, unit="g"))
            expected = stored[name]
            assert [result.status, result.label, result.closest] == expected["verdict"]
            assert [result.confidence, result.novelty] == pytest.approx(expected["figures"], 2e-3)
            # Relative, so that a probability near 0 also detects a change in the features.
            actual = result.timeline.probabilities
            np.testing.assert_allclose(actual, expected["windows"], rtol=0.01, atol=1e-36)


@each_model_path
def test_stored_model_can_be_fitted_again(path):
    model = judder.load(path)
    before = model.model
    channel_count = before.input_spec.n_channels
    model.fit([simulate_training_recording(f, 3, channel_count) for f in before.classes])
    assert model.id != before.id
    assert model.model.estimator_spec == before.estimator_spec
    assert model.model.input_spec == before.input_spec
    assert type(model.model.classifier) is type(before.classifier)
    healthy = simulate_training_recording("healthy", 3, channel_count)
    assert model.diagnose(healthy).closest == "healthy"
