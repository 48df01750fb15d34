"""Write the missing fixtures of the current model format: small models and their results.

    python scripts/model_fixtures.py

The data is simulated. An existing fixture is never rewritten.
"""

import json
from pathlib import Path

import numpy as np

import judder
from judder.datasets.simulator import simulate
from judder.diagnosis.serialization import VERSION

SVIT = {"depth": 1, "random_state": 0}
SPECTROGRAM = SVIT | {"image": "spectrogram", "max_steps": 30}
ESTIMATORS = {
    "default": judder.SCNEnsembleClassifier(max_nodes=4, random_state=0),
    "paper": judder.SCNEnsembleClassifier.paper(max_nodes=8, random_state=0),
    "vote": judder.SCNEnsembleClassifier.paper(max_nodes=8, combine="vote", random_state=0),
    "svit": judder.SViTClassifier(**SVIT),
    "spectrogram": judder.SViTClassifier(**SPECTROGRAM),
    "softmax": judder.SViTClassifier(**SPECTROGRAM, siamese=False),
    "two-channels": judder.SCNEnsembleClassifier(max_nodes=4, random_state=0),
    "detector": None,
}
# A severity of 0.3 keeps the probabilities away from 0 and 1.
CASES = {
    "healthy": ("healthy", 1),
    "outer": ("outer", 1),
    "faint": ("outer", 0.3),
    "gear": ("gear", 1),
}


def write_signals(path: Path) -> None:
    """Store the test signals, so that the simulator is free to change. They need resampling."""
    signals = {
        name: simulate(fault, duration=0.2, sample_rate=16_000, severity=severity, seed=9)
        for name, (fault, severity) in CASES.items()
    }
    np.savez(path, **{name: each.samples[0].astype(np.float16) for name, each in signals.items()})


def simulate_training_recording(fault: str, seed: int, channel_count: int) -> judder.Recording:
    """The first channel has the fault, and a second one is healthy."""
    recording = simulate(fault, duration=1, seed=seed)
    if channel_count == 1:
        return recording
    samples = np.vstack([recording.samples, simulate(duration=1, seed=seed + 10).samples])
    return judder.Recording(samples, recording.sample_rate, fault, channels=("x", "y"), unit="g")


def write_fixture(directory: Path, kind: str) -> None:
    channel_count = 2 if kind == "two-channels" else 1
    faults = ["healthy"] if kind == "detector" else ["healthy", "outer"]
    training = [simulate_training_recording(f, s, channel_count) for f in faults for s in (1, 2)]
    model = judder.Diagnoser(ESTIMATORS[kind], window=512).fit(training)
    model.save(directory / f"{kind}.judder")
    expected = {"model": model.describe()}
    signals = np.load(directory / "signals.npz")
    for name, signal in signals.items():
        samples = np.array([signal, signals["healthy"][::-1]][:channel_count])
        result = model.diagnose(judder.Recording(samples, 16_000, unit="g"))
        expected[name] = {
            "verdict": [result.status, result.label, result.closest],
            "figures": [result.confidence, result.novelty],
            "windows": result.timeline.probabilities.tolist(),
        }
    (directory / f"{kind}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    output_directory = Path(__file__).parents[1] / "tests/diagnosis/formats" / str(VERSION)
    output_directory.mkdir(exist_ok=True)
    if not (output_directory / "signals.npz").exists():
        write_signals(output_directory / "signals.npz")
    for kind in ESTIMATORS:
        if not (output_directory / f"{kind}.judder").exists():
            write_fixture(output_directory, kind)
