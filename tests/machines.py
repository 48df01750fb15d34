"""Small simulated data sets, and a classifier that trains on them quickly."""

from dataclasses import replace

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from judder.datasets.simulator import simulate
from judder.features import views

FAULTS = "healthy", "inner", "outer"


def simulate_recordings(count=2, duration=2, **columns):
    """Simulate `count` recordings of each fault. The i-th has the i-th value of each column."""
    return [
        replace(
            simulate(fault, duration=duration, seed=10 * k + i),
            path=f"{fault}-{i}",
            metadata={name: values[i] for name, values in columns.items()},
        )
        for k, fault in enumerate(FAULTS)
        for i in range(count)
    ]


def compute_coarse_features(X):
    return views(X)[..., ::16].reshape(len(X), -1)


def make_classifier():
    return make_pipeline(FunctionTransformer(compute_coarse_features), LinearDiscriminantAnalysis())


def write_dataset(directory, data):
    """Write `data` as .npy files with a manifest, and return `directory`."""
    columns = list(data[0].metadata)
    lines = [["path", "label", "sample_rate", *columns]]
    for i, recording in enumerate(data):
        np.save(directory / f"{i}.npy", recording.samples[0])
        required_cells = f"{i}.npy", recording.label, recording.sample_rate
        lines.append([*required_cells, *(recording.metadata[name] for name in columns)])
    text = "\n".join(",".join(map(str, line)) for line in lines)
    (directory / "manifest.csv").write_text(text)
    return directory
