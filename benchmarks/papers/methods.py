"""The methods by name. Each is a feature function and a factory from a seed to a model."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.papers import scn_baselines, svit_baselines
from benchmarks.papers.deep import DeepClassifier
from benchmarks.papers.random_networks import NNRW, RNNE, RVFL, DecorrelatedEnsemble, SingleNetwork
from benchmarks.svit_cwru import SUPPORT_DRAW_COUNT
from judder import SCN2DClassifier, SCNClassifier, SCNEnsembleClassifier, SViTClassifier
from judder.features import spectrum, stft
from judder.scn.growth import NetworkBuilder
from judder.scn.model import compute_member_inputs

ALPHAS = (0, 0.0001, 0.001, 0.005, 0.01, 0.05, 0.08, 0.2, 0.4, 0.6, 0.8, 1)
ALPHA_SWEEP_NODE_COUNT = 500
SVIT_VARIANTS = {
    "": {},
    ", cross-entropy": {"loss": "cross_entropy"},
    ", no mask": {"mask": None},
    ", not Siamese": {"siamese": False},
    ", neither": {"mask": None, "siamese": False},
} | {f", depth {depth}": {"depth": depth} for depth in (1, 3, 4)}


def get_raw_samples(X):
    return X


def compute_hybrid_features(X):
    return compute_member_inputs(X[:, None], ("hybrid",))[0]


def compute_log_spectrogram(X):
    """Return the input image of the published SViT."""
    return np.log(stft(X, 128, 32)[:, :64, :64] + 1e-5)


@dataclass
class OneShotClassifier:
    """A Siamese transformer that predicts once for each draw of one support window per class."""

    svit: SViTClassifier

    def fit(self, X, y):
        self.transform = self.svit.fit(X, y).transform
        rng, model = np.random.default_rng(self.svit.random_state), self.svit.model_
        draws = [
            rng.choice(np.flatnonzero(y == label), SUPPORT_DRAW_COUNT) for label in np.unique(y)
        ]
        self.models = [
            model.with_supports(X[rows, None], y[rows], replace=True) for rows in np.array(draws).T
        ]
        return self

    def predict(self, X):
        embeddings = self.transform(X)
        return np.array([model.compute_logits(embeddings).argmax(axis=1) for model in self.models])


def make_factory(estimator, **settings):
    return lambda seed: estimator(**settings, random_state=seed)


def make_published_svit(seed, **settings):
    svit = SViTClassifier.paper(**settings, random_state=seed)
    return OneShotClassifier(svit) if svit.siamese else svit


def make_epoch_method(make_network, epochs):
    return spectrum, partial(DeepClassifier, make_network, epochs=epochs)


def make_step_method(compute_features, make_network, steps):
    return compute_features, partial(DeepClassifier, make_network, steps=steps, held_out=0.4)


make_scn_h_factory = partial(make_factory, SCNClassifier.paper, penalty="lasso")
METHODS = {
    "NNRW": (spectrum, partial(SingleNetwork, NNRW)),
    "NNRW2D": (stft, partial(SingleNetwork, NNRW)),
    "SCN on time .paper()": (get_raw_samples, make_factory(SCNClassifier.paper)),
    "SCN .paper()": (spectrum, make_factory(SCNClassifier.paper)),
    "SCN2D .paper()": (stft, make_factory(SCN2DClassifier.paper)),
    "SCN-H .paper()": (compute_hybrid_features, make_scn_h_factory()),
    "SCN on time default": (get_raw_samples, make_factory(SCNClassifier)),
    "SCN default": (spectrum, make_factory(SCNClassifier)),
    "SCN2D default": (stft, make_factory(SCN2DClassifier)),
    "SCN-H default": (compute_hybrid_features, make_factory(SCNClassifier)),
    "DNNE": (spectrum, partial(DecorrelatedEnsemble, RVFL)),
    "SCNE": (spectrum, partial(DecorrelatedEnsemble, NetworkBuilder)),
    "RNNE-RVFL": (spectrum, partial(RNNE, RVFL)),
    "RNNE-SCN": (spectrum, partial(RNNE, NetworkBuilder)),
    "Ensemble .paper()": (get_raw_samples, make_factory(SCNEnsembleClassifier.paper)),
    "Ensemble default": (get_raw_samples, make_factory(SCNEnsembleClassifier)),
    "MLP": make_epoch_method(scn_baselines.make_mlp, 30),
    "CNN": make_epoch_method(scn_baselines.make_cnn, 30),
    "DAE": make_epoch_method(scn_baselines.DAE, 30),
    "AlexNet": make_epoch_method(scn_baselines.make_alexnet, 10),
    "ResNet18": make_epoch_method(scn_baselines.make_resnet18, 10),
    "LSTM": make_epoch_method(scn_baselines.LSTM, 30),
    "WDCNN": make_step_method(get_raw_samples, svit_baselines.make_wdcnn, 2000),
    "Siamese CNN": make_step_method(get_raw_samples, svit_baselines.SiameseCNN, 2000),
    "PSDAN": make_step_method(get_raw_samples, svit_baselines.make_psdan, 300),
    "FSM3": make_step_method(get_raw_samples, svit_baselines.FSM3, 2000),
    "DeIN": make_step_method(compute_log_spectrogram, svit_baselines.DeIN, 300),
    "HCAE": make_step_method(compute_log_spectrogram, svit_baselines.HCAE, 1000),
}
for rule in ("average", "vote", "ncl"):
    METHODS[f"Ensemble .paper(), {rule}"] = (
        get_raw_samples,
        make_factory(SCNEnsembleClassifier.paper, combine=rule),
    )
for alpha in ALPHAS:
    METHODS[f"SCN-H .paper(), α = {alpha}"] = (
        compute_hybrid_features,
        make_scn_h_factory(alpha=alpha, max_nodes=ALPHA_SWEEP_NODE_COUNT),
    )
for variant, settings in SVIT_VARIANTS.items():
    METHODS[f"SViT .paper(){variant}"] = get_raw_samples, partial(make_published_svit, **settings)
    METHODS[f"SViT default{variant}"] = get_raw_samples, make_factory(SViTClassifier, **settings)
