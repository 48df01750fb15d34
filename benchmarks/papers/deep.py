"""The training loop and the layer blocks that the deep baselines share."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from benchmarks.svit_cwru import SUPPORT_DRAW_COUNT
from judder.svit.validation import draw_validation_mask

BATCH_SIZE, MAX_LEARNING_RATE = 32, 2e-3


class BaselineNetwork(nn.Module):
    """A softmax classifier of (n, 1, ...) inputs. Subclasses override the loss or the decision."""

    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, x):
        return self.layers(x)

    def compute_loss(self, x, y):
        """`y` cycles through the classes."""
        return cross_entropy(self(x), y)

    def predict_labels(self, outputs, supports):
        """`supports` holds the outputs for some training windows: (draws, classes, width)."""
        return outputs.argmax(dim=1)


@dataclass
class DeepClassifier:
    """Trains by Adam on balanced batches with a one-cycle schedule, for `steps` or for `epochs`."""

    make_network: type
    seed: int
    steps: int | None = None
    epochs: int | None = None
    held_out: float = (
        0.0  # the fraction of windows that the paper's protocol excludes from training
    )

    def fit(self, X, y):
        rng, class_count = np.random.default_rng(self.seed), y.max() + 1
        is_training = ~draw_validation_mask(y, None, self.held_out, rng)
        class_rows = [np.flatnonzero(is_training & (y == label)) for label in range(class_count)]
        self.centre, self.scale = X[is_training].mean(), X[is_training].std()

        def draw_batch(labels):
            return self._standardize_inputs(X[[rng.choice(class_rows[label]) for label in labels]])

        torch.manual_seed(self.seed)
        self.network = self.make_network(class_count)
        steps = self.steps or self.epochs * len(X) // BATCH_SIZE
        optimiser = torch.optim.Adam(self.network.parameters(), fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, MAX_LEARNING_RATE, steps)
        for _ in range(steps):
            labels = np.resize(rng.permutation(class_count), BATCH_SIZE)
            optimiser.zero_grad()
            self.network.compute_loss(draw_batch(labels), torch.from_numpy(labels)).backward()
            optimiser.step()
            schedule.step()
        self.network.eval().requires_grad_(False)
        draws = [self.network(draw_batch(range(class_count))) for _ in range(SUPPORT_DRAW_COUNT)]
        self.supports = torch.stack(draws)
        return self

    def predict(self, X):
        """Return (n,) labels, or (draws, n) from a network that is tested one-shot."""
        outputs = torch.cat(
            [self.network(batch) for batch in self._standardize_inputs(X).split(BATCH_SIZE)]
        )
        return self.network.predict_labels(outputs, self.supports).numpy()

    def _standardize_inputs(self, X):
        return torch.from_numpy((X[:, None] - self.centre) / self.scale)


def make_conv_block(
    input_width, output_width, kernel_size, stride=1, padding=None, *, pool=1, rank=1
):
    """Convolution, batch normalisation and ReLU. By default only the stride changes the size."""
    conv_type, norm_type = {1: (nn.Conv1d, nn.BatchNorm1d), 2: (nn.Conv2d, nn.BatchNorm2d)}[rank]
    padding = (kernel_size - stride + 1) // 2 if padding is None else padding
    layers = [
        conv_type(input_width, output_width, kernel_size, stride, padding, bias=False),
        norm_type(output_width),
    ]
    if pool > 1:
        layers.append(nn.MaxPool1d(pool))
    return nn.Sequential(*layers, nn.ReLU())


def make_dense_block(*widths):
    """Flatten, then fully connected layers. All but the last are normalised and rectified."""
    layers = [nn.Flatten(), nn.Linear(*widths[:2])]
    for input_width, output_width in pairwise(widths[1:]):
        layers += [nn.BatchNorm1d(input_width), nn.ReLU(), nn.Linear(input_width, output_width)]
    return nn.Sequential(*layers)
