"""The Siamese Vision Transformer in plain eager torch: a test oracle and benchmark baseline."""

import numpy as np
import torch
from scipy.signal import stft
from torch import nn


def compute_dkld(logits, target):
    """Equation 11, averaged over pairs."""
    p = torch.stack([target, 1 - target]).clamp(min=0.001)
    log_q = nn.functional.logsigmoid(torch.stack([logits, -logits]))
    return ((log_q.exp() - p) * (log_q - p.log())).sum(dim=0).mean()


def compute_log_images(windows):
    """(n, channels, time) or (n, time) to (n, channels, 64, 64)."""
    windows = windows.reshape(len(windows), -1, windows.shape[-1])
    spectra = stft(windows, nperseg=128, noverlap=128 - windows.shape[-1] // 64)[2]
    return torch.tensor(np.log(np.abs(spectra[..., :64, :64]) + 1e-7))


def split_patches(images):
    """P(x) of equation 4: (n, 64, 64 × channels)."""
    tiles = images.unfold(2, 8, 8).unfold(3, 8, 8)
    return tiles.permute(0, 2, 3, 1, 4, 5).reshape(len(images), 64, -1)


class SViT(nn.Module):
    """Table 1."""

    def __init__(self, channels=1, depth=2):
        super().__init__()
        self.embed = nn.Linear(64 * channels, 32)
        self.token = nn.Parameter(0.02 * torch.randn(1, 1, 32))
        self.positions = nn.Parameter(0.02 * torch.randn(65, 32))
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(32, 4, 64, 0, "gelu", batch_first=True, norm_first=True)
                for _ in range(depth)
            )
        )
        self.norm = nn.LayerNorm(32)
        self.head = nn.Linear(32, 1)

    def forward(self, images):
        patches = split_patches(images)
        if self.training:
            rate = 0.5 + 0.4 * torch.rand(())
            patches = patches * (torch.rand_like(patches[..., :1]) >= rate)
        tokens = torch.cat([self.token.expand(len(images), 1, 32), self.embed(patches)], dim=1)
        return self.norm(self.layers(tokens + self.positions))[:, 0]

    def compute_logits(self, left, right):
        """Equations 2 and 3, before the sigmoid."""
        return self.head((left - right).abs())[..., 0]


class Classifier:
    """Trains on 32 random pairs a step, and predicts one-shot from cached supports."""

    def __init__(self, step_count=4000, seed=0, device="cpu"):
        self.step_count, self.seed, self.device = step_count, seed, device

    def fit(self, X, y):
        """`y` holds class indices from 0."""
        torch.manual_seed(self.seed)
        rng = np.random.default_rng(self.seed)
        images = compute_log_images(X).to(self.device)
        self.mean, self.std = images.mean(), images.std()
        images = (images - self.mean) / self.std
        class_rows = [np.flatnonzero(y == label) for label in range(y.max() + 1)]
        self.network = SViT(images.shape[1]).to(self.device)
        optimiser = torch.optim.Adam(self.network.parameters(), 1e-3)
        is_positive = np.arange(32) % 2
        for _ in range(self.step_count):
            left = rng.integers(len(class_rows), size=32)
            right = (left + rng.integers(1, len(class_rows), 32) * (1 - is_positive)) % len(
                class_rows
            )
            rows = [rng.choice(class_rows[label]) for label in (*left, *right)]
            logits = self.network.compute_logits(*self.network(images[rows]).chunk(2))
            optimiser.zero_grad()
            compute_dkld(logits, logits.new_tensor(is_positive)).backward()
            optimiser.step()
        self.network.eval()
        self.supports = self.transform(X[[rng.choice(rows) for rows in class_rows]])
        return self

    @torch.no_grad()
    def transform(self, X):
        batches = (
            compute_log_images(X[i : i + 128]).to(self.device) for i in range(0, len(X), 128)
        )
        return torch.cat([self.network((x - self.mean) / self.std) for x in batches])

    @torch.no_grad()
    def predict(self, X):
        logits = self.network.compute_logits(self.transform(X)[:, None], self.supports)
        return logits.argmax(1).cpu().numpy()
