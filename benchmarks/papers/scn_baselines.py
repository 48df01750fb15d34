"""The deep networks of the SCN paper's Table 4, on a spectrum of 512 bins.

The paper only names them, so every size here is assumed.
"""

import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

from benchmarks.papers.deep import BaselineNetwork, make_conv_block, make_dense_block


def make_mlp(class_count):
    return BaselineNetwork(make_dense_block(512, 512, 256, 128, 64, class_count))


def make_cnn(class_count):
    stages = [
        make_conv_block(*widths, 3, pool=2) for widths in [(1, 16), (16, 32), (32, 64), (64, 128)]
    ]
    return BaselineNetwork(*stages, make_dense_block(128 * 32, 256, 64, class_count))


class DAE(BaselineNetwork):
    """A denoising autoencoder whose latent code also feeds a classifier."""

    def __init__(self, class_count):
        super().__init__(make_dense_block(512, 512, 256, 64), make_dense_block(64, 64, class_count))
        self.decoder = make_dense_block(64, 256, 512, 512)

    def compute_loss(self, x, y):
        latent = self.layers[0](x + 0.2 * torch.randn_like(x))
        return cross_entropy(self.layers[1](latent), y) + mse_loss(self.decoder(latent), x[:, 0])


def make_alexnet(class_count):
    return BaselineNetwork(
        make_conv_block(1, 64, 11, 4, pool=2),
        make_conv_block(64, 192, 5, pool=2),
        make_conv_block(192, 384, 3),
        make_conv_block(384, 256, 3),
        make_conv_block(256, 256, 3, pool=5),
        nn.Dropout(),
        make_dense_block(256 * 6, 1024, 1024, class_count),
    )


class ResidualBlock(nn.Module):
    def __init__(self, input_width, output_width):
        super().__init__()
        stride = output_width // input_width
        # [:-1] drops the ReLU, which follows the sum.
        self.path = nn.Sequential(
            make_conv_block(input_width, output_width, 3, stride),
            make_conv_block(output_width, output_width, 3)[:-1],
        )
        self.skip = (
            make_conv_block(input_width, output_width, 1, stride)[:-1]
            if stride > 1
            else nn.Identity()
        )

    def forward(self, x):
        return (self.path(x) + self.skip(x)).relu()


def make_resnet18(class_count):
    widths = 64, 64, 64, 128, 128, 256, 256, 512, 512
    blocks = map(ResidualBlock, widths, widths[1:])
    return BaselineNetwork(
        make_conv_block(1, 64, 7, 2, pool=2),
        *blocks,
        nn.AdaptiveAvgPool1d(1),
        make_dense_block(512, class_count),
    )


class LSTM(BaselineNetwork):
    """Two bidirectional layers read the spectrum in 16 steps."""

    def __init__(self, class_count):
        super().__init__(make_dense_block(16 * 128, 256, class_count))
        self.recurrent = nn.LSTM(32, 64, 2, batch_first=True, bidirectional=True)

    def forward(self, x):
        return self.layers(self.recurrent(x.reshape(-1, 16, 32))[0])
