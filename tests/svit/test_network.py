"""The images, the torch network and the C++ encoder, compared with the plain torch reference."""

import numpy as np
import pytest
import scipy.signal
import scipy.special
import torch
from scipy.spatial.distance import pdist

from judder.svit.images import MAGNITUDE_FLOOR, compute_patches
from judder.svit.initialization import AXIS_COUNT, POOLING_LOG_WEIGHTS, Initialization
from judder.svit.network import Attention, Network, attend_in_torch
from tests.reference import svit as reference


@torch.no_grad()
def convert_reference_model(reference_model):
    """Return a Network with the same weights. The layer norms must have gain 1 and bias 0."""
    network = Network(
        64, reference_model.embed.in_features, len(reference_model.layers), 1, torch.Generator()
    )
    network.positions.copy_(reference_model.positions)
    network.positions[0] += reference_model.token[0, 0]
    network.embed.load_state_dict(reference_model.embed.state_dict())
    for layer, reference_layer in zip(network.layers, reference_model.layers, strict=True):
        layer.attention.weight.copy_(reference_layer.self_attn.in_proj_weight)
        layer.attention.bias.copy_(reference_layer.self_attn.in_proj_bias.normal_())
        layer.merge.load_state_dict(reference_layer.self_attn.out_proj.state_dict())
        layer.expand.load_state_dict(reference_layer.linear1.state_dict())
        layer.contract.load_state_dict(reference_layer.linear2.state_dict())
    return network


@pytest.mark.parametrize(("channel_count", "depth"), [(1, 2), (3, 1), (2, 3)])
def test_embeddings_and_gradients_equal_the_reference(isa, channel_count, depth):
    torch.manual_seed(0)
    reference_model = reference.SViT(channel_count, depth).eval()
    network = convert_reference_model(reference_model)
    images, grad_output = torch.randn(3, channel_count, 64, 64), torch.randn(3, 32)
    patches, expected = reference.split_patches(images), reference_model(images)

    torch.testing.assert_close(network(patches), expected)
    np.testing.assert_allclose(
        network.export_weights()[0](patches.numpy()), expected.detach(), atol=2e-5
    )
    torch.testing.assert_close(
        torch.autograd.grad(
            network(patches), [network.embed.weight, network.positions], grad_output
        ),
        torch.autograd.grad(
            expected, [reference_model.embed.weight, reference_model.positions], grad_output
        ),
        atol=1e-4,
        rtol=1e-4,
    )


@pytest.mark.parametrize(
    ("token_count", "query_count"), [(1, 1), (3, 3), (16, 16), (65, 1), (65, 65)]
)
@pytest.mark.parametrize("scale", [1, 8])
def test_attention_kernel_equals_torch(isa, rng, token_count, query_count, scale):
    projected = torch.tensor(scale * rng.standard_normal((2, token_count, 96), np.float32))
    grad_output = torch.tensor(rng.standard_normal((2, 32, query_count), np.float32)).mT
    results = []
    for attend, dtype in (Attention.apply, torch.float32), (attend_in_torch, torch.float64):
        inputs = projected.to(dtype).requires_grad_()
        attended = attend(inputs, query_count)
        results.append((attended, *torch.autograd.grad(attended, inputs, grad_output.to(dtype))))
    torch.testing.assert_close(*results, atol=1e-5 * scale**2, rtol=1e-4, check_dtype=False)


def test_dropped_patches_keep_their_positions(rng):
    network = Network(8, 16, 2, 1, torch.Generator())
    patches = torch.tensor(rng.standard_normal((3, 8, 16), np.float32))
    patch_indices = torch.tensor(rng.random((3, 8)).argsort())
    shuffled = patches.take_along_dim(patch_indices[..., None], dim=1)
    torch.testing.assert_close(network(shuffled, patch_indices), network(patches))
    assert not torch.allclose(network(shuffled), network(patches), atol=1e-4)


@pytest.mark.parametrize("depth", [1, 2])
def test_initial_weights_preserve_distances_between_pooled_patches(rng, depth):
    axes = rng.standard_normal((AXIS_COUNT, 64), np.float32) / 50
    patches = rng.standard_normal((20, 8, 64), np.float32)
    network = Network(8, 64, depth, 1, torch.Generator())
    network.initialize_as_nearest_mean(
        Initialization(axes, POOLING_LOG_WEIGHTS, 1), torch.Generator()
    )
    expected = scipy.special.softmax(POOLING_LOG_WEIGHTS) @ patches @ axes.T
    ratios = pdist(network.export_weights()[0](patches)) / pdist(expected)
    np.testing.assert_allclose(ratios, ratios.mean(), rtol=0.06)


def test_folded_standardisation_equals_standardised_input(rng):
    encoder, _ = Network(8, 16, 2, 1, torch.Generator()).export_weights()
    centre, patches = (rng.standard_normal(shape, np.float32) for shape in [(8, 16), (3, 8, 16)])
    folded = encoder.fold_standardisation(centre, 2.5)
    np.testing.assert_allclose(folded(patches), encoder((patches - centre) / 2.5), atol=1e-5)


@pytest.mark.parametrize("length", [128, 191, 2048, 4099])
def test_spectrogram_patches_equal_the_reference(device, rng, length):
    windows = rng.standard_normal((2, 3, length), np.float32)
    patches = compute_patches(windows, "spectrogram", np.ones(3, np.float32), device)
    expected = reference.split_patches(reference.compute_log_images(windows))
    np.testing.assert_allclose(np.exp(patches) - MAGNITUDE_FLOOR, expected.exp(), atol=1e-6)


@pytest.mark.parametrize(("length", "segment_length"), [(128, 32), (1000, 128), (2048, 256)])
def test_quantile_patches_are_eighths_of_the_sorted_frames(device, rng, length, segment_length):
    windows = rng.standard_normal((2, 3, length), np.float32)
    centred = windows - windows.mean(axis=-1, keepdims=True)
    spectra = scipy.signal.stft(
        centred,
        nperseg=segment_length,
        noverlap=segment_length * 3 // 4,
        boundary=None,
        padded=False,
    )[2]
    log_magnitudes = np.sort(np.log(np.abs(spectra[..., :-1, :]) + MAGNITUDE_FLOOR))
    expected = (
        log_magnitudes.repeat(8, axis=-1).reshape(2, 3 * segment_length // 2, 8, -1).mean(axis=-1)
    )
    patches = compute_patches(2 * windows + 5, "quantiles", np.full(3, 2, np.float32), device)
    np.testing.assert_allclose(patches, expected.swapaxes(1, 2), atol=2e-3)
