"""The networks of the SViT paper's Table 4, on 2,048 samples or on their 64 × 64 image."""

from functools import partial

import torch
from torch import nn
from torch.nn import functional
from torch.nn.functional import cross_entropy, normalize

from benchmarks.papers.deep import BaselineNetwork, make_conv_block, make_dense_block

make_conv2d_block = partial(make_conv_block, rank=2)


def make_wdcnn_stem():
    """Return all but the last of WDCNN's convolutions. Their output has shape (64, 8)."""
    narrow = [make_conv_block(*widths, 3, pool=2) for widths in [(16, 32), (32, 64), (64, 64)]]
    return make_conv_block(1, 16, 64, 16, pool=2), *narrow


def make_wdcnn(outputs, hidden=(100,)):
    return BaselineNetwork(
        *make_wdcnn_stem(),
        make_conv_block(64, 64, 3, padding=0, pool=2),
        make_dense_block(192, *hidden, outputs),
    )


class SiameseCNN(BaselineNetwork):
    """Learns from every pair of a batch, and is tested one-shot."""

    def __init__(self, class_count):
        super().__init__(make_wdcnn(100, hidden=()), nn.Sigmoid())
        self.head = nn.Linear(100, 1)

    def compute_similarity(self, left, right):
        return self.head((left[:, None] - right).abs())[..., 0]

    def compute_loss(self, x, y):
        embeddings, is_same_class = self(x), y[:, None] == y
        logits = self.compute_similarity(embeddings, embeddings)
        is_off_diagonal = ~torch.eye(len(y), dtype=bool)
        positive_loss = functional.softplus(-logits[is_same_class & is_off_diagonal]).mean()
        return positive_loss + functional.softplus(logits[~is_same_class]).mean()

    def predict_labels(self, outputs, supports):
        return torch.stack(
            [self.compute_similarity(outputs, draw).argmax(dim=1) for draw in supports]
        )


def make_psdan(class_count):
    """An approximation. Training sees no second domain, so the domain head is omitted."""
    shapes = [(1, 32, 128), (32, 64, 32), (64, 128, 8), (128, 128, 3), (128, 128, 3)]
    return BaselineNetwork(
        *(make_conv_block(*shape, pool=4) for shape in shapes),
        make_dense_block(256, 256, 128, class_count),
    )


class FSM3(BaselineNetwork):
    """An approximation. A classifier trains the features, and episodes train a metric on them."""

    def __init__(self, class_count):
        features = nn.Sequential(*make_wdcnn_stem(), make_conv_block(64, 64, 3, padding=0))
        super().__init__(
            features,
            make_conv_block(64, 64, 3),
            make_conv_block(64, 64, 3),
            make_dense_block(384, 100),
        )
        self.class_count, self.head = class_count, make_dense_block(384, class_count)

    def compute_loss(self, x, y):
        features, way_count = self.layers[0](x), self.class_count
        embeddings = normalize(self.layers[1:](features.detach()))
        similarities = 10 * embeddings[way_count:] @ embeddings[:way_count].T
        episode_loss = cross_entropy(similarities, torch.arange(len(similarities)) % way_count)
        return cross_entropy(self.head(features), y) + episode_loss

    def predict_labels(self, outputs, supports):
        prototypes = normalize(normalize(supports, dim=2).mean(dim=0))
        return (outputs @ prototypes.T).argmax(dim=1)


class DeformableSampler(nn.Module):
    """Samples its input at learned offsets, which makes the next convolution deformable."""

    def __init__(self, channels):
        super().__init__()
        self.shift = nn.Conv2d(channels, 2, 3, padding=1)
        for weights in self.shift.parameters():
            nn.init.zeros_(weights)

    def forward(self, x):
        grid = functional.affine_grid(torch.eye(2, 3)[None], (1, *x.shape[1:]), False)
        shift = self.shift(x).permute(0, 2, 3, 1) * 2 / x.shape[-1]
        return functional.grid_sample(x, grid + shift, align_corners=False)


class InceptionBlock(nn.Module):
    """A residual block with branches of none, one and two 3 × 3 convolutions."""

    def __init__(self, channels, width):
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(
                make_conv2d_block(channels, width, 1),
                *(make_conv2d_block(width, width, 3) for _ in range(n)),
            )
            for n in range(3)
        )
        self.merge = nn.Conv2d(3 * width, channels, 1)

    def forward(self, x):
        return (x + self.merge(torch.cat([branch(x) for branch in self.branches], 1))).relu()


class DeIN(BaselineNetwork):
    """An approximation, with an auxiliary softmax head that only training uses."""

    def __init__(self, class_count):
        def make_head(kernel):
            scores = nn.Conv2d(64, class_count, kernel)
            layers = (
                nn.Dropout(0.2),
                scores,
                DeformableSampler(class_count),
                nn.AdaptiveMaxPool2d(1),
            )
            return nn.Sequential(*layers, nn.Flatten())

        early = (
            make_conv2d_block(1, 64, 2, 2),
            DeformableSampler(64),
            InceptionBlock(64, 16),
            make_conv2d_block(64, 64, 2, 2),
        )
        late = InceptionBlock(64, 8), make_conv2d_block(64, 64, 2, 2), InceptionBlock(64, 4)
        super().__init__(nn.Sequential(*early), *late, make_head(2))
        self.auxiliary = nn.Sequential(DeformableSampler(64), nn.AvgPool2d(3, 1), make_head(1))

    def compute_loss(self, x, y):
        early = self.layers[0](x)
        return cross_entropy(self.layers[1:](early), y) + 0.3 * cross_entropy(
            self.auxiliary(early), y
        )


class HCAE(BaselineNetwork):
    """An approximation. The latent code is classified and decoded, with equal loss weights."""

    def __init__(self, class_count):
        def upsample(inputs, outputs):
            return nn.ConvTranspose2d(inputs, outputs, 3, 2, 1, output_padding=1)

        encoder_blocks = [
            make_conv2d_block(*widths, 3, 2) for widths in [(1, 16), (16, 32), (32, 32), (32, 32)]
        ]
        super().__init__(nn.Sequential(*encoder_blocks), make_dense_block(512, 64, 32, class_count))
        self.decoder = nn.Sequential(
            upsample(32, 32),
            nn.ReLU(),
            upsample(32, 32),
            nn.ReLU(),
            upsample(32, 16),
            nn.ReLU(),
            upsample(16, 1),
        )

    def compute_loss(self, x, y):
        latent = self.layers[0](x)
        return cross_entropy(self.layers[1](latent), y) + functional.mse_loss(
            self.decoder(latent), x
        )
