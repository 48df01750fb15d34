"""The trainable network of the paper's Table 1, and its conversion to plain arrays."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from judder._arrays import Float32Array
from judder.backend import cpu
from judder.svit.initialization import Initialization
from judder.svit.model import HEAD_COUNT, MLP_WIDTH, WIDTH, Encoder

# For `initialize_as_nearest_mean`: the constant component's size relative to the spectra, the
# decrease of the logit per unit of distance, and the distance at which the logit is 0.
OFFSET, SLOPE, THRESHOLD_DISTANCE = 2.0, 3.0, 16.0


def normalise_tokens(tokens: Tensor) -> Tensor:
    """Apply layer normalisation. The linear map after each use supplies the gain and bias."""
    return functional.layer_norm(tokens, (WIDTH,))


def attend_in_torch(projected: Tensor, query_count: int) -> Tensor:
    """Apply equations 6 and 8 to (n, tokens, 3 × width), for the first `query_count` tokens."""
    query, key, value = torch.unflatten(projected, 2, (3, HEAD_COUNT, -1)).permute(2, 0, 3, 1, 4)
    attended = functional.scaled_dot_product_attention(query[:, :, :query_count], key, value)
    return attended.transpose(1, 2).flatten(2)


class Attention(torch.autograd.Function):
    """`attend_in_torch` as a judder kernel. On a CPU, torch's takes half of a training step."""

    @staticmethod
    def forward(ctx: Any, projected: Tensor, query_count: int) -> Tensor:
        ctx.save_for_backward(projected)
        return torch.from_numpy(cpu.attend(projected.numpy(), query_count))

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, None]:
        (projected,) = ctx.saved_tensors
        gradient = torch.zeros_like(projected)
        cpu.attend_backward(projected.numpy(), grad_output.contiguous().numpy(), gradient.numpy())
        return gradient, None


class Linear(nn.Module):
    """`nn.Linear`, initialised from `generator` so that torch's global one is not advanced."""

    def __init__(self, inputs: int, outputs: int, generator: torch.Generator) -> None:
        super().__init__()
        values = 2 * torch.rand(outputs, inputs + 1, generator=generator, dtype=torch.float32) - 1
        self.weight = nn.Parameter(values[:, :-1] / math.sqrt(inputs))
        self.bias = nn.Parameter(values[:, -1] / math.sqrt(inputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self.weight, self.bias)

    def pack_weights(self) -> Tensor:
        return torch.column_stack([self.weight, self.bias])


class Layer(nn.Module):
    """A pre-norm encoder layer, equations 5 to 8."""

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.attention = Linear(WIDTH, 3 * WIDTH, generator)
        self.merge = Linear(WIDTH, WIDTH, generator)
        self.expand = Linear(WIDTH, MLP_WIDTH, generator)
        self.contract = Linear(MLP_WIDTH, WIDTH, generator)

    def forward(self, tokens: Tensor, query_count: int) -> Tensor:
        """Return the outputs for the first `query_count` tokens of (n, tokens, width)."""
        attend = Attention.apply if tokens.is_cpu else attend_in_torch
        attended = attend(self.attention(normalise_tokens(tokens)), query_count)
        merged: Tensor = tokens[:, :query_count] + self.merge(attended)
        update: Tensor = self.contract(functional.gelu(self.expand(normalise_tokens(merged))))
        return merged + update


class Network(nn.Module):
    """Embeds (n, patches, values). `head` takes the difference of two embeddings, or one alone."""

    def __init__(
        self, patches: int, values: int, depth: int, outputs: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.embed = Linear(values, WIDTH, generator)
        # The class token and its position only ever appear as a sum, which is the first row.
        random_values = torch.randn(1 + patches, WIDTH, generator=generator, dtype=torch.float32)
        self.positions = nn.Parameter(0.02 * random_values)
        self.layers = nn.ModuleList(Layer(generator) for _ in range(depth))
        self.head = Linear(WIDTH, outputs, generator)

    def forward(self, patches: Tensor, patch_indices: Tensor | None = None) -> Tensor:
        """`patch_indices`, (n, patches), gives the original positions if patches were dropped."""
        token, positions = self.positions[:1], self.positions[1:]
        if patch_indices is not None:
            positions = functional.embedding(patch_indices, positions)
        tokens = torch.cat([token.expand(len(patches), 1, -1), self.embed(patches) + positions], 1)
        for layer in self.layers:
            # Only the class token leaves the last layer.
            tokens = layer(tokens, 1 if layer is self.layers[-1] else tokens.shape[1])
        return normalise_tokens(tokens[:, 0])

    @torch.no_grad()
    def initialize_as_nearest_mean(
        self, initialization: Initialization, generator: torch.Generator
    ) -> None:
        """Set the weights so that an embedding is a rotation of the pooled patch's projection.

        The nearest class mean of log spectra generalises across loads far better than a network
        trained from random weights at one load, so the projection stays frozen.
        """
        # An orthonormal basis: the mean (removed by normalisation), a constant, patch rank, data.
        matrix = torch.randn(WIDTH, WIDTH, generator=generator, dtype=torch.float32)
        matrix[:, 0] = 1
        _, constant, rank, *basis = torch.linalg.qr(matrix).Q.T
        axes = torch.tensor(initialization.axes)
        self.embed.weight.copy_(torch.column_stack(basis[: len(axes)]) @ axes).requires_grad_(False)
        # Beside a large constant, normalisation is nearly linear and so preserves distances.
        self.embed.bias.copy_(OFFSET * math.sqrt(WIDTH) * constant)
        self.positions[1:] += torch.outer(torch.tensor(initialization.pooling_log_weights), rank)

        # Every layer is the identity, except for the last one's attention, which pools.
        for name, weights in self.layers.named_parameters():
            if "merge" in name or "contract" in name:
                weights.zero_()
        last_layer = self.layers[-1]
        assert isinstance(last_layer, Layer)
        last_layer.attention.bias.zero_()
        queries, keys, values = last_layer.attention.weight.chunk(3)
        queries.zero_()
        keys[:] = rank
        # Cancels normalisation and equation 6's divisor, so a patch's logit is its log weight.
        last_layer.attention.bias[:WIDTH] = math.sqrt((OFFSET**2 + 1) * HEAD_COUNT / WIDTH)
        values[:] = torch.eye(WIDTH) - torch.outer(rank, rank)
        last_layer.merge.weight[:] = torch.eye(WIDTH)
        if len(self.head.weight) == 1:
            self.head.weight.fill_(-SLOPE)
            self.head.bias.fill_(SLOPE * THRESHOLD_DISTANCE)

    @torch.no_grad()
    def export_weights(self) -> tuple[Encoder, Float32Array]:
        """Return NumPy copies of the encoder and the head."""
        embed, positions = _copy_to_numpy(self.embed.weight), _copy_to_numpy(self.positions)
        positions[1:] += _copy_to_numpy(self.embed.bias)
        layers = {}
        for name in "attention", "merge", "expand", "contract":
            weights = [getattr(layer, name).pack_weights() for layer in self.layers]
            layers[name] = _copy_to_numpy(torch.stack(weights))
        return Encoder(embed, positions, **layers), _copy_to_numpy(self.head.pack_weights())


def _copy_to_numpy(tensor: Tensor) -> Float32Array:
    return tensor.numpy(force=True).copy()
